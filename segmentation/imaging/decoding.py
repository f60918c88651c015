"""The one decoder: a file as people save it, to upright RGB at the size that is needed."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from segmentation.errors import ImageError, TooLargeError
from segmentation.geometry.patches import Array
from segmentation.imaging.limits import MAX_BYTES
from segmentation.imaging.pages import Page, explained

Source = str | os.PathLike[str] | bytes | Array
REDUCED = {1: 0, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4}  # size alone
STRIP_PIXELS = 250_000  # strips stay in the cache, where whole-frame copies would need new pages
BACKDROP = (32, 48, 96)  # behind transparency: no metal has this colour, so every edge shows


class Picture(Page):
    """A page and its pixels."""

    _kept: dict[int, Array] | None = None

    def decode(self, step: int = 1) -> Image.Image:
        """The pixels as stored; a JPEG at 1/2 or 1/4 of its size if `step` says so."""
        with explained():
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
        """(H, W, 3) uint8, upright, at 1/`step` of the original's size; `step` is 1, 2 or 4."""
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
        with explained():
            rgb = self._read_directly(step) if self._is_plain else self._read_in_strips(step)
        return turn_upright(rgb, self.orientation)

    @property
    def _is_plain(self) -> bool:
        """Whether OpenCV gives Pillow's pixels. It then takes less memory and time."""
        header = self.header
        return (
            header.format in ("JPEG", "MPO", "WEBP")
            and header.mode in ("RGB", "L")
            and self.pages == 1
        )

    def _read_directly(self, step: int) -> Array:
        done = step if self.scales_while_decoding else 1
        flags = REDUCED[done] | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        rgb = cv2.imdecode(np.frombuffer(self.data, np.uint8), flags)  # type: ignore[arg-type]
        if rgb is None or rgb.shape[1::-1] != tuple(-(-side // done) for side in self.header.size):
            raise ValueError("its pixels cannot be decoded")
        return reduce(rgb, step // done)

    def _read_in_strips(self, step: int) -> Array:
        image = self.decode(step)
        width, height = image.size
        remaining = step // 2 ** round(math.log2(max(self.header.size) / max(width, height)))
        rows = max(1, STRIP_PIXELS // width // remaining) * remaining
        white = _white_level(image)
        rgb = np.empty((-(-height // remaining), -(-width // remaining), 3), np.uint8)
        for top in range(0, height, rows):
            strip = image.crop((0, top, width, min(height, top + rows)))
            part = rgb[top // remaining : (top + rows) // remaining]
            cv2.cvtColor(_to_rgbx(strip, white, remaining), cv2.COLOR_RGBA2RGB, part)
        return rgb

    def origin(self, step: int) -> Array:
        """Where the corner of `rgb(step)` lies: a turn can bring a part-filled block first."""
        spare = np.array([-(-side % step) for side in self.shape[::-1]], np.float64)
        flipped: Array = spare * (
            self.orientation in (2, 3, 6, 7),
            self.orientation in (3, 4, 7, 8),
        )
        return flipped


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
