"""Regions to numbered coins: their sizes in pixels, their neighbours and their flags."""

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from segmentation.geometry.ellipses import unlike_an_ellipse
from segmentation.geometry.patches import Array, Shape
from segmentation.measuring.order import reading_order
from segmentation.result import Coin, Region

TOUCH_GAP = 0.03  # of the smaller coin's diameter
BITE = 0.004  # of the diameter: a seam that dips this deep is a neighbour lying on top
LONE_BITE = 0.1  # of the area: a dent this large is something else lying on top
OUTLINE_NOISE = 0.007  # an outline this near its ellipse is one, and the ellipse is steadier
AN_ELLIPSE = 2e-5  # what rounding leaves of `unlike_an_ellipse`
_TURNS = np.linspace(0, np.pi, 90, endpoint=False)
DIRECTIONS = np.array([np.cos(_TURNS), np.sin(_TURNS)], np.float32)


def measure(regions: Sequence[Region], shape: Shape) -> list[Coin]:
    if not regions:
        return []
    # Rounded first, so that a reply's outlines measure the same when they are given back.
    pieces = [[piece.round(2) for piece in region.pieces] for region in regions]
    rims = [np.concatenate(own, dtype=np.float32) for own in pieces]
    corners = np.concatenate([piece for own in pieces for piece in own])
    starts = np.cumsum([0, *map(len, rims[:-1])])
    boxes = np.hstack([np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)])
    lengths = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    fresh = itertools.count(max(region.id or 0 for region in regions) + 1)
    order = reading_order((boxes[:, :2] + boxes[:, 2:]) / 2, lengths)
    ids = {index: regions[index].id or next(fresh) for index in order}
    neighbours = _touching(ids, rims, boxes, lengths)
    return [
        _coin(ids[n], regions[n], pieces[n], rims[n], boxes[n].tolist(), neighbours[n], shape)
        for n in sorted(ids, key=ids.__getitem__)
    ]


def _touching(
    ids: dict[int, int], rims: list[Array], boxes: Array, lengths: Array
) -> list[dict[int, Array]]:
    """For each coin, the ids that it touches, each with which of its own points do."""
    found: list[dict[int, Array]] = [{} for _ in rims]
    frames = np.asarray(shapely.box(*(boxes + np.outer(lengths * TOUCH_GAP, [-1, -1, 1, 1])).T))
    pairs = shapely.STRtree(frames).query(frames)
    for one, other in pairs[:, pairs[0] < pairs[1]].T.tolist():
        a, b = (rims[index].view(np.complex64)[:, 0] for index in (one, other))
        # Rims are polygons, so their nearest points can lie half a side apart.
        side = math.pi * max(lengths[one] / len(a), lengths[other] / len(b))
        limit = math.hypot(TOUCH_GAP * min(lengths[one], lengths[other]), 0.4 * side)
        close = np.abs(a[:, None] - b) < limit
        if close.any():
            found[one][ids[other]], found[other][ids[one]] = close.any(axis=1), close.any(axis=0)
    return found


def _coin(
    number: int,
    region: Region,
    pieces: list[Array],
    rim: Array,
    box: list[float],
    touches: dict[int, Array],
    shape: Shape,
) -> Coin:
    holes, (left, top, right, bottom) = [hole.round(2) for hole in region.holes], box
    moments = [cv2.moments(piece.astype(np.float32)) for piece in pieces]
    filled = max(1e-6, sum(m["m00"] for m in moments))
    area = filled - sum(cv2.contourArea(hole.astype(np.float32)) for hole in holes)
    centre = [sum(m[key] for m in moments) / filled for key in ("m10", "m01")]
    margin = max(0.5, 0.004 * max(right - left, bottom - top))
    cut_off = min(left, top, shape[1] - right, shape[0] - bottom) < margin
    if len(pieces) == 1 and unlike_an_ellipse(moments[0]) < AN_ELLIPSE:
        (longest, shortest), covered = _ellipse_axes(moments[0]), False
    else:
        hull = cv2.convexHull(rim)
        widths = np.ptp(hull[:, 0] @ DIRECTIONS, axis=0)
        longest, shortest = float(widths.max()), float(widths.min())
        dented = cv2.contourArea(hull) / filled - 1
        covered = len(pieces) > 1 or dented > LONE_BITE or _is_bitten(rim, touches, longest)
        if covered or cut_off:
            free = ((rim > margin) & (rim < np.array(shape[::-1]) - margin)).all(axis=1)
            free &= ~np.any([*touches.values(), ~free], axis=0)
            centre, longest, shortest = _whole_coin(rim, free, longest) or (
                centre,
                longest,
                shortest,
            )
        elif longest < (axes := _ellipse_axes(moments[0]))[0] * (1 + OUTLINE_NOISE):
            longest, shortest = axes
    return Coin(
        id=number,
        score=round(region.score, 3),
        center=(round(centre[0], 2), round(centre[1], 2)),
        box=(left, top, right, bottom),
        area_px=round(area, 1),
        diameter_px=round(longest, 2),
        shortest_px=round(shortest, 2),
        roundness=round(min(1.0, filled / (math.pi / 4 * longest**2)), 3),
        outline=pieces[0],
        holes=holes,
        other_pieces=pieces[1:],
        touches=sorted(touches),
        cut_off=cut_off,
        covered=covered,
        doubtful=region.doubtful,
        name=region.name,
        name_chosen=region.name_chosen,
    )


def _is_bitten(rim: Array, touches: dict[int, Array], longest: float) -> bool:
    """Whether the rim curves inwards along some neighbour, as it does under that coin."""
    points = rim.view(np.complex64)[:, 0]
    for close in touches.values():
        seam = points[close]
        one_end = seam[np.abs(seam - seam.mean()).argmax()]
        other_end = seam[np.abs(seam - one_end).argmax()]
        if len(seam) > 4 and (chord := other_end - one_end):
            # Distances from the chord between the seam's ends, positive towards the coin's bulk.
            across = ((points - one_end) * abs(chord) / chord).imag
            if across[close].mean() * np.sign(across.mean()) > BITE * longest:
                return True
    return False


def _ellipse_axes(m: dict[str, float]) -> tuple[float, float]:
    mean, half_gap = (m["mu20"] + m["mu02"]) / 2, math.hypot((m["mu20"] - m["mu02"]) / 2, m["mu11"])
    return 4 * math.sqrt((mean + half_gap) / m["m00"]), 4 * math.sqrt(
        max(0, mean - half_gap) / m["m00"]
    )


def _whole_coin(rim: Array, free: Array, visible: float) -> tuple[list[float], float, float] | None:
    """Centre, longest and shortest diameter from the free rim, if enough of it shows."""
    on_hull = np.zeros(len(rim), bool)
    on_hull[np.asarray(cv2.convexHull(rim, returnPoints=False), np.intp)] = True
    points = rim[free & on_hull] if (free & on_hull).sum() >= 8 else rim[on_hull]
    if len(points) < 6:
        return None
    mean = points.mean(axis=0, dtype=np.float64)
    local = points - mean
    design = np.column_stack([2 * local, np.ones(len(local))])
    x, y, rest = np.linalg.lstsq(design, (local**2).sum(axis=1))[0].tolist()
    circle = 2 * math.sqrt(max(0, rest + x * x + y * y))
    turns = np.sort(np.arctan2(local[:, 1] - y, local[:, 0] - x))
    # An ellipse has two more ways to be wrong, so it needs most of the rim.
    if np.diff(turns, append=turns[0] + 2 * np.pi).max() < 0.8 * np.pi:
        centre, axes, _ = cv2.fitEllipseDirect(points)
        if 0.95 * visible < max(axes) < 1.3 * visible:
            return list(centre), max(axes), min(axes)
    if 0.95 * visible < circle < 2.5 * visible:
        return (mean + (x, y)).tolist(), circle, circle
    return None
