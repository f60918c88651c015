"""What an image file says of itself, and whether it is within the limits."""

import io
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from segmentation.errors import CoinsegError, ImageError, OptionError, PagesError, TooLargeError
from segmentation.imaging import tiffs
from segmentation.imaging.limits import MAX_PAGES, MAX_PIXELS, MAX_SIDE

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PPM", "BMP", "GIF")
TAG = ExifTags.Base
RESOLUTION_TAGS = (TAG.XResolution, TAG.YResolution)
TAGS = (TAG.Orientation, TAG.ResolutionUnit, *RESOLUTION_TAGS)
UNITS_AN_INCH = {2: 1, 3: 2.54}  # by ResolutionUnit: inches, which is the default, or centimetres
_PIXEL_LIMITS = (
    f"The limits are {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} a side: scale it down."
)

pi_heif.register_heif_opener(thumbnails=False)
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Page:
    """One page of an image file. Opening it reads the header alone.

    `format`, `mode`, `size` and `info` are as Pillow has them, whoever read the header.
    """

    header: Image.Image | None = None  # where Pillow did
    size: tuple[int, int]

    def __init__(self, data: bytes | Image.Image | NDArray[Any], page: int | None = None) -> None:
        self.data, self.format, self.mode, self.pages, self.frame = data, "", "", 1, 0
        self.info: dict[Any, Any] = {}
        self.bytes_a_pixel = 0  # that the decoded file takes, beside the RGB made from it
        self._tiff_tags: dict[int, Any] = {}
        with explained():
            if isinstance(data, bytes) and data.startswith(tiffs.SIGNATURES):
                self._open_tiff(data, page)
            elif isinstance(data, bytes | Image.Image):
                self._open_other(data, page)
            else:
                self._choose(1, page)
                self.size = (data.shape[1], data.shape[0])
        width, height = self.size
        if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
            raise TooLargeError(f"The image is {width} x {height} pixels. {_PIXEL_LIMITS}")
        if not width * height:
            raise ImageError("The image has no pixels.")

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def scales_while_decoding(self) -> bool:
        return self.format in ("JPEG", "MPO") and isinstance(self.data, bytes)

    @cached_property
    def orientation(self) -> int:
        """The EXIF turn that makes the stored pixels upright."""
        value = self._tags.get(TAG.Orientation)
        return int(value) if value and value in range(1, 9) else 1

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.size if self.orientation > 4 else self.size[::-1]

    @property
    def dpi(self) -> tuple[float, float] | None:
        """What the file states, across and down the upright image."""
        is_jpeg = self.format in ("JPEG", "MPO")
        # Beyond a JPEG's JFIF segment, Pillow misreads the resolution or makes one up.
        stated = (
            None if is_jpeg and self.info.get("jfif_unit") not in (1, 2) else self.info.get("dpi")
        )
        try:
            if not stated:
                unit = UNITS_AN_INCH[self._tags.get(TAG.ResolutionUnit, 2)]
                first = self._tags[TAG.XResolution]
                stated = [unit * _number(self._tags.get(tag, first)) for tag in RESOLUTION_TAGS]
                if stated == [72, 72] and not (is_jpeg or self.format == "TIFF"):
                    return None  # what phones write for want of one
            across, down = map(float, stated)
        except (LookupError, TypeError, ValueError, ZeroDivisionError):
            return None
        if not (1 < across < 1e6 and 1 < down < 1e6):
            return None
        return (down, across) if self.orientation > 4 else (across, down)

    @cached_property
    def _tags(self) -> Mapping[int, Any]:
        """EXIF's tags are TIFF's. Viewers, too, pass over EXIF that is broken."""
        with suppress(SyntaxError, ValueError, OSError, struct.error):
            if self.header and self.format == "PNG" and isinstance(self.data, bytes):
                self.header.info |= _png_metadata(self.data)
            if self.header:
                exif = Image.Image.getexif(self.header)  # a PNG's own would decode the pixels
                return {tag: exif[tag] for tag in TAGS if tag in exif}
        return self._tiff_tags

    def _open_tiff(self, data: bytes, page: int | None) -> None:
        with tiffs.opened(data) as file:
            pages = tiffs.pages(file)
            chosen = pages[self._choose(len(pages), page)]
            self.format, self.mode, self.frame = "TIFF", tiffs.mode(chosen), chosen.index
            self.size = (int(chosen.imagewidth), int(chosen.imagelength))
            self.info["icc_profile"] = chosen.iccprofile
            self.bytes_a_pixel = chosen.nbytes // max(1, self.pixels)
            self._tiff_tags = {tag: chosen.tags[tag].value for tag in TAGS if tag in chosen.tags}

    def _open_other(self, data: bytes | Image.Image, page: int | None) -> None:
        header = self.header = open_header(data) if isinstance(data, bytes) else data
        # A phone's further pictures are depth and gain maps.
        count = 1 if header.format == "MPO" else getattr(header, "n_frames", 1)
        self.frame = self._choose(count, page)
        if self.frame != header.tell():
            header.seek(self.frame)
        self.format, self.mode, self.size = header.format or "", header.mode, header.size
        self.info = dict(header.info)
        self.bytes_a_pixel = {"JPEG": 0, "MPO": 0, "JPEG2000": 20}.get(self.format, 8)

    def _choose(self, count: int, page: int | None) -> int:
        self.pages = count
        if count > MAX_PAGES:
            raise TooLargeError(f"The file has more than {MAX_PAGES} pages. Split it.")
        if page is None and count > 1:
            raise PagesError(count)
        if not 1 <= (page or 1) <= count:
            raise OptionError(f"There is no page {page}: the file has {count}.")
        return (page or 1) - 1


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (CoinsegError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise TooLargeError(f"The image has too many pixels. {_PIXEL_LIMITS}") from error
    except Exception as error:  # the decoders raise every kind of error for a damaged file
        raise ImageError(
            f"The image is truncated or damaged ({error}). Copy or export it again."
        ) from error


def open_header(data: bytes) -> Image.Image:
    if not data:
        raise ImageError("The file is empty, so there is no image to read.")
    if data.startswith(b"%PDF"):
        raise ImageError("This is a PDF, not an image. Export its pages as PNG, TIFF or JPEG.")
    try:
        return Image.open(io.BytesIO(data), formats=[kind for kind in FORMATS if kind != "TIFF"])
    except UnidentifiedImageError:
        raise ImageError(
            "This is not an image, or its header is truncated or damaged. "
            "Use JPEG, PNG, TIFF, WebP, HEIC, AVIF, JPEG 2000, PNM, BMP or GIF."
        ) from None


def _number(value: Any) -> float:
    return float(value[0] / value[1] if isinstance(value, tuple) else value)


def _png_metadata(data: bytes) -> dict[Any, Any]:
    """Its EXIF may follow the pixels, which this steps over."""
    file = io.BytesIO(data)
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    with suppress(SyntaxError, struct.error):
        while (chunk := stream.read())[0] != b"IEND":
            if chunk[0] in (b"eXIf", b"tEXt", b"zTXt", b"iTXt"):
                stream.call(*chunk)
            file.seek(chunk[1] + chunk[2] + 4)
    return stream.im_info
