"""What the find stage passes around: views to look at, and what may be a coin in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from segmentation.geometry.patches import Array

IDEAL_PX = 66  # the width at which the network sees a coin best


@dataclass(frozen=True)
class View:
    box: tuple[float, float, float, float]  # left, top, right and bottom in the picture
    scale: float  # its pixels for each of the picture's


@dataclass(frozen=True, eq=False)
class Candidate:
    """Lengths and places are in the picture's pixels."""

    view: View
    pieces: list[Array]  # (n, 2) rough rings, largest first
    holes: list[Array]
    box: tuple[float, float, float, float]
    size: float  # its length, as its pixels voted
    certainty: float  # its pixels' mean log-odds of being a coin's
    scatter: float  # how far their votes miss its middle, as a share of its length
    fill: float  # its area, as a share of a disc of its length
    lumpiness: float  # 0 for an ellipse
    crowded: bool  # it touches another
    cut_off: bool  # by the picture's frame

    @property
    def seen_px(self) -> float:
        return self.size * self.view.scale


def column(candidates: Sequence[Candidate], name: str) -> Array:
    return np.array([getattr(candidate, name) for candidate in candidates], np.float64)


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
    rims = [candidate.pieces[0] for candidate in candidates]
    owners = np.arange(len(rims)).repeat([len(rim) for rim in rims])
    shapes = np.asarray(shapely.polygons(shapely.linearrings(np.concatenate(rims), indices=owners)))
    pairs = shapely.STRtree(shapes).query(shapes)
    one, other = pairs[:, views[pairs[0]] < views[pairs[1]]]
    paired = np.union1d(one, other)
    shapes[paired] = shapely.make_valid(shapes[paired], method="structure", keep_collapsed=False)
    shared = np.tile(shapely.area(shapely.intersection(shapes[one], shapes[other])), 2)
    one, other, areas = np.r_[one, other], np.r_[other, one], shapely.area(shapes) + 1e-6
    return Overlaps(one, other, shared / areas[one], shared / areas[other])
