"""From rough outlines to true ones. It needs the picture, and nothing of how they were found."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely

from segmentation.edges.holes import guesses, is_hole, one_to_a_hole
from segmentation.edges.overlaps import Traced, fit_together
from segmentation.edges.rims import UNSURE, Rim, follow
from segmentation.edges.strips import COARSE, FINE, FINEST, PLACES
from segmentation.edges.tracing import EdgeNetwork
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import polygon_of
from segmentation.geometry.rings import as_complex, as_corners, resample, smooth
from segmentation.imaging.pyramid import Pyramid
from segmentation.result import Region

# Each finer pass, and the diameters from which it finds more: for a round coin, and for any other.
FINER = ((FINE, 500, 60), (FINEST, np.inf, 200))
SETTLED = 0.01  # of the diameter: if the fine pass moves no further, the finest would find nothing
LOST = 0.25  # with a rim less sure than this, the rough outline is the better guess
DOUBTFUL = 0.8  # about one real rim in a hundred is less sure
MOST_GROWTH = 2.2  # in area, or the rim has run off to something else


def outline(
    network: EdgeNetwork, pyramid: Pyramid, rough: Sequence[Region], kept: Sequence[Region] = ()
) -> list[Region]:
    """A true outline for each rough one. Where one lies under a `kept` one, it ends there."""
    if not rough:
        return []
    rims = one_to_a_hole(follow(network, pyramid, _rims_of(rough), COARSE).values())
    for step, round_px, other_px in FINER:
        wanted = [
            rim
            for rim in rims
            if rim.sure > LOST
            and rim.size > (round_px if rim.ellipse else other_px)
            and (step is FINE or rim.shift > SETTLED)
        ]
        finer = follow(network, pyramid, wanted, step)
        rims = [finer.get(rim, rim) for rim in rims]
    by_coin: list[list[Rim]] = [[] for _ in rough]
    for rim in rims:
        own = by_coin[rim.coin]
        if not own or (is_hole(pyramid, rim, own[0]) if rim.is_hole else rim.sure > UNSURE):
            own.append(rim)
    others = [polygon_of(region.pieces, region.holes) for region in kept]
    shapes = fit_together([_assemble(own) for own in by_coin], others, pyramid.extent)
    regions = []
    for region, (pieces, holes), (rim, *_) in zip(rough, shapes, by_coin, strict=True):
        if not pieces or rim.sure < LOST or _has_strayed(region.pieces[0], as_corners(rim.points)):
            regions.append(
                replace(region, pieces=_smoothed(region, pyramid.extent), holes=[], doubtful=True)
            )
        else:
            doubtful = region.doubtful or rim.sure < DOUBTFUL
            regions.append(replace(region, pieces=pieces, holes=holes, doubtful=doubtful))
    return regions


def likeliest(
    network: EdgeNetwork, pyramid: Pyramid, rings: Sequence[Array], inside: shapely.Point
) -> Array:
    """The clearest edge round a point that any of these rings leads to, or else the first ring."""
    rims = follow(network, pyramid, _rims_of([Region([ring], [], 1) for ring in rings]), COARSE)
    for rim in sorted(rims.values(), key=lambda rim: -rim.sure):
        if rim.sure > UNSURE and polygon_of([as_corners(rim.points)]).covers(inside):
            return as_corners(rim.points)
    return rings[0]


def _smoothed(region: Region, extent: Array) -> list[Array]:
    rings = smooth(resample([as_complex(piece) for piece in region.pieces], PLACES), COARSE.waves)
    return list(as_corners(rings).clip(0, extent))


def _has_strayed(rough: Array, traced: Array) -> bool:
    before, after = (cv2.contourArea(ring.astype(np.float32)) for ring in (rough, traced))
    return not before / MOST_GROWTH < after < before * MOST_GROWTH


def _rims_of(regions: Sequence[Region]) -> list[Rim]:
    rims = []
    for coin, region in enumerate(regions):
        size = float(max(cv2.boundingRect(region.pieces[0].astype(np.float32))[2:]))
        rims += [Rim.rough(coin, size, ring) for ring in region.pieces]
        for hole in region.holes:
            rims += [Rim.rough(coin, size, guess, is_hole=True) for guess in guesses(hole)]
    return rims


def _assemble(rims: list[Rim]) -> Traced:
    pieces = [as_corners(_final_points(rim)) for rim in rims if not rim.is_hole]
    holes = [as_corners(rim.points) for rim in rims if rim.is_hole]
    hidden = np.concatenate([rim.points[rim.own < 0.5] for rim in rims])
    return Traced(pieces, holes, rims[0].size, hidden, rims[0].ellipse)


def _final_points(rim: Rim) -> Array:
    """A round coin is its ellipse, but for what something on top hides."""
    if not (ellipse := rim.ellipse):
        return rim.points
    count = PLACES * (1 + round(rim.size**0.5 / 15))
    if rim.own.min() > 0.5:
        return np.asarray(ellipse.points(count)[0])
    along, places = np.arange(count) / count, np.arange(len(rim.points)) / len(rim.points)
    points, own = (np.interp(along, places, values, period=1) for values in (rim.points, rim.own))
    nearest, centre = ellipse.nearest(points[None])[0], ellipse.centre[0]
    is_hidden = (own < 0.5) & (abs(points - centre) < abs(nearest - centre))
    return np.asarray(np.where(is_hidden, points, nearest))
