"""A request's image, as the raw body or a form with `image` and `coins`. Nothing touches disk."""

import asyncio
import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError

from segmentation.errors import OptionError, TooLargeError
from segmentation.imaging.pages import Page
from service.settings import Settings

MOST_PARTS = 16
MOST_COINS_BYTES = 64_000_000  # 10,000 outlines of 300 points
BATCH_BYTES = 1_000_000  # stored as they arrive, so that no upload is held twice
SLOWEST_BYTES_A_SECOND = 2_000


@dataclass(frozen=True)
class Upload:
    data: bytes
    name: str
    coins: bytes | None  # JSON, which the worker reads
    pixels: int
    bytes_a_pixel: int  # to decode it


async def receive(
    request: Request, page: int | None, settings: Settings, on_bytes: Callable[[int], None]
) -> Upload:
    """Of the image, this reads no more than the header."""
    _require_size(int(request.headers.get("content-length", 0)), settings)
    content_type = request.headers.get("content-type", "")
    body = _Form(content_type) if content_type.lower().startswith("multipart/") else _Raw()
    with closing(body):
        last = await _stream(request, body, settings, on_bytes)
        return await asyncio.to_thread(_finish, body, last, page, settings.max_pixels)


def _require_size(size: int, settings: Settings) -> None:
    if size > settings.max_bytes:
        raise TooLargeError(f"The upload is over the limit of {settings.max_bytes:,} bytes.")


async def _stream(
    request: Request, body: "_Raw | _Form", settings: Settings, on_bytes: Callable[[int], None]
) -> list[bytes]:
    """The last chunks, which are not written yet. A small upload so needs a thread only once."""
    chunks, size, stored, clock = [], 0, 0, asyncio.get_running_loop().time
    began = clock()
    try:
        async with asyncio.timeout(settings.upload_timeout) as deadline:
            async for chunk in request.stream():
                size += len(chunk)
                _require_size(size, settings)
                on_bytes(len(chunk))
                chunks.append(chunk)
                if size - stored > BATCH_BYTES:
                    deadline.reschedule(None)  # the wait for a thread is not the client's fault
                    await asyncio.to_thread(body.write, chunks)
                    chunks, stored = [], size
                earned = began + size / SLOWEST_BYTES_A_SECOND
                deadline.reschedule(min(clock(), earned) + settings.upload_timeout)
    except TimeoutError:
        raise HTTPException(
            408, "The upload stalled. Send it again.", {"Connection": "close"}
        ) from None
    return chunks


def _finish(body: "_Raw | _Form", last: list[bytes], page: int | None, max_pixels: int) -> Upload:
    body.write(last)
    data, name, coins = body.contents()
    if len(coins) > MOST_COINS_BYTES:
        raise TooLargeError(f"The field coins is over the limit of {MOST_COINS_BYTES:,} bytes.")
    header = Page(data, page)
    if header.pixels > max_pixels:
        raise TooLargeError(
            f"The image has {header.pixels:,} pixels; the limit is {max_pixels:,}. Scale it down."
        )
    # A form sends a field that was left blank as an empty one.
    return Upload(data, name, coins or None, header.pixels, header.bytes_a_pixel)


class _Raw:
    def __init__(self) -> None:
        self._file = io.BytesIO()

    def write(self, chunks: list[bytes]) -> None:
        self._file.writelines(chunks)

    def contents(self) -> tuple[bytes, str, bytes]:
        return self._file.getvalue(), "image", b""

    def close(self) -> None:
        self._file.close()


class _Form:
    def __init__(self, content_type: str) -> None:
        self._parts: list[Any] = []
        headers = {"Content-Type": content_type.encode("latin-1")}
        with _form_errors():
            self._parser = create_form_parser(
                headers, self._keep, self._keep, {"MAX_MEMORY_FILE_SIZE": 2**62}
            )

    def write(self, chunks: list[bytes]) -> None:
        with _form_errors():
            for chunk in chunks:
                self._parser.write(chunk)

    def contents(self) -> tuple[bytes, str, bytes]:
        """The image, its file name, and the coins."""
        with _form_errors():
            self._parser.finalize()
        names = [(part.field_name or b"").decode(errors="replace") for part in self._parts]
        if sorted(names) not in (["image"], ["coins", "image"]):
            raise OptionError(
                "Send a form field named image, at most one named coins, and options as query "
                f"parameters; this form has {names}."
            )
        values = dict(zip(names, map(_value, self._parts), strict=True))
        file_name = getattr(self._parts[names.index("image")], "file_name", None) or b"image"
        return values["image"], file_name.decode(errors="replace"), values.get("coins", b"")

    def close(self) -> None:
        """The parser's cycles would keep the upload until Python next collects them."""
        self._parser.parser = None
        self._parts.clear()

    def _keep(self, part: Any) -> None:
        self._parts.append(part)
        if len(self._parts) > MOST_PARTS:
            raise OptionError("The form has too many fields. Send image, and perhaps coins.")


def _value(part: Any) -> bytes:
    """A part may be sent as a file or as text."""
    return (part.file_object.getvalue() if hasattr(part, "file_object") else part.value) or b""


@contextmanager
def _form_errors() -> Iterator[None]:
    try:
        yield
    except (FormParserError, ValueError) as error:
        raise HTTPException(400, f"The multipart body is malformed: {error}") from error
