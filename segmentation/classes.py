"""The three classes, and the one way in which coins become them."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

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
    top, left = int(rows.start > 0), int(columns.start > 0)
    bottom, right = int(rows.stop < shape[0]), int(columns.stop < shape[1])
    if top and left and bottom and right and (core := _core_by_rows(coin)) is not None:
        return core
    padded = cv2.copyMakeBorder(
        coin.mask.view(np.uint8), top, bottom, left, right, cv2.BORDER_CONSTANT, value=0
    )
    depth = cv2.distanceTransform(padded, cv2.DIST_L2, 5)
    height, width = coin.mask.shape
    return depth[top : top + height, left : left + width] > band_width(coin)


def _core_by_rows(coin: Patch) -> Array | None:
    """The same from each row's two ends: far quicker for a large coin whose rows are unbroken."""
    height, width = coin.mask.shape
    if coin.mask.size < LARGE_COIN_PX:
        return None
    starts = coin.mask.argmax(axis=1)
    lengths = cv2.reduce(coin.mask.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0]
    if np.count_nonzero(coin.mask[:, 1:] > coin.mask[:, :-1]) != np.count_nonzero(starts):
        return None
    band = band_width(coin)
    reach = int(band)
    across = np.sqrt(band**2 - np.arange(-reach, reach + 1) ** 2).astype(int)
    ends = np.full((2, height + 2 * reach), [[width], [0]])
    ends[0, reach:-reach], ends[1, reach:-reach] = starts, -(starts + lengths)
    near = np.arange(2 * reach + 1)[:, None] + np.arange(height)
    first, last = (ends[:, near] + across[:, None]).max(axis=1)
    columns = np.arange(width, dtype=np.int16)
    return np.asarray(
        (columns >= first.astype(np.int16)[:, None]) & (columns < -last.astype(np.int16)[:, None])
    )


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
