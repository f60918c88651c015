"""Between rings of points and Shapely's polygons."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.geometry.patches import Array


def circle(x: float, y: float, diameter: float, corners: int = 720) -> Array:
    turns = np.arange(corners) * (2 * np.pi / corners)
    return np.column_stack([x + diameter / 2 * np.cos(turns), y + diameter / 2 * np.sin(turns)])


def polygon_of(pieces: Sequence[Array], holes: Sequence[Array] = ()) -> BaseGeometry:
    """What lies in any piece and in no hole. A ring that crosses itself keeps all its loops."""
    if len(pieces) == 1 and (plain := shapely.Polygon(pieces[0], holes)).is_valid:
        return plain
    inside, outside = (
        shapely.union_all([_mended(shapely.Polygon(ring)) for ring in rings])
        for rings in (pieces, holes)
    )
    return inside.difference(outside)


def rings_of(polygon: BaseGeometry, least: float = 0) -> tuple[list[Array], list[Array]]:
    """The pieces, largest first, and their holes; none under the share `least` of the whole."""
    smallest = least * polygon.area
    parts = [p for p in shapely.get_parts(polygon) if p.area > smallest]
    parts.sort(key=lambda part: -part.area)
    holes = [h for part in parts for h in part.interiors if shapely.Polygon(h).area > smallest]
    return [_corners(part.exterior) for part in parts], [_corners(hole) for hole in holes]


def framed(shape: BaseGeometry, extent: Array) -> BaseGeometry:
    """The part that lies in a picture of this width and height."""
    left, top, right, bottom = shape.bounds
    is_inside = min(left, top, extent[0] - right, extent[1] - bottom) >= 0
    return shape if is_inside else shape & shapely.box(0, 0, *extent)


def _corners(ring: shapely.LinearRing) -> Array:
    return shapely.get_coordinates(ring)[:-1]


def _mended(polygon: shapely.Polygon) -> BaseGeometry:
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)
