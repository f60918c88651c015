"""What an image file says of itself, and whether it is within the limits."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pi_heif
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from segmentation.errors import CoinsegError, ImageError, OptionError, PagesError, TooLargeError
from segmentation.imaging.limits import MAX_PAGES, MAX_PIXELS, MAX_SIDE

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF")
THUMBNAIL_TAG = ExifTags.Base.NewSubfileType
_PIXEL_LIMITS = (
    f"The limits are {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} a side: scale it down."
)

pi_heif.register_heif_opener(thumbnails=False)
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own reader garbles 16-bit planes
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Page:
    """One page of an image file. Opening it reads the header alone."""

    def __init__(self, data: bytes | Image.Image, page: int | None = None) -> None:
        self.data = data
        with explained():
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
        with explained():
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


@contextmanager
def explained() -> Iterator[None]:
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
