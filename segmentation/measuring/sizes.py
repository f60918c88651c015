"""Regions to numbered coins: their sizes in pixels, their neighbours and their flags."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Shape
from segmentation.measuring.order import reading_order
from segmentation.result import Coin, Region

TOUCH_GAP = 0.03  # of the smaller coin's diameter
BITE = 0.004  # of the diameter: a seam that dips this deep is a neighbour lying on top
LONE_BITE = 0.1  # of the area: a dent this large is something else lying on top
OUTLINE_NOISE = 0.007  # an outline this near its ellipse is one, and the ellipse is steadier
SMOOTH_SHARE = 0.75
_TURNS = np.linspace(0, np.pi, 90, endpoint=False)
DIRECTIONS = np.array([np.cos(_TURNS), np.sin(_TURNS)], np.float32)


def measure(regions: Sequence[Region], shape: Shape) -> list[Coin]:
    if not regions:
        return []
    # Rounded first, so that a reply's outlines measure the same when they are given back.
    regions = [
        replace(r, pieces=[p.round(2) for p in r.pieces], holes=[h.round(2) for h in r.holes])
        for r in regions
    ]
    rims = [np.concatenate(region.pieces, dtype=np.float32) for region in regions]
    boxes = np.array(
        [
            (*cv2.reduce(rim, 0, cv2.REDUCE_MIN)[0], *cv2.reduce(rim, 0, cv2.REDUCE_MAX)[0])
            for rim in rims
        ],
        np.float64,
    )
    lengths = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    order = reading_order((boxes[:, :2] + boxes[:, 2:]) / 2, lengths)
    rims, boxes = [rims[index] for index in order], boxes[order]
    fresh = itertools.count(max(region.id or 0 for region in regions) + 1)
    ids = [regions[index].id or next(fresh) for index in order]
    neighbours = _touching(ids, rims, boxes, lengths[order])
    coins = (
        _coin(ids[at], regions[index], rims[at], boxes[at], neighbours[at], shape)
        for at, index in enumerate(order)
    )
    return sorted(coins, key=lambda coin: coin.id)


def _touching(
    ids: list[int], rims: list[Array], boxes: Array, lengths: Array
) -> list[dict[int, Array]]:
    """For each coin, the ids that it touches, each with which of its own points do."""
    found: list[dict[int, Array]] = [{} for _ in rims]
    left, top, right, bottom = (boxes + np.outer(lengths * TOUCH_GAP, [-1, -1, 1, 1])).T.copy()
    for one in range(len(rims)):
        near = (left < right[one]) & (right > left[one]) & (top < bottom[one]) & (bottom > top[one])
        for other in np.flatnonzero(near[:one]).tolist():
            a, b = (rims[index].view(np.complex64)[:, 0] for index in (one, other))
            # Rims are polygons, so their nearest points can lie half a side apart.
            limit = math.hypot(
                TOUCH_GAP * min(lengths[one], lengths[other]), 0.4 * float(abs(b[1] - b[0]))
            )
            close = np.abs(a[:, None] - b) < limit
            if close.any():
                found[one][ids[other]], found[other][ids[one]] = (
                    close.any(axis=1),
                    close.any(axis=0),
                )
    return found


def _coin(
    number: int, region: Region, rim: Array, box: Array, touches: dict[int, Array], shape: Shape
) -> Coin:
    pieces = [cv2.moments(piece.astype(np.float32)) for piece in region.pieces]
    filled = sum(piece["m00"] for piece in pieces)
    area = filled - sum(cv2.contourArea(hole.astype(np.float32)) for hole in region.holes)
    hull = cv2.convexHull(rim)
    reach = hull[:, 0] @ DIRECTIONS
    widths = cv2.reduce(reach, 0, cv2.REDUCE_MAX) - cv2.reduce(reach, 0, cv2.REDUCE_MIN)
    longest, shortest = float(widths.max()), float(widths.min())
    margin = max(0.5, 0.004 * longest)
    cut_off = bool(min(box[0], box[1], shape[1] - box[2], shape[0] - box[3]) < margin)
    dented = cv2.contourArea(hull) / filled - 1
    covered = len(pieces) > 1 or dented > LONE_BITE or _is_bitten(rim, touches, longest)
    centre = [sum(piece[key] for piece in pieces) / filled for key in ("m10", "m01")]

    if covered or cut_off:
        free = ((rim > margin) & (rim < np.array(shape[::-1]) - margin)).all(axis=1)
        free &= ~np.any([*touches.values(), ~free], axis=0)
        if whole := _whole_coin(rim, free, longest):
            centre, longest, shortest = whole
    else:
        long_axis, short_axis = _ellipse_axes(pieces[0])
        if longest < long_axis * (1 + OUTLINE_NOISE):
            longest, shortest = long_axis, short_axis
        elif len(rim) > 8 and (trimmed := _ellipse_without_bumps(rim)):
            longest, shortest = trimmed
    left, top, right, bottom = box.round(2).tolist()
    return Coin(
        id=number,
        score=round(region.score, 3),
        center=(round(centre[0], 2), round(centre[1], 2)),
        box=(left, top, right, bottom),
        area_px=round(area, 1),
        diameter_px=round(longest, 2),
        shortest_px=round(shortest, 2),
        roundness=round(min(1.0, filled / (math.pi / 4 * longest**2)), 3),
        outline=region.pieces[0],
        holes=region.holes,
        other_pieces=region.pieces[1:],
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


def _ellipse_without_bumps(rim: Array) -> tuple[float, float] | None:
    """The axes of a coin that is an ellipse but for a bump of shadow or of a neighbour."""
    kept = rim
    for _ in range(3):
        centre, axes, angle = cv2.fitEllipse(kept)
        local = (rim.view(np.complex64)[:, 0] - complex(*centre)) * np.exp(
            -1j * math.radians(angle)
        )
        miss = np.abs(np.hypot(local.real / axes[0], local.imag / axes[1]) * 2 - 1)
        order = np.argsort(miss)[: round(SMOOTH_SHARE * len(rim))]
        kept = rim[order]
    return (max(axes), min(axes)) if miss[order[-1]] < OUTLINE_NOISE else None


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
