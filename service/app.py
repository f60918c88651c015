"""The FastAPI application: routes, the API key, and errors as JSON."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import generate_latest
from starlette.requests import ClientDisconnect

from segmentation.errors import CoinsegError, ImageError, PagesError, TooLargeError
from segmentation.imaging import limits
from segmentation.options import explain
from service.admission import Admission
from service.observe import Metrics, Observe
from service.pool import ClientGoneError, WorkerLostError, Workers
from service.routes import image_routes
from service.settings import Settings

PAGE = Path(__file__).with_name("page")
PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
EXPOSED_HEADERS = ["X-Coin-Count", "X-Request-ID", "Server-Timing", "Retry-After"]


def create_app(settings: Settings, workers: Workers) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        workers.close()

    app: FastAPI = FastAPIOffline(
        title="coinseg", version=version("coinseg"), redoc_url=None, lifespan=lifespan
    )
    admission = Admission(settings.queue * workers.count, settings.memory_mb * 2**20)
    metrics = Metrics(admission)
    guard = [_require_key(settings.api_key)] if settings.api_key else []
    app.include_router(image_routes(settings, workers, admission, metrics), dependencies=guard)
    description = workers.ready() | {
        "workers": workers.count,
        "limits": {
            "bytes": settings.max_bytes,
            "pixels": settings.max_pixels,
            "side": limits.MAX_SIDE,
            "coins": limits.MAX_COINS,
            "queue": settings.queue * workers.count,
        },
    }

    @app.get("/v1/model", dependencies=guard)
    async def model() -> dict[str, Any]:
        """The model, the device really in use, and the limits."""
        return description

    @app.get("/health/live")
    @app.get("/health/ready")
    async def health() -> dict[str, str]:
        """The port opens only once every worker is warm, so a live service is a ready one."""
        return {"status": "ok"}

    @app.get("/metrics", dependencies=guard, response_class=PlainTextResponse)
    async def prometheus() -> bytes:
        return generate_latest(metrics.registry)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    app.mount("/page", StaticFiles(directory=PAGE))
    for kind in (
        CoinsegError,
        RequestValidationError,
        WorkerLostError,
        ClientGoneError,
        ClientDisconnect,
    ):
        app.add_exception_handler(kind, _as_json)
    if origins := [
        o.strip().rstrip("/") for text in settings.cors_origins for o in text.split(",")
    ]:
        app.add_middleware(
            CORSMiddleware, origins, ["GET", "POST"], ["*"], expose_headers=EXPOSED_HEADERS
        )
    app.add_middleware(Observe, metrics)
    return app


def _require_key(key: str) -> Any:
    async def check(
        header: Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))],
        bearer: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> None:
        given = header or (bearer.credentials if bearer else "")
        if not secrets.compare_digest(given.encode("latin-1"), key.encode()):
            raise HTTPException(
                401,
                "The API key is missing or wrong. Send it as X-API-Key.",
                {"WWW-Authenticate": "Bearer"},
            )

    return Depends(check)


async def _as_json(_: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            return JSONResponse({"detail": explain(error.errors())}, 422)
        case PagesError():
            return JSONResponse({"detail": str(error), "pages": error.pages}, 422)
        case CoinsegError():
            status = (
                413
                if isinstance(error, TooLargeError)
                else 400
                if isinstance(error, ImageError)
                else 422
            )
            return JSONResponse({"detail": str(error)}, status)
        case WorkerLostError():
            detail = (
                "The worker died or ran out of memory on this image. Try again, or scale it down."
            )
            return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})
        case _:
            return Response(status_code=499)  # nobody is listening; this is for the log
