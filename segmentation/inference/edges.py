"""Outlines finer than the network's pixels: traced on its output, then drawn to the photo's edges.

All the rings of one look move together, as one array of complex points x + iy.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.inference.holes import with_whole_hole
from segmentation.inference.looks import Look, Sighting
from segmentation.inference.pyramid import Level, Pyramid
from segmentation.patches import Array
from segmentation.result import Region

POINT_GAP_PX = 2.6
MIN_PIECE = 0.06  # of the coin's largest piece
MIN_HOLE = 0.012
ZOOM_A_STAGE = 3.3  # each snap works about this many times finer than the one before
CUT_SHARE = 0.11  # a coin with more of its rim along the frame is cut off, not merely near it
DOUBT = 0.7  # how far from the network's edge the true one lies, in its pixels
FAINT_EDGE = 14.0  # a change of colour below this is mostly noise
REMAP_ROWS = 30_000


class Rings:
    def __init__(self, rings: Sequence[Array]) -> None:
        self.points = np.concatenate(rings)
        self._link(np.array([len(ring) for ring in rings]))

    def _link(self, lengths: Array) -> None:
        self._ends = np.cumsum(lengths)
        self._lengths = lengths
        self._before, self._after = (
            np.arange(-1, self._ends[-1] - 1),
            np.arange(1, self._ends[-1] + 1),
        )
        self._before[self._ends - lengths] = self._ends - 1
        self._after[self._ends - 1] = self._ends - lengths

    def smooth(self, values: Array, passes: int = 1) -> Array:
        for _ in range(passes):
            values = (
                values.take(self._before, 0) + values.take(self._after, 0)
            ) * 0.25 + values * 0.5
        return values

    def outward(self) -> Array:
        along = self.smooth(self.points[self._after] - self.points[self._before])
        return np.asarray(1j * along / (np.abs(along) + 1e-9))

    def relax(self) -> None:
        """Take out the jitter, and put back what smoothing shrinks."""
        smooth = self.smooth(self.points, 2)
        self.points = smooth + self.smooth(self.points - smooth, 2)

    def subdivide(self) -> None:
        p, after = self.points, self.points[self._after]
        between = (9 * (p + after) - p[self._before] - after[self._after]) / 16
        self.points = np.column_stack([p, between]).ravel()
        self._link(2 * self._lengths)

    def split(self) -> list[Array]:
        return np.split(self.xy, self._ends[:-1])

    def share(self, flags: Array) -> Array:
        """For each point, the share of its ring's points that have each of the (n, k) flags."""
        counts = np.add.reduceat(flags, self._ends - self._lengths, dtype=np.intp)
        return np.repeat(counts / self._lengths[:, None], self._lengths, axis=0)

    @property
    def xy(self) -> Array:
        """The points as an (n, 2) view."""
        return self.points.view(np.float64).reshape(-1, 2)


def outline(sightings: Sequence[Sighting], pyramid: Pyramid) -> list[Region]:
    by_look: dict[Look, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_look[sighting.look].append(sighting)
    return [
        region for look, seen in by_look.items() for region in _outline_look(look, seen, pyramid)
    ]


def _outline_look(look: Look, seen: list[Sighting], pyramid: Pyramid) -> list[Region]:
    traced = [(sighting, *found) for sighting in seen if (found := _trace(sighting))[0]]
    if not traced:
        return []
    rings = Rings([ring for _, pieces, holes in traced for ring in pieces + holes])
    rings.relax()
    _settle_on_odds(rings, look.found.odds)
    pins = _frame_pins(rings, look, pyramid.extent)
    rings.xy[:] = look.to_picture(rings.xy)

    doubt, pixel = DOUBT / look.scale, 1 / look.scale
    while True:
        level = pyramid.level(min(ZOOM_A_STAGE / pixel, 1 / pyramid.finest.step))
        if pixel / level.step > 2.5:
            rings.subdivide()
            pins = pins.repeat(2, axis=0)
        _snap(rings, level, doubt)
        if level is pyramid.finest or level.step >= pixel:
            break
        doubt, pixel = 0.4 * level.step, level.step
    rings.xy[:] = np.where(np.isnan(pins), rings.xy.clip(0, pyramid.extent), pins)

    done = iter(rings.split())
    return [
        Region(
            [next(done) for _ in pieces],
            [next(done) for _ in holes],
            1 / (1 + math.exp(-sighting.evidence)),
        )
        for sighting, pieces, holes in traced
    ]


def _frame_pins(rings: Rings, look: Look, extent: Array) -> Array:
    """(n, 2): the coordinate of the frame for points that must lie on it, else NaN."""
    near = np.hstack([rings.xy < 0.75, rings.xy > np.array(look.found.odds.shape[::-1]) - 0.75])
    near &= rings.share(near) > CUT_SHARE
    return np.where(near[:, :2], 0, np.where(near[:, 2:], extent, np.nan))


def _trace(sighting: Sighting) -> tuple[list[Array], list[Array]]:
    """A sighting's pieces (largest first) and holes, through the centres of its edge pixels."""
    patch = sighting.patch
    contours, tree = cv2.findContours(
        with_whole_hole(sighting).view(np.uint8),
        cv2.RETR_CCOMP,
        cv2.CHAIN_APPROX_NONE,
        offset=(patch.left, patch.top),
    )
    areas = [cv2.contourArea(contour) for contour in contours]
    largest = max(6.0, *areas)
    pieces, holes = [], []
    for index in sorted(range(len(areas)), key=lambda i: -areas[i]):
        if tree[0, index, 3] < 0:
            if areas[index] >= max(6.0, MIN_PIECE * largest):
                pieces.append(_even_points(contours[index]))
        elif areas[index] >= MIN_HOLE * largest and _is_central(contours[index], sighting):
            holes.append(_even_points(contours[index]))
    return pieces, holes


def _is_central(contour: Array, sighting: Sighting) -> bool:
    """Whether a gap can be the coin's hole, or a coin on it; any other is glare or a dark spot."""
    patch = sighting.patch
    size = np.array(patch.mask.shape[::-1])
    offset = (contour[:, 0].mean(axis=0) - (patch.left, patch.top)) / size - 0.5
    return sighting.crowded or bool(np.abs(offset).max() < 0.15)


def _even_points(contour: Array) -> Array:
    points = (np.concatenate([contour, contour[:1]])[:, 0] + 0.5).view(np.complex128)[:, 0]
    travelled = np.concatenate([[0], np.abs(points[1:] - points[:-1]).cumsum()])
    count = max(24, round(travelled[-1] / POINT_GAP_PX))
    return np.asarray(np.interp(np.arange(count) * (travelled[-1] / count), travelled, points))


def _sample(image: Array, points: Array) -> Array:
    places = (points - (0.5 + 0.5j)).astype(np.complex64).view(np.float32).reshape(*points.shape, 2)
    return np.concatenate(
        [
            cv2.remap(
                image,
                places[top : top + REMAP_ROWS],
                None,
                cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for top in range(0, len(places), REMAP_ROWS)
        ]
    )


def _settle_on_odds(rings: Rings, odds: Array) -> None:
    """Move out to where the odds are even; against another coin, to the pixel's own edge."""
    outward = rings.outward()
    inner, outer = _sample(odds, rings.points[:, None] + outward[:, None] * np.array([-0.5, 1.0])).T
    crossing = -0.5 + 1.5 * inner / np.maximum(inner - outer, 1e-6)
    rings.points += outward * np.where(
        (inner > 0) & (outer < 0), crossing, np.where(inner > 0, 0.45, 0)
    )
    rings.relax()


def _snap(rings: Rings, level: Level, doubt: float) -> None:
    """Move each point to the strongest change of colour that lies about `doubt` from it."""
    spread = max(0.6, doubt / level.step)
    reach = math.ceil(2 * spread) + 2
    offsets = np.arange(-reach, reach + 1, dtype=np.float32)
    outward = rings.outward()
    points = (rings.points - complex(*level.origin)) / level.step
    profile = _sample(level.rgb, points[:, None] + outward[:, None] * offsets).astype(np.float32)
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
