"""Rings moved to the edge by one kind of pass, again and again while the edge lies further off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from segmentation.edges.roundness import fit_ellipses
from segmentation.edges.strips import COARSE, Pass
from segmentation.edges.tracing import EdgeNetwork, trace
from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import polygon_of, rings_of
from segmentation.geometry.rings import as_complex, as_corners, directed
from segmentation.imaging.pyramid import Pyramid

MOST_TRIES = 4
FAR = 0.75  # of a strip's reach
UNSURE = 0.55


@dataclass(frozen=True, eq=False)
class Rim:
    """One ring of a coin: round a piece of it, or round a hole."""

    coin: int
    size: float  # the coin's diameter
    is_hole: bool
    points: Array  # complex, with the metal on their right
    own: Array  # for each point, the probability that nothing lies on top of the coin there
    is_traced: bool = False
    sure: float = 0  # the mean probability that the edge is at its points
    shift: float = 0  # the furthest that the last pass moved it, as a share of the diameter
    ellipse: Ellipses | None = None  # if the coin is round

    @classmethod
    def rough(cls, coin: int, size: float, corners: Array, *, is_hole: bool = False) -> "Rim":
        points = directed(as_complex(corners), clockwise=not is_hole)
        return cls(coin, size, is_hole, points, np.ones(len(points)))


def follow(
    network: EdgeNetwork, pyramid: Pyramid, rims: Sequence[Rim], step: Pass, tries: int = MOST_TRIES
) -> dict[Rim, Rim]:
    """Each rim, and where it has moved to. The coarse pass decides which are round."""
    if not rims:
        return {}
    sizes = np.array([[rim.size] for rim in rims])
    traces = trace(network, pyramid, [_untangled(rim) for rim in rims], sizes, step)
    is_round = np.array([not rim.is_hole if step is COARSE else bool(rim.ellipse) for rim in rims])
    fits = fit_ellipses(traces, sizes) if is_round.any() else None
    if fits and step is COARSE:
        is_round &= fits.are_round(network.roundness)
    furthest = (np.abs(traces.moved) * (traces.sure > UNSURE) * traces.in_frame).max(axis=1)
    # At a strip's very side, the network says only that the edge is somewhere beyond.
    placed = traces.sure * (np.abs(traces.moved) < 0.95)
    sure = np.average(placed, axis=1, weights=traces.in_frame + 1e-6).tolist()
    moved_out = traces.moved.mean(axis=1).tolist()
    moved, again = {}, []
    for n, rim in enumerate(rims):
        is_metal = rim.is_hole and moved_out[n] > FAR  # glare or a dark patch, and no hole
        moved[rim] = replace(
            rim,
            points=traces.points[n],
            own=traces.own[n],
            is_traced=True,
            sure=0 if is_metal else sure[n],
            shift=furthest[n] * step.reach,
            ellipse=fits.ellipses[n : n + 1] if fits and is_round[n] else None,
        )
        if furthest[n] > FAR and tries > 1 and not is_metal:
            again.append(moved[rim])
    further = follow(network, pyramid, again, step, tries - 1)
    return {rim: further.get(once, once) for rim, once in moved.items()}


def _untangled(rim: Rim) -> Array:
    """Points that move into a corner or a crack cross each other, and leave little loops."""
    corners = as_corners(rim.points)
    if not rim.is_traced or shapely.linearrings(corners).is_simple:  # type: ignore[union-attr]
        return rim.points
    pieces, _ = rings_of(polygon_of([corners]))
    return directed(as_complex(pieces[0]), clockwise=not rim.is_hole) if pieces else rim.points
