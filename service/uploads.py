"""A request's image, as the raw body or the multipart field `image`. It never touches disk."""

import asyncio
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException, Request
from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError

from segmentation.errors import OptionError, TooLargeError
from segmentation.images import Picture
from service.settings import Settings

MOST_PARTS = 16
CHUNK_BYTES = 250_000
SLOWEST_BYTES_A_SECOND = 2_000


@dataclass(frozen=True)
class Upload:
    data: bytes
    name: str
    pixels: int
    scales_while_decoding: bool


async def receive(
    request: Request, settings: Settings, on_bytes: Callable[[int], None]
) -> io.BytesIO:
    too_large = TooLargeError(f"The upload is over the limit of {settings.max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > settings.max_bytes:
        raise too_large
    body, size, clock = io.BytesIO(), 0, asyncio.get_running_loop().time
    began = clock()
    try:
        async with asyncio.timeout(settings.upload_timeout) as deadline:
            async for chunk in request.stream():
                size += len(chunk)
                if size > settings.max_bytes:
                    raise too_large
                on_bytes(len(chunk))
                body.write(chunk)
                earned = began + size / SLOWEST_BYTES_A_SECOND
                deadline.reschedule(min(clock(), earned) + settings.upload_timeout)
    except TimeoutError:
        raise HTTPException(
            408, "The upload stalled. Send it again.", {"Connection": "close"}
        ) from None
    return body


def unpack(body: io.BytesIO, content_type: str, page: int | None, settings: Settings) -> Upload:
    """Closes `body`, and reads no more of the image than its header."""
    is_form = content_type.lower().startswith("multipart/")
    with body:
        data, name = _form_image(body, content_type) if is_form else (body.getvalue(), "image")
    picture = Picture(data, page)
    if picture.pixels > settings.max_pixels:
        raise TooLargeError(
            f"The image has {picture.pixels:,} pixels; the limit is {settings.max_pixels:,}. "
            "Scale it down."
        )
    return Upload(data, name, picture.pixels, picture.scales_while_decoding)


def _form_image(body: io.BytesIO, content_type: str) -> tuple[bytes, str]:
    parts: list[Any] = []

    def keep(part: Any) -> None:
        parts.append(part)
        if len(parts) > MOST_PARTS:
            raise OptionError("The form has too many fields. Send one, named image.")

    try:
        headers = {"Content-Type": content_type.encode("latin-1")}
        parser = create_form_parser(headers, keep, keep, {"MAX_MEMORY_FILE_SIZE": 2**62})
        body.seek(0)
        while chunk := body.read(CHUNK_BYTES):
            parser.write(chunk)
        parser.finalize()
    except (FormParserError, ValueError) as error:
        raise HTTPException(400, f"The multipart body is malformed: {error}") from error
    names = [(part.field_name or b"").decode(errors="replace") for part in parts]
    if names != ["image"]:
        raise OptionError(
            "Send one form field, named image, and options as query parameters; this form "
            f"has {names}."
        )
    if hasattr(parts[0], "file_object"):
        return parts[0].file_object.getvalue(), (parts[0].file_name or b"image").decode(
            errors="replace"
        )
    return parts[0].value or b"", "image"
