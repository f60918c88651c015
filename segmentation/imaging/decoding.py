"""The one decoder: a file as people save it, to upright RGB at the size that is needed."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import imagecodecs
import numpy as np
import pi_heif
from PIL import Image

from segmentation.errors import ImageError, TooLargeError
from segmentation.geometry.patches import Array
from segmentation.imaging import jpegs, tiffs
from segmentation.imaging.colours import LAB, SRGB, Colours, stated_colours, to_srgb
from segmentation.imaging.levels import between, find_levels
from segmentation.imaging.limits import MAX_BYTES
from segmentation.imaging.pages import Page, explained

Source = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | Array
STRIP_PIXELS = 250_000  # strips stay in the cache, where whole-frame copies would need new pages
BACKDROP = np.array([32, 48, 96])  # behind transparency: no metal has it, so every edge shows
ONTO_BACKDROP = np.column_stack([np.eye(3), -BACKDROP / 255, BACKDROP])  # from premultiplied RGBA
# These are faster than Pillow, which also cuts a colour's 16 bits to 8.
DECODERS: dict[str, Callable[[bytes], Array]] = {
    "PNG": imagecodecs.png_decode,
    "WEBP": imagecodecs.webp_decode,
    "JPEG2000": imagecodecs.jpeg2k_decode,  # which converts from a profile to sRGB
    "HEIF": lambda data: np.array(pi_heif.open_heif(data)),  # a view would outlive its memory
}
INKS = {"CMYK": 4, "LAB": 3}  # channels, of the modes that are converted to sRGB


class Picture(Page):
    """A page and its pixels."""

    _kept: dict[int, Array] | None = None
    _stored: Array | None = None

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
        """(H, W, 3) uint8, upright, at 1/`step` of the original's size; `step` is 1, 2, 4 or 8."""
        if (kept := self._kept) is None:
            return np.require(self._convert(step), requirements="W")
        if step not in kept:
            kept[step] = self._convert(step)
            kept[step].flags.writeable = False
        return kept[step]

    def writable_rgb(self) -> Array:
        """`rgb()` for the caller alone."""
        kept = self._kept or {}
        return np.require(kept[1] if 1 in kept else self._convert(1), requirements="W")

    def origin(self, step: int) -> Array:
        """Where the corner of `rgb(step)` lies: a turn can bring a part-filled block first."""
        spare = np.array([-(-side % step) for side in self.shape[::-1]], np.float64)
        flipped: Array = spare * (
            self.orientation in (2, 3, 6, 7),
            self.orientation in (3, 4, 7, 8),
        )
        return flipped

    def stored(self, step: int = 1) -> Array:
        """(H, W, C) of the file's own type, not yet upright: grey or RGB, then any alpha.

        Only a JPEG takes a `step`. Any other file is decoded once, and is read-only.
        """
        with explained():
            if self.scales_while_decoding and isinstance(self.data, bytes):
                return self._as_light(jpegs.read(self.data, self.mode, self.size, step))
            if self._stored is None:
                pixels = self._as_light(_as_array(self._load()))
                if pixels.shape[1::-1] != self.size or pixels.shape[2] > 4:
                    raise ValueError("its pixels are not of the size that it states")
                pixels.flags.writeable = False
                self._stored = pixels
        return self._stored

    def colours(self, channels: int) -> Colours:
        """What the values of `stored` mean."""
        return SRGB if self.mode in INKS else stated_colours(self.info, channels)

    def decode(self) -> Image.Image:
        """The stored pixels for Pillow, which keeps a palette's indices."""
        with explained():
            if isinstance(image := self.header or self._load(), Image.Image):
                image.load()
                return image
        pixels = self.stored()
        if pixels.shape[2] > 1:
            return Image.fromarray(between(pixels, find_levels(pixels), np.uint8))
        kind = np.float32 if pixels.dtype.kind == "f" else np.int32
        return Image.fromarray(pixels[..., 0].astype(np.uint8 if pixels.itemsize == 1 else kind))

    def _load(self) -> Array | Image.Image:
        if not isinstance(self.data, bytes):
            return self.data
        if self.header is None:
            return tiffs.read(self.data, self.frame)
        if self.format in DECODERS and self.pages == 1:
            return DECODERS[self.format](self.data)
        for codec, _, offset, arguments in getattr(self.header, "tile", ()):
            # Pillow would read a 16-bit PNM value by value, and keep 8 bits of a colour.
            if (codec, arguments) == ("raw", "I;16B") or (codec == "ppm" and arguments[-1] > 255):
                shape = (*self.size[::-1], Image.getmodebands(self.mode))
                return np.ndarray(shape, ">u2", self.data, offset)
        return self.header

    def _as_light(self, pixels: Array) -> Array:
        if not (channels := INKS.get(self.mode)):
            return pixels
        source = LAB if self.mode == "LAB" else stated_colours(self.info, channels)
        rgb = to_srgb(pixels[..., :channels].astype(pixels.dtype.newbyteorder("=")), source)
        return rgb if pixels.shape[2] == channels else np.dstack([rgb, pixels[..., channels]])

    def _convert(self, step: int) -> Array:
        done = step if self.scales_while_decoding and min(self.size) >= 64 else 1
        return turn_upright(_to_rgb(self.stored(done), step // done), self.orientation)


def open_image(source: Source, page: int | None = None) -> Picture:
    """`source` is a path, a file's bytes, an open file, a PIL image, or an RGB(A) or grey array."""
    if isinstance(source, str | os.PathLike):
        return Picture(read_file(Path(source)), page)
    if isinstance(source, bytes | bytearray | memoryview):
        return Picture(bytes(source), page)
    if isinstance(source, np.ndarray):
        return Picture(_checked(source).copy(), page)
    if isinstance(source, Image.Image):
        with explained():
            image = source.copy()  # of the frame that it shows; its owner may go on to close it
        image.format = source.format
        return Picture(image, page)
    return Picture(_read_stream(source), page)


def read_file(path: Path) -> bytes:
    try:
        _require_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"Cannot read {path}: {error.strerror}.") from error


def reduce(pixels: Array, step: int) -> Array:
    """The mean of each block, a part-filled one too. By halves, which OpenCV is quick at."""
    while step > 1:
        below, right = (side % 2 for side in pixels.shape[:2])
        if below or right:
            pixels = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)
        pixels, step = cv2.resize(pixels, None, None, 0.5, 0.5, cv2.INTER_AREA), step // 2
    return pixels


def turn_upright(pixels: Array, orientation: int) -> Array:
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def _to_rgb(pixels: Array, step: int) -> Array:
    height, width, channels = pixels.shape
    if (channels, step) == (3, 1) and pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    levels, rows = find_levels(pixels), max(1, STRIP_PIXELS // width // step)
    rgb = np.empty((-(-height // step), -(-width // step), 3), np.uint8)
    for top in range(0, len(rgb), rows):
        strip = between(pixels[top * step : (top + rows) * step], levels, np.uint8)
        if channels % 2:
            strip = reduce(strip, step)
        else:
            strip = strip if channels == 4 else strip.take([0, 0, 0, 1], axis=2)
            strip = reduce(cv2.cvtColor(strip, cv2.COLOR_RGBA2mRGBA), step)
            strip = cv2.transform(strip, ONTO_BACKDROP)
        rgb[top : top + rows] = cv2.cvtColor(strip, cv2.COLOR_GRAY2RGB) if channels == 1 else strip
    return rgb


def _as_array(image: Array | Image.Image) -> Array:
    if not isinstance(image, Image.Image):
        return np.atleast_3d(image)
    if image.mode == "LAB":  # its a and b come out signed
        return np.asarray(np.asarray(image) ^ np.array([0, 128, 128], np.uint8))
    is_grey = Image.getmodebase(image.mode) == "L"
    if image.mode != "CMYK" and image.mode[0] not in "IF":
        mode = ("L" if is_grey else "RGB") + "A" * image.has_transparency_data
        image = image if image.mode == mode else image.convert(mode)
    return np.atleast_3d(np.asarray(image))


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"The file is over the limit of {MAX_BYTES:,} bytes.")


def _read_stream(file: IO[bytes]) -> bytes:
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise ImageError(
            'Give a path, bytes, a file opened with "rb", a PIL image or an array, '
            f"not {type(file).__name__}."
        )
    data = io.BytesIO()
    try:
        if getattr(file, "seekable", bool)():
            file.seek(0)
        while chunk := file.read(2**20):
            data.write(chunk)
            _require_size(data.tell())
    except (OSError, ValueError) as error:
        raise ImageError(f"Cannot read the file: {error}") from error
    return data.getvalue()


def _checked(pixels: Array) -> Array:
    is_image = pixels.ndim > 1 and pixels.shape[2:] in ((), (1,), (3,), (4,))
    if not is_image or pixels.dtype not in (np.uint8, np.uint16):
        raise ImageError(
            f"An image array must be uint8 or uint16, shaped (H, W), (H, W, 3) or (H, W, 4); "
            f"this one is {pixels.dtype} {pixels.shape}."
        )
    return pixels
