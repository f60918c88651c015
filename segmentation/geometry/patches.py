"""A coin's pixels, kept in its own box so that memory follows the coins and not the frame.

Coordinates are continuous, as in COCO: the first pixel spans (0, 0) to (1, 1).
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, int]  # height, width
Window = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Patch:
    left: int
    top: int
    mask: Array  # (h, w) bool

    @property
    def window(self) -> Window:
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @classmethod
    def from_rings(cls, rings: Sequence[Array], shape: Shape) -> Self:
        """The pixels whose centres lie inside an odd number of the (n, 2) rings.

        OpenCV's `fillPoly` also takes the pixels that an edge touches, which fattens every coin.
        """
        x, y = np.concatenate([p for ring in rings for p in (ring, ring[:1])]).T.copy() - 0.5
        left, right = (min(max(math.ceil(at), 0), shape[1]) for at in (x.min(), x.max()))
        levels = np.ceil(y).clip(0, shape[0]).astype(int)
        top, bottom = int(levels.min()), int(levels.max())
        spans = np.abs(levels[1:] - levels[:-1])
        for end in itertools.accumulate(len(ring) + 1 for ring in rings[:-1]):
            spans[end - 1] = 0  # no edge leads from one ring to the next
        edge = np.arange(len(spans)).repeat(spans)
        firsts = np.minimum(levels[1:], levels[:-1]) - spans.cumsum() + spans
        rows = np.arange(len(edge)) + firsts[edge]
        x0, y0, x1, y1 = x[edge], y[edge], x[1:][edge], y[1:][edge]
        columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(left, right).astype(int)
        height, width = bottom - top, right - left
        crossings = np.concatenate([[0, height * width], (rows - top) * width + columns - left])
        crossings.sort()
        inside = np.zeros(len(crossings) - 1, bool)
        inside[1::2] = True
        return cls(left, top, inside.repeat(crossings[1:] - crossings[:-1]).reshape(height, width))

    def rings(self) -> list[Array]:
        """The outer edge of each piece as (n, 2) points, largest first."""
        return [ring + (self.left, self.top) for ring in trace(self.mask)[0]]


def trace(
    mask: Array, least_piece: float = 0, least_hole: float = 0
) -> tuple[list[Array], list[Array]]:
    """The outer edges (largest first) and the holes of a mask, along the pixels' boundaries.

    Those under the given shares of the largest piece's area are left out.
    """
    # Contours run through pixel centres; at twice the size they are a quarter pixel inside.
    doubled = cv2.resize(mask.astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    largest = max(areas, default=0)
    outer: list[Array] = []
    holes: list[Array] = []
    for index in sorted(range(len(contours)), key=lambda i: -areas[i]):
        rings, least = (outer, least_piece) if tree[0, index, 3] < 0 else (holes, least_hole)
        if areas[index] >= least * largest:
            rings.append(np.ceil(contours[index][:, 0] / 2))
    return outer, holes


def split_labels(labels: Array) -> dict[int, Patch]:
    """One patch for each positive value of an (H, W) integer label image."""
    width = labels.shape[1]
    flat = labels.ravel()
    changes = np.ones(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes[1:])
    changes[::width] = True
    starts = np.flatnonzero(changes)
    ends = np.append(starts[1:], flat.size) - 1
    kept = flat[starts] > 0
    order = np.argsort(flat[starts[kept]], kind="stable")
    starts, ends = starts[kept][order], ends[kept][order]
    values, first = np.unique(flat[starts], return_index=True)
    boxes = zip(
        values.tolist(),
        np.minimum.reduceat(starts % width, first).tolist(),
        (starts[first] // width).tolist(),
        (np.maximum.reduceat(ends % width, first) + 1).tolist(),
        (np.maximum.reduceat(ends // width, first) + 1).tolist(),
        strict=True,
    )
    return {
        value: Patch(left, top, labels[top:bottom, left:right] == value)
        for value, left, top, right, bottom in boxes
    }


def join_labels(
    patches: Iterable[Patch], shape: Shape, numbers: Iterable[int] | None = None
) -> Array:
    """(H, W) uint16, by `numbers` or from 1; where patches overlap, the later one is on top."""
    labels = np.zeros(shape, np.uint16)
    for number, patch in zip(numbers or itertools.count(1), patches, strict=False):
        np.copyto(labels[patch.window], number, where=patch.mask)
    return labels


def widen(window: Window, margin: int, shape: Shape) -> Window:
    rows, columns = window
    return (
        slice(max(0, rows.start - margin), min(shape[0], rows.stop + margin)),
        slice(max(0, columns.start - margin), min(shape[1], columns.stop + margin)),
    )
