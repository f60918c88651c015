"""The review's routes. They write files, so they answer only this machine's own page."""

import re
import signal
import socket
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.middleware.base import RequestResponseEndpoint

from segmentation.batch.reviewing import Review
from segmentation.errors import CoinsegError, OptionError
from segmentation.outputs import dump_json
from service.review.desk import Desk
from service.webpage import add_page

LOOPBACK = "127.0.0.1"
# The name of a photo may mean another picture in the next folder that is reviewed.
PRIVATE = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}


class Correction(BaseModel):
    version: str
    coins: list[Any] | None


class Tick(BaseModel):
    version: str
    accepted: bool


def serve(results: Path, port: int) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise OptionError(f"Port {port} cannot be used ({error}). Give another --port.") from None
    with listener, Review(results) as review, closing(Desk(review)) as desk:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        print(f"Open {url} to review {results}. Ctrl-C ends the review.", flush=True)
        server = uvicorn.Server(uvicorn.Config(create_app(desk), ws="none", log_level="warning"))
        # Uvicorn raises its signal again, and SIGTERM too must let the tables catch up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.run([listener])


def create_app(desk: Desk) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def only_our_page(request: Request, proceed: RequestResponseEndpoint) -> Response:
        if not _is_ours(request):
            return JSONResponse({"detail": "Only the review's own page may ask this."}, 403)
        return await proceed(request)

    @app.exception_handler(CoinsegError)
    @app.exception_handler(OSError)
    async def explain(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 500 if isinstance(error, OSError) else 422)

    @app.get("/review/photos")
    def photos() -> Response:
        return _json(desk.photos())

    @app.get("/review/coins")
    def read(file: str, page: int) -> Response:
        return _json(desk.read(file, page))

    @app.put("/review/coins")
    def correct(file: str, page: int, body: Correction) -> Response:
        return _json(desk.correct(file, page, body.version, body.coins))

    @app.put("/review/tick")
    def tick(file: str, page: int, body: Tick) -> Response:
        return _json(desk.accept(file, page, body.version, body.accepted))

    @app.get("/review/preview")
    def preview(file: str, page: int) -> Response:
        return Response(desk.picture(file, page, "preview"), 200, PRIVATE, "image/jpeg")

    @app.get("/review/full")
    def full(file: str, page: int) -> Response:
        return Response(desk.picture(file, page, "overlay"), 200, PRIVATE, "image/jpeg")

    add_page(app, "review")
    return app


def _is_ours(request: Request) -> bool:
    """Host stops a site whose name points here. Its port may be a tunnel's, so any will do."""
    headers = request.headers
    host = headers.get("host", "")
    is_link = request.scope["path"] == "/"
    return (
        re.fullmatch(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", host) is not None
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (is_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
    )


def _json(value: object) -> Response:
    return Response(dump_json(value), 200, PRIVATE, "application/json")
