"""Which of the rings within a coin are holes, and not glare or the loop of a numeral."""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain

import cv2
import numpy as np

from segmentation.edges.rims import Rim
from segmentation.edges.strips import COARSE
from segmentation.edges.tracing import ENLARGEMENT
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import polygon_of
from segmentation.geometry.rings import as_corners
from segmentation.imaging.pyramid import Pyramid

ZOOMS = (1, 0.6, 1.9)  # times a rough hole's size, which is often far off
SURE = CONVEX = 0.9
LARGEST = 0.3  # of the coin's area: more than a cash coin's hole, and less than a bimetallic centre
UNLIKE_METAL = 0.35  # of how far the ground round the coin is from the metal's colour


def guesses(hole: Array) -> list[Array]:
    middle = hole.mean(axis=0)
    return [middle + (hole - middle) * zoom for zoom in ZOOMS]


def one_to_a_hole(rims: Collection[Rim]) -> list[Rim]:
    """The outer rims, and of the guesses that led to the same hole the surest."""
    holes: dict[int, list[Rim]] = defaultdict(list)
    for hole in sorted((rim for rim in rims if rim.is_hole), key=lambda rim: -rim.sure):
        shape = polygon_of([as_corners(hole.points)])
        if shape.convex_hull.area > LARGEST * np.pi / 4 * hole.size**2:
            continue  # the guess has run off to a rim
        if all(shape.disjoint(polygon_of([as_corners(h.points)])) for h in holes[hole.coin]):
            holes[hole.coin].append(hole)
    return [*(rim for rim in rims if not rim.is_hole), *chain(*holes.values())]


def is_hole(pyramid: Pyramid, hole: Rim, outer: Rim) -> bool:
    corners = as_corners(hole.points).astype(np.float32)
    hull = cv2.contourArea(cv2.convexHull(corners))
    if hole.sure < SURE or cv2.contourArea(corners) <= CONVEX * hull:
        return False
    within, metal, ground = (
        _colour_along(pyramid, rim, zoom) for rim, zoom in ((hole, 0.6), (hole, 1.4), (outer, 1.15))
    )
    return bool(np.linalg.norm(within - metal) > UNLIKE_METAL * np.linalg.norm(ground - metal))


def _colour_along(pyramid: Pyramid, rim: Rim, zoom: float) -> Array:
    level, middle = pyramid.level(COARSE.coin_px / rim.size, ENLARGEMENT), rim.points.mean()
    places = (as_corners(middle + (rim.points - middle) * zoom) - level.origin) / level.step
    x, y = places.clip(0, np.array(level.rgb.shape[1::-1]) - 1).astype(np.intp).T
    return np.asarray(np.median(level.rgb[y, x], axis=0))
