"""Which stored values are black and white, whatever share of their type's range they use."""

import math

import cv2
import numpy as np

from segmentation.geometry.patches import Array

Levels = tuple[Array, Array]  # black and white, for each channel
SAMPLED_SIDE = 300  # even the smallest coin then shows
STRAYS = 12  # so many samples may be hot pixels or glints


@np.errstate(all="ignore")
def find_levels(pixels: Array) -> Levels:
    """For (H, W, C), with any alpha last."""
    channels = pixels.shape[2]
    black, white = np.zeros(channels, np.float32), np.full(channels, 255, np.float32)
    if pixels.dtype != np.uint8:
        stride = max(1, max(pixels.shape) // SAMPLED_SIDE)
        down, across = (min(stride, side) // 2 for side in pixels.shape[:2])
        sample = pixels[down::stride, across::stride]
        black[:3], white[:3] = _range(sample[..., : 1 if channels < 3 else 3])
        if channels % 2 == 0:
            is_float = pixels.dtype.kind == "f"
            black[-1], white[-1] = 0, max(1 if is_float else 255, _ceiling(sample[..., -1].max()))
    return black, white


def _range(sample: Array) -> tuple[float, float]:
    values = np.sort(sample[np.isfinite(sample)]) if sample.size else sample
    if not values.size:
        return 0, 1
    strays = min(STRAYS, values.size // 100)
    low, common, peak = values[[strays, values.size * 99 // 100, -1 - strays]].tolist()
    is_float = values.dtype.kind == "f"
    white = 1 if is_float and peak > 0.25 and common < 1.5 else _ceiling(peak / 1.05)
    # Signed values, or a narrow band on a pedestal.
    return (low, peak) if low < peak and (low < -white / 8 or low > 0.875 * peak) else (0, white)


def _ceiling(value: float) -> float:
    """The next whole number of bits, so that 10 bits in 16 give the pixels that 8 would."""
    power = 2.0 ** math.ceil(math.log2(value)) if 0 < value < 1e38 else 1
    return power - 1 if power >= 256 else power


def between(pixels: Array, levels: Levels, kind: type[np.uint8 | np.uint16]) -> Array:
    """Contiguous pixels of that kind, with the levels at the ends of its range."""
    (black, white), top = levels, np.iinfo(kind).max
    if pixels.dtype.kind == "u" and pixels.itemsize < 3 and not black.any():
        if (white == top).all():
            return np.ascontiguousarray(pixels, kind)
        if kind is np.uint8 and (white == white[0]).all():
            rows = np.ascontiguousarray(pixels, np.uint16).reshape(len(pixels), -1)
            return cv2.convertScaleAbs(rows, alpha=top / float(white[0])).reshape(pixels.shape)
    with np.errstate(all="ignore"):
        scaled = (pixels.astype(np.float32, order="C") - black) * (top / (white - black)) + 0.5
        return np.asarray(np.fmin(np.fmax(scaled, 0), top), kind)  # these two drop NaN
