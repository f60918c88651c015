"""Outlines made to fit together: inside the frame, and with one boundary where two coins meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.edges.strips import PLACES
from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import framed, polygon_of, rings_of
from segmentation.geometry.rings import as_corners

SEAM = 0.035  # of the diameter: how far apart two tracings of one boundary may lie
CRUMB = 0.002  # of a coin's area
COVERED_PLACES = 1.5  # with fewer under its neighbour, a coin only touches it


@dataclass(frozen=True)
class Traced:
    pieces: list[Array]
    holes: list[Array]
    size: float
    hidden: Array  # (k,) complex: where its edge is that of something on top
    ellipse: Ellipses | None  # what a round coin would show if it lay alone

    @cached_property
    def shown(self) -> BaseGeometry:
        return polygon_of(self.pieces, self.holes)


def fit_together(
    coins: Sequence[Traced], kept: Sequence[BaseGeometry], extent: Array
) -> list[tuple[list[Array], list[Array]]]:
    """Each coin's pieces and holes. A lower coin takes the upper one's edge; `kept` ones stay."""
    rims = [coin.pieces[0] for coin in coins]
    owners = np.arange(len(rims)).repeat([len(rim) for rim in rims])
    outer = np.asarray(shapely.polygons(shapely.linearrings(np.concatenate(rims), indices=owners)))
    shapes = np.concatenate([outer, np.array(kept, object)])
    seams = np.array([SEAM * coin.size * bool(len(coin.hidden)) for coin in coins])
    near = shapely.STRtree(shapes).query(outer, "dwithin", seams)
    under = {(a, b): _places_under(coins[a], shapes[b]) for a, b in near.T.tolist() if a != b}

    bounds = shapely.bounds(outer)
    is_cut = np.maximum(-bounds[:, :2], bounds[:, 2:] - extent).max(axis=1) > 0
    # A whole ellipse needs no mending, and most coins are one.
    fitted = {
        n: coin.shown
        for n, coin in enumerate(coins)
        if is_cut[n] or not coin.ellipse or len(coin.hidden) or len(coin.pieces + coin.holes) > 1
    }

    def now(n: int) -> BaseGeometry:
        return fitted[n] if n in fitted else shapes[n]

    def is_lower(one: int, other: int) -> bool:
        if other < len(coins):
            return (under[one, other], other) > (under.get((other, one), 0), one)
        holds_it = (now(one) & now(other)).area > 0.7 * now(other).area
        return holds_it or under[one, other] >= COVERED_PLACES

    lower = [pair for pair in under if is_lower(*pair)]
    for one, other in lower:
        if under[one, other] >= COVERED_PLACES:
            fitted[one] = _reaching_under(coins[one], now(one), now(other))
    for one, other in lower:
        # Two tracings that coincide are for a person to tell apart, and neither may vanish.
        if (rest := now(one) - now(other)).area > 0.05 * outer[one].area:
            fitted[one] = rest
    return [
        rings_of(framed(fitted[n], extent), CRUMB) if n in fitted else (coin.pieces, coin.holes)
        for n, coin in enumerate(coins)
    ]


def _places_under(coin: Traced, other: BaseGeometry) -> float:
    if not len(coin.hidden):
        return 0
    places = shapely.points(coin.hidden.real, coin.hidden.imag)
    return float(shapely.dwithin(other, places, SEAM * coin.size).sum())


def _reaching_under(coin: Traced, shown: BaseGeometry, upper: BaseGeometry) -> BaseGeometry:
    """With any gap between it and the upper coin filled."""
    seam = SEAM * coin.size
    ellipse = coin.ellipse and shapely.Polygon(as_corners(coin.ellipse.points(2 * PLACES)[0]))
    gap = shown.buffer(seam, quad_segs=1) & upper.buffer(seam, quad_segs=1)
    return shown | (gap & (ellipse or shown.convex_hull))
