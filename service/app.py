"""The FastAPI application: routes, the API key, and errors as JSON."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import generate_latest
from starlette.requests import ClientDisconnect

from segmentation.errors import CoinsegError, ImageError, PagesError, TooLargeError
from segmentation.imaging import limits
from segmentation.options import explain
from service.admission import Admission
from service.observe import Metrics, Observe
from service.pool import ClientGoneError, NoWorkerError, WorkerLateError, WorkerLostError, Workers
from service.routes import image_routes
from service.settings import Settings
from service.webpage import add_page

EXPOSED_HEADERS = ["X-Coin-Count", "X-Request-ID", "Server-Timing", "Retry-After"]


def create_app(settings: Settings, workers: Workers) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        supervising = asyncio.create_task(workers.supervise())
        yield
        supervising.cancel()
        workers.close()

    app: FastAPI = FastAPIOffline(
        title="coinseg",
        version=version("coinseg"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    _add_docs(app)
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
    async def live() -> dict[str, str]:
        """The service answers. Its port opens only once every worker is warm."""
        return {"status": "ok"}

    @app.get("/health/ready", responses={503: {"description": "No worker can start"}})
    async def ready() -> dict[str, str]:
        """A worker is there for an image, or is starting."""
        workers.require_one()
        return {"status": "ok"}

    @app.get("/metrics", dependencies=guard, response_class=PlainTextResponse)
    async def prometheus() -> bytes:
        return generate_latest(metrics.registry)

    add_page(app)
    for kind in (
        CoinsegError,
        RequestValidationError,
        WorkerLostError,
        WorkerLateError,
        NoWorkerError,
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


def _add_docs(app: FastAPI) -> None:
    """With relative links alone, so that they work under any proxy's path prefix."""

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            openapi_url="docs-openapi.json",
            title=f"{app.title} - Swagger UI",
            swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
            swagger_css_url="static-offline-docs/swagger-ui.css",
            swagger_favicon_url="page/icon.svg",
        )

    @app.get("/docs-openapi.json", include_in_schema=False)
    async def relative_spec() -> Response:
        # Not in /openapi.json, since a saved copy would then point at its own folder.
        return JSONResponse(app.openapi() | {"servers": [{"url": "."}]})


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
        case WorkerLateError():
            return JSONResponse({"detail": str(error)}, 504)
        case NoWorkerError():
            detail = "No worker can start. The service's log says why."
            return JSONResponse({"detail": detail}, 503, {"Retry-After": "10"})
        case _:
            return Response(status_code=499)  # nobody is listening; this is for the log
