"""Rough outlines for a place that a user points at, where the search may have found nothing."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.finding.candidates import IDEAL_PX, View
from segmentation.finding.detect import detect
from segmentation.finding.network import Network
from segmentation.finding.score import smallest_coin
from segmentation.finding.stage import judge
from segmentation.finding.windows import plan_windows
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import polygon_of
from segmentation.imaging.pyramid import Pyramid

LEAST_CHANCE = 0.02  # the user has said that there is a coin
SAME_COIN = 0.8  # IoU with a rough circle


def likely_sizes(others: Sequence[float], extent: Array) -> Array:
    """The widths that a tapped coin may have: about that of the others, or any."""
    if others:
        return np.asarray(np.median(others) * np.array([1, 0.75, 1.3]))
    return np.geomspace(0.8 * extent.min(), 3 * smallest_coin(extent), 9)


def rings_at(
    network: Network, pyramid: Pyramid, place: BaseGeometry, sizes: Array
) -> tuple[list[Array], list[Array]] | None:
    """What the U-Net sees at a point or in a circle, when it looks for coins of these widths."""
    middle = np.tile(place.centroid.coords[0], 2)
    views = [
        View(box, IDEAL_PX / size)
        for size in sizes.tolist()
        for box in plan_windows(
            middle + np.repeat([[-size, size]], 2, axis=1),
            np.full(2, IDEAL_PX / size),
            pyramid.extent,
        )
    ]
    seen = [candidate for view in views for candidate in detect(network, pyramid, view)]
    for candidate, _ in judge(network, seen, views, pyramid.extent).over(LEAST_CHANCE):
        shape = polygon_of(candidate.rings()[0])
        if isinstance(place, shapely.Point):
            if shape.covers(place):
                return candidate.rings()
        elif (shape & place).area > SAME_COIN * (shape | place).area:
            return candidate.rings()
    return None
