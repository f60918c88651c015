"""A coin's pixels, kept in its own box so that memory follows the coins and not the frame.

Coordinates are continuous, as in COCO: the first pixel spans (0, 0) to (1, 1).
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from segmentation.geometry.runs import Array as Array
from segmentation.geometry.runs import Runs
from segmentation.geometry.runs import Shape as Shape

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
        return cls(*next(Runs.of_rings([rings], shape).masks()))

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
    numbers, runs = Runs.of_labels(labels)
    return {
        number: Patch(left, top, labels[top:bottom, left:right] == number)
        for number, (left, top, right, bottom) in zip(numbers, runs.boxes.T.tolist(), strict=True)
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
