"""Outlines finer than the network's pixels: its rims, drawn to the edges in the photo."""

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.finding.looks import Look, Sighting
from segmentation.finding.rims import as_rings, regroup
from segmentation.geometry.patches import Array
from segmentation.geometry.rings import Rings, sample
from segmentation.imaging.pyramid import Level, Pyramid
from segmentation.result import Region

ZOOM_A_STAGE = 3.3  # each snap works about this many times finer than the one before
CUT_SHARE = 0.11  # a coin with more of its rim along the frame is cut off, not merely near it
DOUBT = 0.7  # how far from the network's edge the true one lies, in its pixels
FEW_CORNERS = 56  # a polygon with fewer is a thousandth narrower than its circle
FAINT_EDGE = 14.0  # a change of colour below this is mostly noise


def outline(sightings: Sequence[Sighting], pyramid: Pyramid) -> list[Region]:
    by_look: dict[Look, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_look[sighting.look].append(sighting)
    return [
        region for look, seen in by_look.items() for region in _outline_look(look, seen, pyramid)
    ]


def _outline_look(look: Look, seen: list[Sighting], pyramid: Pyramid) -> list[Region]:
    traced = {s: rim for s, rim in zip(seen, look.rims(seen), strict=True) if rim.pieces}
    if not traced:
        return []
    rims = list(traced.values())
    rings = as_rings(rims)
    pins = _frame_pins(rings, look, pyramid.extent)
    rings.xy[:] = look.to_picture(rings.xy)

    doubt, pixel = DOUBT / look.scale, 1 / look.scale
    while True:
        level = pyramid.level(min(ZOOM_A_STAGE / pixel, 1 / pyramid.finest.step))
        is_coarse = len(rings.points) < FEW_CORNERS * len(rims)
        if pixel / level.step > (1.5 if is_coarse else 2.5):
            rings.subdivide()
            pins = pins.repeat(2, axis=0)
        _snap(rings, level, doubt)
        if level is pyramid.finest or level.step >= pixel:
            break
        doubt, pixel = 0.4 * level.step, level.step
    rings.xy[:] = np.where(np.isnan(pins), rings.xy.clip(0, pyramid.extent), pins)

    return [
        Region(rim.pieces, rim.holes, score := 1 / (1 + math.exp(-sighting.evidence)), score < 0.9)
        for sighting, rim in zip(traced, regroup(rings.split(rings.xy), rims), strict=True)
    ]


def _frame_pins(rings: Rings, look: Look, extent: Array) -> Array:
    """(n, 2): the coordinate of the frame for points that must lie on it, else NaN."""
    near = np.hstack([rings.xy < 0.75, rings.xy > look.size - 0.75])
    near &= rings.share(near) > CUT_SHARE
    return np.where(near[:, :2], 0, np.where(near[:, 2:], extent, np.nan))


def _snap(rings: Rings, level: Level, doubt: float) -> None:
    """Move each point to the strongest change of colour that lies about `doubt` from it."""
    spread = max(0.6, doubt / level.step)
    reach = math.ceil(2 * spread) + 2
    offsets = np.arange(-reach, reach + 1, dtype=np.float32)
    outward = rings.outward()
    points = (rings.points - complex(*level.origin)) / level.step
    profile = sample(level.rgb, points[:, None] + outward[:, None] * offsets).astype(np.float32)
    change = rings.smooth(profile[:, 2:] - profile[:, :-2])
    strength = np.sqrt(cv2.transform(change * change, np.ones((1, 3))))
    liked = rings.smooth(strength, 2)[:, 1:-1] * np.exp(-0.5 * (offsets[2:-2] / spread) ** 2)
    rows, best = np.arange(len(points)), liked.argmax(axis=1) + 1
    before, peak, after = (strength[rows, best + k] for k in (-1, 0, 1))
    vertex = 0.5 * (after - before) / np.maximum(2 * peak - before - after, 0.05 * peak + 1e-3)
    shift = offsets[best + 1] + vertex.clip(-1, 1)
    trust = np.minimum(peak / FAINT_EDGE, 3) ** 2
    agreed = rings.smooth(shift * trust, 2) / (rings.smooth(trust, 2) + 0.1)
    rings.points += outward * agreed * level.step
    rings.relax()
