"""Each coin alone, cut from the master with a smooth edge that holds nothing of the old ground."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Patch
from segmentation.imaging.colours import Colours
from segmentation.imaging.masters import Master
from segmentation.result import Coin, Result

MM_PER_INCH = 25.4
SHARP_TURN = math.radians(20)  # a corner that turns further is the coin's own, and no facet
SPACING = 0.6  # of the samples along and across the rim, in pixels: close enough to miss none
# Each is so many pixels and a share of the diameter, inwards from the outline.
FEATHER = (1.0, 0.001)  # over which the coin becomes opaque
FRINGE = (2.0, 0.005)  # within which blur, or a stray outline, can have left some ground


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
    corner = np.floor(coin.box[:2]).clip(0).astype(int)
    right, bottom = map(math.ceil, coin.box[2:])
    part = master.read(slice(corner[1], bottom), slice(corner[0], right))
    channels, white = master.channels, np.iinfo(part.dtype).max
    feather, fringe = (least + share * coin.diameter_px for least, share in (FEATHER, FRINGE))
    rings = [_without_facets(ring) for ring in coin.rings]
    inside: Array = np.zeros(part.shape[:2], np.uint8)
    patch = Patch.from_rings([ring - corner for ring in rings], inside.shape)
    inside[patch.window] = patch.mask
    alpha = inside * part.dtype.type(white)
    if part.shape[2] > channels:
        alpha = np.minimum(alpha, part[..., -1])
    pixels = cv2.merge([*cv2.split(part)[:channels], alpha])
    for index, ring in enumerate(rings):
        rim = _Rim(ring, index >= len(rings) - len(coin.holes), fringe)
        places, is_within = _places(rim.spots[:, rim.band] - corner, inside.shape)
        flat = pixels.reshape(-1, channels + 1)
        cleaned = _without_ground(master, rim, inside, corner)
        flat[places[is_within], :-1] = cleaned[is_within]
        ramp = np.rint((rim.depths()[is_within] / feather).clip(0, 1) * white)
        np.minimum.at(flat[:, -1], places[is_within], ramp.astype(part.dtype))
    # What lay around the coin must not travel on, hidden under the transparency.
    return cv2.copyTo(pixels, (pixels[..., -1] > 0).view(np.uint8))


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
    """The pixels along a ring, unrolled: a row for each place, from the ground into the coin."""

    def __init__(self, ring: Array, is_hole: bool, fringe: float) -> None:
        closed = np.vstack([ring, ring[:1]])
        lengths = np.append(0, np.hypot(*np.diff(closed, axis=0).T).cumsum())
        along = np.linspace(0, lengths[-1], math.ceil(lengths[-1] / SPACING) + 2, endpoint=False)
        self.points = np.column_stack([np.interp(along, lengths, side) for side in closed.T])
        # Chords, since the normals must fan out round a notch and leave no pixel between them.
        self.reach = math.ceil(fringe / SPACING)
        span = max(1, min(2 * self.reach, len(along) // 4))
        chords = np.roll(self.points, -span, axis=0) - np.roll(self.points, span, axis=0)
        is_clockwise = cv2.contourArea(ring.astype(np.float32), oriented=True) > 0
        inwards = chords[:, ::-1] * ((-1, 1) if is_clockwise != is_hole else (1, -1))
        self.normals = inwards / np.hypot(*inwards.T).clip(1e-9)[:, None]
        beyond = fringe * np.array([1, 1.3, 1.6])
        offsets = np.concatenate([-beyond[:2], np.arange(-1, self.reach) * SPACING, beyond])
        self.ground, self.band, self.metal = slice(2), slice(2, -3), slice(-3, None)
        self.fade = (2 - 2 * offsets[self.band] / fringe).clip(0, 1).astype(np.float32)
        spots = self.points[:, None] + offsets[:, None] * self.normals[:, None]
        self.spots = np.floor(spots).astype(np.int32)

    def depths(self) -> Array:
        """How far inside the ring each pixel of the band has its centre."""
        offsets = self.spots[:, self.band] + (0.5 - self.points[:, None])
        depths: Array = np.einsum("ijk,ik->ij", offsets, self.normals)
        return depths

    def typical(self, samples: Array) -> Array:
        """(places, 1, channels): the mean across a part of the rim, and a little way along it."""
        wrapped = np.arange(-self.reach, len(samples) + self.reach)
        means = samples.mean(axis=1).take(wrapped, axis=0, mode="wrap")
        smooth: Array = cv2.blur(means, (1, 2 * self.reach + 1))
        return smooth[self.reach : -self.reach, None]


def _without_ground(master: Master, rim: _Rim, inside: Array, corner: Array) -> Array:
    """The band's colours, each moved towards the metal's by as much as it is ground."""
    height, width = master.shape
    x, y = rim.spots.transpose(2, 0, 1)
    samples = master.read(y.clip(0, height - 1), x.clip(0, width - 1))
    white = np.iinfo(samples.dtype).max
    places, is_within = _places(rim.spots[:, rim.metal] - corner, inside.shape)
    is_known = (is_within & (inside.take(places, mode="clip") > 0)).all(axis=1)
    is_known &= _places(rim.spots[:, 0], (height, width))[1]
    if samples.shape[2] > master.channels:  # a coin that was cut out before has no ground
        is_known &= (samples[..., -1] == white).all(axis=1)
    colours = samples[..., : master.channels].astype(np.float32)
    metal, band = rim.typical(colours[:, rim.metal]), colours[:, rim.band]
    contrast = rim.typical(colours[:, rim.ground]) - metal
    share = np.einsum("ijk,ik->ij", band - metal, contrast[:, 0]) / ((contrast**2).sum(axis=2) + 1)
    # Ground reaches in from outside: behind a pixel of metal, its colour is the coin's own.
    share = np.minimum.accumulate(share.clip(0, 1), axis=1) * rim.fade * is_known[:, None]
    cleaned: Array = np.rint(band - share[..., None] * contrast).clip(0, white)
    return cleaned


def _places(spots: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The flat index of each (x, y), and whether it lies within `shape`."""
    x, y = spots[..., 0], spots[..., 1]
    return y * shape[1] + x, (x >= 0) & (y >= 0) & (x < shape[1]) & (y < shape[0])
