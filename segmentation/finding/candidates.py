"""What the find stage passes around: views to look at, and what may be a coin in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import cv2
import numpy as np
import shapely

from segmentation.geometry.patches import Array, trace

IDEAL_PX = 66  # the width at which the network sees a coin best
TINY_PX = 16  # a view can overlook whole heaps of narrower ones
SMALLEST_PIECE, SMALLEST_HOLE = 0.06, 0.003  # of the largest piece's area
GRID = 16  # samples across a mask, where two are compared


@dataclass(frozen=True)
class View:
    box: tuple[float, float, float, float]  # left, top, right and bottom in the picture
    scale: float  # its pixels for each of the picture's
    stretch: tuple[float, float] = (1, 1)  # on top of that, to make tilted coins round again


@dataclass(frozen=True, eq=False)
class Candidate:
    """Lengths and places are in the picture's pixels."""

    view: View
    box: tuple[float, float, float, float]
    mask: Array  # what the view shows of it, which spans the box
    is_plain: Array  # the part of that with no sign of a border
    area: float
    fill: float  # its area in the view, as a share of a disc of its length
    size: float  # its length, as its pixels voted
    certainty: float  # its pixels' mean log-odds of being a coin's
    scatter: float  # how far their votes miss its middle, as a share of its length
    lumpiness: float  # 0 for an ellipse
    crowded: bool  # it touches another
    cut_off: bool  # by the picture's frame
    # How far the check's log-odds fall short of a clear pass:
    no_coin: float = 0  # that there is a coin here at all
    muddled: float = 0  # that this is one coin, and all that shows of it

    @property
    def seen_px(self) -> float:
        return self.size * self.view.scale

    def rings(self) -> tuple[list[Array], list[Array]]:
        """The rough outline: its pieces, largest first, and its holes."""
        (left, top, right, bottom), (height, width) = self.box, self.mask.shape
        step = np.array([(right - left) / width, (bottom - top) / height])
        pieces, holes = trace(self.mask, SMALLEST_PIECE, SMALLEST_HOLE)
        if (middle := self._middle_hole()) is not None:
            holes = [h for h in holes if cv2.pointPolygonTest(middle, h.mean(axis=0), False) < 0]
            holes.append(middle)
        return [r * step + (left, top) for r in pieces], [r * step + (left, top) for r in holes]

    def _middle_hole(self) -> Array | None:
        """The network often sees the border round a hole, and not the ground behind it."""
        top, left = (side // 5 for side in self.mask.shape)
        middle = ~self.is_plain[top : len(self.mask) - top, left : self.mask.shape[1] - left]
        if np.count_nonzero(middle) < max(4, SMALLEST_HOLE * self.mask.size):
            return None
        if middle[[0, -1]].any() or middle[:, [0, -1]].any():
            return None  # something lies on it
        hull = cv2.convexHull(np.argwhere(middle)[:, ::-1].astype(np.float32))[:, 0]
        return np.asarray(hull + (left + 0.5, top + 0.5), np.float32) if len(hull) > 2 else None


def column(candidates: Sequence[Candidate], name: str) -> Array:
    return np.array([*map(attrgetter(name), candidates)], np.float64)


@dataclass(frozen=True)
class Overlaps:
    """The pairs of candidates from different views that share ground, each in both orders."""

    one: Array
    other: Array
    of_one: Array  # the shared area, as a share of each's own
    of_other: Array


def find_overlaps(candidates: Sequence[Candidate]) -> Overlaps:
    numbers: dict[View, int] = {}
    views = np.array([numbers.setdefault(c.view, len(numbers)) for c in candidates])
    if len(numbers) < 2:
        return Overlaps(*np.zeros((4, 0), np.intp))
    boxes = column(candidates, "box")
    frames = np.asarray(shapely.box(*boxes.T))
    pairs = shapely.STRtree(frames).query(frames)
    one, other = pairs[:, views[pairs[0]] < views[pairs[1]]]
    low = np.maximum(boxes[one, :2], boxes[other, :2])
    sides = np.minimum(boxes[one, 2:], boxes[other, 2:]) - low
    samples = low[..., None] + sides[..., None] * (np.arange(GRID) + 0.5) / GRID
    masks = np.array(
        [
            cv2.resize(c.mask.view(np.uint8), (GRID, GRID), interpolation=cv2.INTER_NEAREST_EXACT)
            for c in candidates
        ]
    )

    def holds(each: Array) -> Array:
        corner, size = boxes[each, :2, None], (boxes[each, 2:] - boxes[each, :2])[..., None]
        x, y = ((samples - corner) / size * GRID).clip(0, GRID - 1).astype(np.intp).swapaxes(0, 1)
        return np.asarray(masks.take(((each[:, None] * GRID + y) * GRID)[..., None] + x[:, None]))

    shared = np.tile((holds(one) & holds(other)).mean(axis=(1, 2)) * sides.prod(axis=1), 2)
    one, other = np.concatenate([one, other]), np.concatenate([other, one])
    areas = column(candidates, "area")
    return Overlaps(one, other, shared / areas[one], shared / areas[other])
