"""The three classes, and the one way in which coins become them."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise, starmap

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Patch, Shape, Window, widen
from segmentation.geometry.runs import Runs

BACKGROUND, COIN, BORDER = 0, 1, 2
CLASS_NAMES = ("background", "coin", "border")
PALETTE = ((255, 255, 255), (255, 255, 0), (0, 0, 255))
CONTACT = 3  # in training targets only: border within a band's width of another coin
IGNORE = 255  # in training targets only: left out of loss and metrics

BAND_SHARE = 0.04
MIN_BAND_PX = 2.0


def band_width(length: float) -> float:
    return max(MIN_BAND_PX, BAND_SHARE * length)


def paint_classes(groups: Iterable[Runs], shape: Shape) -> Array:
    """(H, W) uint8 classes of the coins' visible pixels. The frame's edge is no coin's edge."""
    classes = np.zeros(shape, np.uint8)
    for runs in groups:
        coins, gaps, rows = starmap(Patch, runs.masks()), _gaps(runs), _rows(runs, shape)
        for coin, its_gaps, lengths in zip(coins, gaps, rows, strict=True):
            if not coin.mask.size:
                continue
            mask, band = coin.mask.view(np.uint8), band_width(max(coin.mask.shape))
            of_rows = np.frombuffer(bytes([BORDER, COIN, BORDER]) * len(mask), np.uint8)
            values = of_rows.repeat(lengths.ravel()).reshape(mask.shape)
            for near in (widen(gap, int(band), mask.shape) for gap in its_gaps):
                values[near][cv2.distanceTransform(mask[near], cv2.DIST_L2, 5) <= band] = BORDER
            cv2.copyTo(values, mask, classes[coin.window])
    return classes


def _rows(runs: Runs, shape: Shape) -> list[Array]:
    """For each coin, (h, 3): each row's border, inside and border, by the ends of those near it."""
    widths, heights = runs.boxes[2:] - runs.boxes[:2]
    discs = [_half_disc(length) for length in np.maximum(widths, heights).tolist()]
    margins = _margins(runs, np.array([len(disc) // 2 for disc in discs], np.int64), shape)
    spans = list(pairwise([0, *heights.cumsum().tolist()]))
    borders, first, strides = np.empty((2, heights.sum()), np.int32), 0, (margins.strides[0], 4, 4)
    for disc, (start, end) in zip(discs, spans, strict=True):
        # As `sliding_window_view` gives it, whose checks take as long as the work.
        nearby = np.ndarray((2, len(disc), end - start), np.int32, margins, 4 * first, strides)
        np.maximum.reduce(nearby + disc, 1, out=borders[:, start:end], initial=0)
        first += end - start + len(disc) - 1
    width = widths.repeat(heights)
    before = np.minimum(borders[0], width)
    after = np.minimum(borders[1], width - before)
    lengths = np.column_stack([before, width - before - after, after])
    return [lengths[start:end] for start, end in spans]


def _margins(runs: Runs, reach: Array, shape: Shape) -> Array:
    """(2, rows): how far each row is outside its coin, from the left and from the right.

    Each coin has `reach` more rows above and below it. Past the frame, nothing is outside.
    """
    (left, top, right, bottom), owner = runs.boxes, runs.owner
    above, below = (np.where(inner, right - left, -reach) for inner in (top, bottom < shape[0]))
    counts = np.column_stack([reach, bottom - top, reach]).ravel()
    margins = np.tile(np.column_stack([above, right - left, below]).repeat(counts), (2, 1))
    places, past = (counts.cumsum()[::3] - top)[owner] + runs.row, -reach[owner]
    before = np.where(runs.start > 0, runs.start - left[owner], past)
    after = np.where(runs.stop < shape[1], right[owner] - runs.stop, past)
    np.minimum.at(margins[0], places, before)
    np.minimum.at(margins[1], places, after)
    return margins.astype(np.int32)


@lru_cache(1024)
def _half_disc(length: int) -> Array:
    """(rows, 1): how far the band of a coin this long reaches along each row near a pixel."""
    band = band_width(length)
    rows = np.arange(-int(band), int(band) + 1)[:, None]
    return np.asarray(np.sqrt(band**2 - rows**2), np.int32)


def _gaps(runs: Runs) -> list[list[Window]]:
    """By coin and within its box, the holes and bays, which the ends of the rows do not show."""
    before = np.flatnonzero((runs.row[1:] == runs.row[:-1]) & (runs.owner[1:] == runs.owner[:-1]))
    owner, row = runs.owner[before], runs.row[before]
    apart = 1 + BAND_SHARE * (runs.boxes[2:] - runs.boxes[:2]).max(axis=0)[owner]
    firsts = np.flatnonzero((np.diff(owner, prepend=-1) > 0) | (np.diff(row, prepend=0) > apart))
    left, top = runs.boxes[:2, owner[firsts]]
    boxes = [
        owner[firsts],
        row[firsts] - top,
        np.maximum.reduceat(row, firsts) + 1 - top,
        np.minimum.reduceat(runs.stop[before], firsts) - left,
        np.maximum.reduceat(runs.start[before + 1], firsts) - left,
    ]
    found = [list[Window]() for _ in range(runs.count)]
    for coin, y0, y1, x0, x1 in np.transpose(boxes).tolist():
        found[coin].append((slice(y0, y1), slice(x0, x1)))
    return found


def mark_contacts(classes: Array, labels: Array, coins: dict[int, Patch]) -> None:
    """Turn the border pixels that lie within a band's width of another coin into CONTACT."""
    for number, coin in coins.items():
        band = band_width(max(coin.mask.shape))
        window = widen(coin.window, math.ceil(band), labels.shape)
        own = labels[window] == number
        others = (labels[window] > 0) & ~own
        if others.any():
            gap = cv2.distanceTransform((~others).view(np.uint8), cv2.DIST_L2, 5)
            classes[window][own & (gap <= band) & (classes[window] == BORDER)] = CONTACT
