"""The three classes, and the one way in which coins become them."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Patch, Shape, Window, widen

BACKGROUND, COIN, BORDER = 0, 1, 2
CLASS_NAMES = ("background", "coin", "border")
PALETTE = ((255, 255, 255), (255, 255, 0), (0, 0, 255))
CONTACT = 3  # in training targets only: border within a band's width of another coin
IGNORE = 255  # in training targets only: left out of loss and metrics

BAND_SHARE = 0.04
MIN_BAND_PX = 2.0
LARGE_COIN_PX = 12_000

# Whether the picture goes on past a box's top, bottom, left and right.
Sides = tuple[bool, bool, bool, bool]


def band_width(patch: Patch) -> float:
    return max(MIN_BAND_PX, BAND_SHARE * max(patch.mask.shape))


def paint_classes(coins: Iterable[Patch], shape: Shape) -> Array:
    """(H, W) uint8 classes of the coins' visible pixels. The frame's edge is no coin's edge."""
    classes = np.zeros(shape, np.uint8)
    for coin in coins:
        if coin.mask.size:
            rows, columns = coin.window
            inner = rows.start > 0, rows.stop < shape[0], columns.start > 0, columns.stop < shape[1]
            paint = _by_distance if coin.mask.size < LARGE_COIN_PX else _by_rows
            mask = coin.mask.view(np.uint8)
            cv2.copyTo(paint(mask, band_width(coin), inner), mask, classes[coin.window])
    return classes


def _by_distance(mask: Array, band: float, inner: Sides = (False,) * 4) -> Array:
    """COIN more than `band` from any pixel outside the mask, else BORDER."""
    (height, width), (top, bottom, left, right) = mask.shape, map(int, inner)
    padded = cv2.copyMakeBorder(mask, top, bottom, left, right, cv2.BORDER_CONSTANT, value=0)
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 5)[top : top + height, left : left + width]
    return BORDER - (depth > band).view(np.uint8)


def _by_rows(mask: Array, band: float, inner: Sides) -> Array:
    """The same from each row's two ends, which is far quicker for a large coin."""
    (height, width), reach, (top, bottom, *ends_are_inner) = mask.shape, int(band), inner
    spare = np.array([side.view(bool).argmax(axis=1) for side in (mask, cv2.flip(mask, 1))])
    lengths = cv2.reduce(mask, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
    # How far each row is outside the coin, from the left and from the right.
    margins = np.empty((2, height + 2 * reach), np.int32)
    margins[:, :reach], margins[:, -reach:] = (width if side else -reach for side in (top, bottom))
    own = margins[:, reach:-reach]
    own[:] = spare
    for margin, is_inner in zip(own, ends_are_inner, strict=True):
        if not is_inner:
            margin[margin == 0] = -reach
    own[:, lengths == 0] = width
    across = np.sqrt(band**2 - np.arange(-reach, reach + 1) ** 2).astype(np.int32)
    # As `sliding_window_view` gives it, whose checks take as long as the work.
    nearby = np.ndarray((2, len(across), height), np.int32, margins, 0, (margins.strides[0], 4, 4))
    left, right = np.minimum((nearby + across[:, None]).max(axis=1, initial=0), width)
    right = np.minimum(right, width - left)
    runs = np.array([left, width - left - right, right]).T.ravel()
    of_runs = np.frombuffer(bytes([BORDER, COIN, BORDER]) * height, np.uint8)
    values = of_runs.repeat(runs).reshape(height, width)
    broken = np.flatnonzero((lengths > 0) & (lengths + spare[0] + spare[1] < width))
    for near in _around_gaps(mask, broken, spare, reach):
        np.maximum(values[near], _by_distance(mask[near], band), out=values[near])
    return values


def _around_gaps(mask: Array, broken: Array, spare: Array, reach: int) -> Iterator[Window]:
    """The holes and bays in the `broken` rows, which those rows' ends do not show."""
    if not len(broken):
        return
    height, width = mask.shape
    for group in np.split(broken, np.flatnonzero(np.diff(broken) > reach) + 1):
        rows, columns = slice(group[0], group[-1] + 1), np.arange(width)
        left, right = spare[:, rows, None]
        gaps = (mask[rows] == 0) & (columns > left) & (columns < width - right)
        x, y, wide, tall = cv2.boundingRect(gaps.view(np.uint8))
        y += group[0]
        yield widen(np.s_[y : y + tall, x : x + wide], reach, (height, width))


def mark_contacts(classes: Array, labels: Array, coins: dict[int, Patch]) -> None:
    """Turn the border pixels that lie within a band's width of another coin into CONTACT."""
    for number, coin in coins.items():
        band = band_width(coin)
        window = widen(coin.window, math.ceil(band), labels.shape)
        own = labels[window] == number
        others = (labels[window] > 0) & ~own
        if others.any():
            gap = cv2.distanceTransform((~others).view(np.uint8), cv2.DIST_L2, 5)
            classes[window][own & (gap <= band) & (classes[window] == BORDER)] = CONTACT
