"""Outlines made to fit together: inside the frame, and with one boundary where two coins meet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import framed

SEAM = 0.035  # of the diameter: how far apart two tracings of one boundary may lie
COVERED_PLACES = 1.5  # with fewer under its neighbour, a coin only touches it


@dataclass(frozen=True)
class Traced:
    shown: BaseGeometry
    size: float
    hidden: Array  # (k,) complex: where its edge is that of something on top
    whole: BaseGeometry | None = None  # what a round coin would show if it lay alone


def fit_together(
    coins: Sequence[Traced], kept: Sequence[BaseGeometry], extent: Array
) -> list[BaseGeometry]:
    """The lower of two coins takes the upper one's edge. `kept` outlines do not change."""
    shapes = np.array([*(coin.shown for coin in coins), *kept], object)
    seams = np.array([SEAM * coin.size * bool(len(coin.hidden)) for coin in coins])
    near = shapely.STRtree(shapes).query(shapes[: len(coins)], "dwithin", seams)
    under = {
        (one, other): _places_under(coins[one], shapes[other])
        for one, other in near.T.tolist()
        if one != other
    }
    fitted = list(shapes[: len(coins)])
    cuts = []
    for (one, other), places in under.items():
        is_kept = other >= len(coins)
        if (places, other) > (under.get((other, one), COVERED_PLACES * is_kept), one):
            cuts.append((one, other))
            if places >= COVERED_PLACES:
                fitted[one] = _reaching_under(coins[one], fitted[one], shapes[other])
    for one, other in cuts:
        rest = fitted[one].difference(fitted[other] if other < len(coins) else shapes[other])
        # Two tracings that coincide are for a person to tell apart, and neither may vanish.
        fitted[one] = rest if rest.area > 0.2 * coins[one].shown.area else fitted[one]
    return [framed(shape, extent) for shape in fitted]


def _places_under(coin: Traced, other: BaseGeometry) -> float:
    if not len(coin.hidden):
        return 0
    places = shapely.points(coin.hidden.real, coin.hidden.imag)
    return float(shapely.dwithin(other, places, SEAM * coin.size).sum())


def _reaching_under(coin: Traced, shown: BaseGeometry, upper: BaseGeometry) -> BaseGeometry:
    """With any gap between it and the upper coin filled."""
    seam = SEAM * coin.size
    whole = coin.whole or shown.convex_hull
    gap = shown.buffer(seam, quad_segs=1) & upper.buffer(seam, quad_segs=1)
    return shown | (gap & whole)
