"""The three classes, and the one way in which coins become them."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segmentation.patches import Array, Patch, Shape, widen

BACKGROUND, COIN, BORDER = 0, 1, 2
CLASS_NAMES = ("background", "coin", "border")
PALETTE = ((255, 255, 255), (255, 255, 0), (0, 0, 255))
CONTACT = 3  # in training targets only: border within a band's width of another coin
IGNORE = 255  # in training targets only: left out of loss and metrics

BAND_SHARE = 0.04
MIN_BAND_PX = 2.0
LARGE_COIN_PX = 12_000


def band_width(patch: Patch) -> float:
    return max(MIN_BAND_PX, BAND_SHARE * max(patch.mask.shape))


def paint_classes(coins: Iterable[Patch], shape: Shape) -> Array:
    """(H, W) uint8 classes of the coins' visible pixels. The frame's edge is no coin's edge."""
    classes = np.zeros(shape, np.uint8)
    for coin in coins:
        if coin.mask.size:
            values = BORDER - _core(coin, shape).view(np.uint8)
            cv2.copyTo(values, coin.mask.view(np.uint8), classes[coin.window])
    return classes


def _core(coin: Patch, shape: Shape) -> Array:
    """The coin's pixels that lie more than a band's width from any pixel outside it."""
    rows, columns = coin.window
    inner = rows.start > 0, rows.stop < shape[0], columns.start > 0, columns.stop < shape[1]
    top, bottom, left, right = map(int, inner)
    padded = cv2.copyMakeBorder(
        coin.mask.view(np.uint8), top, bottom, left, right, cv2.BORDER_CONSTANT, value=0
    )
    erode = _erode if coin.mask.size < LARGE_COIN_PX else _erode_by_rows
    height, width = coin.mask.shape
    return erode(padded, band_width(coin))[top : top + height, left : left + width]


def _erode(mask: Array, band: float) -> Array:
    return cv2.distanceTransform(mask, cv2.DIST_L2, 5) > band


def _erode_by_rows(mask: Array, band: float) -> Array:
    """The same from each row's two ends, which is far quicker for a large coin."""
    (height, width), reach = mask.shape, int(band)
    filled = mask.view(bool)
    starts, ends = filled.argmax(axis=1), width - cv2.flip(mask, 1).view(bool).argmax(axis=1)
    lengths = cv2.reduce(mask, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
    # How far each row is outside the coin, from the left and from the right.
    margins = np.full((2, height + 2 * reach), -reach, np.int32)
    own = np.array([starts, width - ends])
    margins[:, reach:-reach] = np.where(lengths > 0, np.where(own > 0, own, -reach), width)
    across = np.sqrt(band**2 - np.arange(-reach, reach + 1) ** 2).astype(np.int32)
    left, right = (sliding_window_view(margins, height, axis=1) + across[:, None]).max(axis=1)
    left, right = left.clip(0, width), right.clip(0, width)
    runs = np.column_stack([left, (width - left - right).clip(0), np.minimum(right, width - left)])
    core = np.tile([False, True, False], height).repeat(runs.ravel()).reshape(mask.shape)

    broken = np.flatnonzero((lengths > 0) & (lengths < ends - starts))
    if not len(broken):
        return core
    for group in np.split(broken, np.flatnonzero(np.diff(broken) > reach) + 1):
        rows, columns = slice(group[0], group[-1] + 1), np.arange(width)
        gaps = ~filled[rows] & (columns > starts[rows, None]) & (columns < ends[rows, None])
        x, y, wide, tall = cv2.boundingRect(gaps.view(np.uint8))
        y += group[0]
        near = widen(np.s_[y : y + tall, x : x + wide], reach, (height, width))
        core[near] &= _erode(mask[near], band)
    return core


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
