"""The one decoder: a file as people save it, to upright RGB at the size that is needed."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from segmentation.errors import CoinsegError, ImageError, OptionError, PagesError, TooLargeError
from segmentation.limits import MAX_BYTES, MAX_PAGES, MAX_PIXELS, MAX_SIDE
from segmentation.patches import Array

Source = str | os.PathLike[str] | bytes | Array
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF")
STRIP_PIXELS = 250_000  # strips stay in the cache, where whole-frame copies would need new pages
BACKDROP = (32, 48, 96)  # behind transparency: no metal has this colour, so every edge shows
THUMBNAIL_TAG = ExifTags.Base.NewSubfileType

pi_heif.register_heif_opener(thumbnails=False)
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own reader garbles 16-bit planes
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Picture:
    """One page of an image file. Opening it reads the header alone."""

    def __init__(self, data: bytes | Image.Image, page: int | None = None) -> None:
        self.data = data
        self._kept: dict[int, Array] | None = None
        with _explained():
            self.header = self._open()
            self._frames = _page_frames(self.header)
            self.frame = self._frame_of(page)
            if self.frame != self.header.tell():
                self.header.seek(self.frame)
            # Copied now, since Pillow drops the orientation once it has applied it.
            self._tags = dict(getattr(self.header, "tag_v2", {}))
        width, height = self.header.size
        if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
            raise TooLargeError(f"The image is {width} x {height} pixels. {_PIXEL_LIMITS}")
        if not width * height:
            raise ImageError("The image has no pixels.")

    @property
    def pages(self) -> int:
        return len(self._frames)

    @property
    def pixels(self) -> int:
        return self.header.width * self.header.height

    @property
    def scales_while_decoding(self) -> bool:
        return self.header.format in ("JPEG", "MPO")

    @cached_property
    def orientation(self) -> int:
        """The EXIF turn still to be made; Pillow makes a TIFF's itself."""
        if self.header.format == "TIFF":
            return 1
        with _explained():
            if self.header.format == "PNG":
                self.header.load()  # its EXIF may follow the pixels
        try:
            value = self.header.getexif().get(ExifTags.Base.Orientation)
        except (SyntaxError, ValueError, OSError):
            return 1  # viewers, too, show a photo with broken EXIF as it is stored
        return int(value) if value and value in range(1, 9) else 1

    @cached_property
    def shape(self) -> tuple[int, int]:
        width, height = self.header.size
        return (width, height) if self.orientation > 4 else (height, width)

    @property
    def dpi(self) -> tuple[float, float] | None:
        """What the file states, across and down the upright image."""
        info = self.header.info
        # Pillow makes up 72 for a JPEG whose EXIF has none, and 1 for a TIFF without.
        invented = (
            self.scales_while_decoding
            and info.get("jfif_unit") not in (1, 2)
            and ExifTags.Base.XResolution not in self.header.getexif()
        )
        across, down = (float(value) for value in info.get("dpi", (0, 0)))
        if invented or not (1 < across < 1e6 and 1 < down < 1e6):
            return None
        turn = self.tiff_tag("Orientation") or self.orientation
        return (down, across) if turn in range(5, 9) else (across, down)

    def tiff_tag(self, name: str) -> Any:
        return self._tags.get(ExifTags.Base[name])

    def decode(self, step: int = 1) -> Image.Image:
        """The pixels as stored; a JPEG at 1/2, 1/4 or 1/8 of its size if `step` says so."""
        with _explained():
            image = self.header
            if self.scales_while_decoding:
                image = self._open()
                image.draft(None, (image.width // step or 1, image.height // step or 1))
            image.load()
            if image.mode.startswith("I;16") and self.tiff_tag("PhotometricInterpretation") == 0:
                return Image.fromarray(~np.asarray(image).astype(np.uint16))  # white is zero
        return image

    @contextmanager
    def keeping_pixels(self) -> Iterator[None]:
        """Within this, `rgb` decodes each size once, and gives it read-only."""
        is_outermost = self._kept is None
        if is_outermost:
            self._kept = {}
        try:
            yield
        finally:
            if is_outermost:
                self._kept = None

    def rgb(self, step: int = 1) -> Array:
        """(H, W, 3) uint8, upright, with one pixel for each `step` x `step` of the original."""
        if (kept := self._kept) is None:
            return self._convert(step)
        if step not in kept:
            kept[step] = self._convert(step)
            kept[step].flags.writeable = False
        return kept[step]

    def writable_rgb(self) -> Array:
        """`rgb()` for the caller alone."""
        kept = self._kept or {}
        return kept[1].copy() if 1 in kept else self._convert(1)

    def _convert(self, step: int) -> Array:
        image = self.decode(step)
        width, height = image.size
        remaining = step // 2 ** round(math.log2(max(self.header.size) / max(width, height)))
        rows = max(1, STRIP_PIXELS // width // remaining) * remaining
        with _explained():
            white = _white_level(image)
            rgb = np.empty((-(-height // remaining), -(-width // remaining), 3), np.uint8)
            for top in range(0, height, rows):
                strip = image.crop((0, top, width, min(height, top + rows)))
                part = rgb[top // remaining : (top + rows) // remaining]
                cv2.cvtColor(_to_rgbx(strip, white, remaining), cv2.COLOR_RGBA2RGB, part)
        return turn_upright(rgb, self.orientation)

    def origin(self, step: int) -> Array:
        """Where the corner of `rgb(step)` lies: a turn can bring a part-filled block first."""
        spare = np.array([-(-side % step) for side in self.shape[::-1]], np.float64)
        flipped: Array = spare * (
            self.orientation in (2, 3, 6, 7),
            self.orientation in (3, 4, 7, 8),
        )
        return flipped

    def _open(self) -> Image.Image:
        if isinstance(self.data, Image.Image):
            return self.data
        try:
            return Image.open(io.BytesIO(self.data), formats=FORMATS)
        except UnidentifiedImageError:
            raise ImageError(_not_an_image(self.data)) from None

    def _frame_of(self, page: int | None) -> int:
        if page is None and self.pages > 1:
            raise PagesError(self.pages)
        if not 1 <= (page or 1) <= self.pages:
            raise OptionError(f"There is no page {page}: the file has {self.pages}.")
        return self._frames[(page or 1) - 1]


def open_image(source: Source, page: int | None = None) -> Picture:
    """`source` is a path, a file's bytes, or an RGB, RGBA or grey array of 8 or 16 bits."""
    if isinstance(source, np.ndarray):
        return Picture(_from_array(source), page)
    return Picture(source if isinstance(source, bytes) else read_file(Path(source)), page)


def read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TooLargeError(f"The file is over the limit of {MAX_BYTES:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"Cannot read {path}: {error.strerror}.") from error


def turn_upright(pixels: Array, orientation: int) -> Array:
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


_PIXEL_LIMITS = (
    f"The limits are {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} a side: scale it down."
)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (CoinsegError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise TooLargeError(f"The image has too many pixels. {_PIXEL_LIMITS}") from error
    except Exception as error:  # Pillow's plug-ins raise every kind of error for a damaged file
        raise ImageError(
            f"The image is truncated or damaged ({error}). Copy or export it again."
        ) from error


def _not_an_image(data: bytes) -> str:
    if not data:
        return "The file is empty, so there is no image to read."
    if data.startswith(b"%PDF"):
        return "This is a PDF, not an image. Export its pages as PNG, TIFF or JPEG."
    return (
        "This is not an image, or its header is truncated or damaged. "
        "Use JPEG, PNG, TIFF, WebP, HEIC, AVIF, BMP or GIF."
    )


def _page_frames(image: Image.Image) -> list[int]:
    """The frames that are pages: not a phone's depth and gain maps, nor a scanner's thumbnails."""
    if image.format != "TIFF":
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        if count <= MAX_PAGES:
            return list(range(count))
    frames: list[int] = []
    for frame in range(MAX_PAGES + 1 if image.format == "TIFF" else 0):
        try:
            image.seek(frame)
        except EOFError:
            if frames:
                return frames
            raise ImageError(
                "This is camera RAW, of which only a thumbnail can be read. Export it as "
                "TIFF or JPEG."
            ) from None
        if not image.getexif().get(THUMBNAIL_TAG, 0) & 1:
            frames.append(frame)
    raise TooLargeError(f"The file has more than {MAX_PAGES} pages. Split it.")


def _white_level(image: Image.Image) -> float | None:
    """The value of white in a grey image of more than 8 bits."""
    if image.mode.startswith("I;16"):
        return 65535
    if image.mode in ("I", "F"):
        brightest = float(np.nan_to_num(np.asarray(image)).max())
        return next((level for level in (1, 255, 65535) if brightest <= level), brightest)
    return None


def _to_rgbx(image: Image.Image, white: float | None, step: int) -> Array:
    """With Pillow's spare fourth byte, which OpenCV drops faster than Pillow does."""
    if white:
        image = Image.fromarray(
            cv2.convertScaleAbs(np.asarray(image, np.float32), alpha=255 / white)
        )
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        image = Image.new("RGB", image.size, BACKDROP)
        image.paste(rgba, mask=rgba)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if step > 1:
        image = image.reduce(step)
    return np.frombuffer(image.tobytes("raw", "RGBX"), np.uint8).reshape(image.height, -1, 4)


def _from_array(pixels: Array) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if (
        pixels.dtype not in (np.uint8, np.uint16)
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (3,), (4,))
    ):
        raise ImageError(
            f"An image array must be uint8 or uint16, shaped (H, W), (H, W, 3) or (H, W, 4); "
            f"this one is {pixels.dtype} {pixels.shape}."
        )
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8))
