"""The web page's files, for the service and for a review."""

from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

FOLDER = Path(__file__).with_name("page")
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
ASK_FIRST = {"Cache-Control": "no-cache"}  # or a browser mixes the modules of two releases


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(ASK_FIRST)
        return response


def add_page(app: FastAPI, entry: Literal["main", "review"] = "main") -> None:
    """`entry` is the script that starts the page, and says which of its parts show."""
    html = (FOLDER / "index.html").read_text("utf-8")
    html = html.replace("page/main.js", f"page/{entry}.js").replace(
        'page="main"', f'page="{entry}"'
    )

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": POLICY, **ASK_FIRST})

    app.mount("/page", _Files(directory=FOLDER))
