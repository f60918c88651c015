"""Each coin alone, cut from the master with a smooth edge that holds nothing of the old ground."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Patch, Shape
from segmentation.imaging.colours import Colours
from segmentation.imaging.masters import Master
from segmentation.measuring.scale import MM_PER_INCH
from segmentation.result import Coin, Result

SHARP_TURN = math.radians(20)  # a corner that turns further is the coin's own, and no facet
SPACING = 0.6  # of the samples along and across the rim, in pixels: close enough to miss none
# Each is so many pixels and a share of the diameter, inwards from the outline.
FEATHER = (1.0, 0.001)  # over which the coin becomes opaque
FRINGE = (2.0, 0.005)  # within which blur, or a stray outline, can have left some ground
BEYOND = np.array([1, 1.3, 1.6])  # in fringes: where the ground's and the metal's colours are read


@dataclass(frozen=True, eq=False)
class Cutout:
    pixels: Array  # (h, w, 2 or 4), uint8 or uint16: grey or RGB, then alpha
    colours: Colours
    diameter_px: float
    dpi: float | None  # the coin's true scale, if it is known
    stated_dpi: tuple[float, float] | None  # what its file said


def cut_outs(result: Result, coins: Sequence[Coin] | None = None) -> Iterator[Cutout]:
    """A cut-out of each of `coins`, or of all, as large as its box."""
    if coins := result.coins if coins is None else coins:
        master, stated = Master(result.picture), result.picture.dpi
        for coin in coins:
            dpi = true_dpi(coin, result)
            yield Cutout(_cut(master, coin), master.colours, coin.diameter_px, dpi, stated)


def true_dpi(coin: Coin, result: Result) -> float | None:
    """In a slanted photo each coin has its own. The picture's is free of rounding, if it holds."""
    if not (result.scale and coin.diameter_mm):
        return None
    is_level = abs(coin.diameter_px / result.scale.px_per_mm - coin.diameter_mm) < 0.01
    px_per_mm = result.scale.px_per_mm if is_level else coin.diameter_px / coin.diameter_mm
    return round(px_per_mm * MM_PER_INCH, 3)


def _cut(master: Master, coin: Coin) -> Array:
    feather, fringe = (least + share * coin.diameter_px for least, share in (FEATHER, FRINGE))
    spare = math.ceil(fringe * BEYOND[-1]) + 2
    corner = np.floor(coin.box[:2]).astype(int) - spare
    source = master.read(corner, np.ceil(coin.box[2:]).astype(int) + spare)
    rings = [_without_facets(ring) - corner for ring in coin.rings]
    inside: Array = np.zeros(source.shape[:2], bool)
    patch = Patch.from_rings(rings, inside.shape)
    inside[patch.window] = patch.mask
    # What lay around the coin must not travel on, hidden under the transparency.
    pixels: Array = cv2.copyTo(source, (inside & (source[..., -1] > 0)).view(np.uint8))
    flat, white = pixels.reshape(-1, pixels.shape[2]), np.iinfo(pixels.dtype).max
    for index, ring in enumerate(rings):
        rim = _Rim(ring, index >= len(rings) - len(coin.holes), fringe, inside.shape)
        band = rim.places[rim.band]
        ramp = (rim.depths / feather).clip(0, 1) * white + 0.5
        np.minimum.at(flat[:, -1], band.ravel(), ramp.astype(flat.dtype).ravel())
        shows = flat[:, -1][band] > 0
        for channel, cleaned in enumerate(_without_ground(source, rim, inside)):
            flat[:, channel][band] = cleaned * shows
    return pixels[spare:-spare, spare:-spare].copy()


def _without_facets(ring: Array) -> Array:
    """The polygon with each blunt corner rounded, so that it stays within its box."""
    ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
    back, on = (np.roll(ring, shift, axis=0) - ring for shift in (1, -1))
    before, after = (np.hypot(*side.T)[:, None] for side in (back, on))
    is_blunt = (back * on).sum(axis=1, keepdims=True) < -math.cos(SHARP_TURN) * before * after
    # A long side beside a short one is a straight edge, and stays so.
    back *= is_blunt * np.minimum(0.5, after / before)
    on *= is_blunt * np.minimum(0.5, before / after)
    along = np.linspace(0, 1, 7)[:, None]
    curves: Array = ring[:, None] + (1 - along) ** 2 * back[:, None] + along**2 * on[:, None]
    return curves.reshape(-1, 2)


class _Rim:
    """The pixels along a ring, unrolled: rows of the ground, of the band, and of the metal."""

    ground, band, metal = slice(2), slice(2, -3), slice(-3, None)

    def __init__(self, ring: Array, is_hole: bool, fringe: float, shape: Shape) -> None:
        closed = np.vstack([ring, ring[:1]]).T
        lengths = np.append(0, np.hypot(*np.diff(closed)).cumsum())
        along = np.linspace(0, lengths[-1], math.ceil(lengths[-1] / SPACING) + 2, endpoint=False)
        points = np.array([np.interp(along, lengths, side) for side in closed], np.float32)
        # Chords, since the normals must fan out round a notch and leave no pixel between them.
        self.reach = math.ceil(fringe / SPACING)
        span = max(1, min(2 * self.reach, len(along) // 4))
        dx, dy = np.roll(points, -span, axis=1) - np.roll(points, span, axis=1)
        is_clockwise = cv2.contourArea(ring.astype(np.float32), oriented=True) > 0
        inwards = np.array([-dy, dx] if is_clockwise != is_hole else [dy, -dx])
        points, normals = points[:, None], (inwards / np.hypot(dx, dy).clip(1e-9))[:, None]
        rows = [-fringe * BEYOND[:2], np.arange(-1, self.reach) * SPACING, fringe * BEYOND]
        offsets = np.concatenate(rows, dtype=np.float32)[:, None]
        spots = np.floor(points + offsets * normals)
        x, y = spots.astype(np.intp)
        self.places = (y * shape[1] + x).clip(0, shape[0] * shape[1] - 1)  # flat indices
        self.depths = ((spots[:, self.band] + (0.5 - points)) * normals).sum(axis=0)  # of centres
        self.fade = (2 - 2 * offsets[self.band] / fringe).clip(0, 1)

    def typical(self, samples: Array) -> Array:
        """(channels, 1, places): the mean across some rows, and a little way along the rim."""
        wrapped = np.arange(-self.reach, samples.shape[2] + self.reach)
        means = samples.mean(axis=1).take(wrapped, axis=1, mode="wrap")
        smooth: Array = cv2.blur(means, (2 * self.reach + 1, 1))
        return smooth[:, None, self.reach : -self.reach]


def _without_ground(source: Array, rim: _Rim, inside: Array) -> Array:
    """The band's colour planes, moved towards the metal's by as much as they hold of the ground."""
    samples = source.reshape(-1, source.shape[2]).take(rim.places, axis=0).transpose(2, 0, 1)
    colours, white = samples[:-1].astype(np.float32, order="C"), np.iinfo(source.dtype).max
    # A sliver has no metal to go by, and a coin that was cut out before has no ground.
    is_known = inside.take(rim.places[rim.metal]).all(axis=0) & (samples[-1] == white).all(axis=0)
    metal, band = rim.typical(colours[:, rim.metal]), colours[:, rim.band]
    contrast = rim.typical(colours[:, rim.ground]) - metal
    share = ((band - metal) * contrast).sum(axis=0) * (is_known / ((contrast**2).sum(axis=0) + 1))
    # Ground reaches in from outside: behind a pixel of metal, its colour is the coin's own.
    share = np.minimum.accumulate(share.clip(0, 1)) * rim.fade
    return np.asarray((band - share * contrast + 0.5).clip(0, white), source.dtype)
