"""Coins to be drawn at close range: any face can be struck on a flan of any outline."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import faces, sprites
from segmentation.datasets.synthetic.materials import material_files, pick, read_cut_out
from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.patches import Array
from segmentation.geometry.rings import as_corners

RAYS = 1024
TURNS = np.arange(RAYS) * (2 * np.pi / RAYS)
FACE_PX = 320
MARGIN = sprites.SIDE // 2 - sprites.RADIUS
ROUND_STRAY = 0.012  # of the radius: a photographed outline this near an ellipse is a struck one


@dataclass(frozen=True)
class Flan:
    face: Array  # (side, side, 3) uint8, whose inscribed circle is all metal
    edge: Array  # (RAYS,) the radius at each of TURNS, at most about 1
    is_round: bool
    is_hammered: bool
    cracks: tuple[Array, ...] = ()  # complex polygons that are cut away, as is the hole
    hole: Array | None = None


class Mint:
    def __init__(self, rng: Generator, folder: Path | None, held_back: bool = False) -> None:
        files = material_files(folder / "faces", held_back) if folder else []
        photographed = [flan for path in files if (flan := _unstruck(read_cut_out(path)))]
        self._drawn = [_drawn(rng) for _ in range(20 if held_back or not folder else 120)]
        self._modern = [flan for flan in photographed if flan.is_round] or self._drawn
        self._ancient = [flan for flan in photographed if not flan.is_round]
        self._ancient += [_thickened(rng, flan) for flan in self._ancient[::5]]

    def strike(self, rng: Generator, ancient: bool) -> Flan:
        if ancient:
            model = pick(
                rng, self._ancient if self._ancient and rng.random() < 0.85 else self._modern
            )
            kind = rng.random()
            edge = (
                _hammered(rng) if kind < 0.4 or not self._ancient else pick(rng, self._ancient).edge
            )
            if kind > 0.7 and model.is_hammered:
                edge = model.edge  # so that the face's shading follows its notches
            if kind < 0.15:  # cast, or milled and then worn
                edge = 1 + (edge - 1) * (0 if kind < 0.06 else rng.uniform(0.15, 0.5))
            cracks = tuple(_crack(rng) for _ in range(rng.choice([0, 0, 0, 1, 1, 1, 2, 4])))
            is_round = kind < 0.06 and not cracks
            return Flan(model.face, edge, is_round, True, cracks, _hole(rng, 0.26))
        model = pick(rng, self._modern if rng.random() < 0.8 else self._drawn)
        is_round = rng.random() < 0.86
        edge = np.ones(RAYS) if is_round else _shaped(rng)
        return Flan(model.face, edge, is_round, False, (), _hole(rng, 0.05))


def ripple(rng: Generator, waves: int) -> Array:
    """(RAYS,) smooth noise of unit spread that closes on itself."""
    spectrum = rng.standard_normal(waves + 1) + 1j * rng.standard_normal(waves + 1)
    spectrum[0] = 0
    return np.asarray(np.fft.irfft(spectrum, RAYS) * (RAYS / 2 / np.sqrt(waves)), np.float32)


def _drawn(rng: Generator) -> Flan:
    face = faces.draw_face(rng, plain=True).sizes[0][MARGIN:-MARGIN, MARGIN:-MARGIN, :3]
    return Flan(face.copy(), np.ones(RAYS), True, False)


def _thickened(rng: Generator, flan: Flan) -> Flan:
    face = cv2.resize(flan.face, (2 * sprites.RADIUS,) * 2, interpolation=cv2.INTER_AREA)
    face = faces.in_high_relief(rng, np.pad(face, [(MARGIN, MARGIN)] * 2 + [(0, 0)], "edge"))
    return replace(flan, face=cv2.convertScaleAbs(face[MARGIN:-MARGIN, MARGIN:-MARGIN]))


def _unstruck(rgba: Array) -> Flan | None:
    """A cut-out's outline, and its face pulled out to a circle with none of the old ground."""
    m = cv2.moments(rgba[..., 3])
    middle, side = complex(m["m10"], m["m01"]) / m["m00"], min(FACE_PX, max(rgba.shape))
    rays = np.exp(1j * TURNS)
    reach = np.arange(0, max(rgba.shape), 0.25)
    places = as_corners(middle + rays[:, None] * reach).astype(np.float32)
    inside = cv2.remap(rgba[..., 3], places, None, cv2.INTER_LINEAR) > 127
    edge = reach[len(reach) - 1 - inside[:, ::-1].argmax(axis=1)]
    edge = np.convolve(np.tile(edge, 3), np.ones(5) / 5, "same")[RAYS:-RAYS]
    fit = Ellipses.fit((edge * rays)[None])
    is_round = np.quantile(fit.stray((edge * rays)[None]), 0.95) < ROUND_STRAY * edge.mean() + 0.3
    y, x = (np.indices((side, side)) + 0.5) / side * 2 - 1
    unit = (x + 1j * y) / np.maximum(1, np.hypot(x, y))
    trimmed = np.interp(np.angle(unit) % (2 * np.pi), TURNS, 0.993 * edge - 0.8)
    places = as_corners(middle + unit * trimmed).astype(np.float32)
    face = cv2.remap(rgba, places, None, cv2.INTER_CUBIC)
    if (face[..., 3] < 128).mean() > 0.003:
        return None  # it has a hole, or curls back on itself
    return Flan(face[..., :3].copy(), edge / edge.max(), bool(is_round), not is_round)


def _hammered(rng: Generator) -> Array:
    edge = 1 + sum(
        rng.uniform(0.1, 1) * most * ripple(rng, waves)
        for most, waves in ((0.05, 4), (0.02, 10), (0.006, 35), (0.002, 120))
    )
    for _ in range(rng.choice([0, 0, 0, 1, 2, 4])):  # clipped with shears
        facing = np.cos(TURNS - rng.uniform(0, 7)).clip(1e-3)
        edge = np.minimum(edge, rng.uniform(0.7, 0.98) / facing)
    return np.asarray(edge / np.max(edge))


def _shaped(rng: Generator) -> Array:
    kind = rng.random()
    if kind < 0.25:  # seven notches, as on the 20 cent
        return np.asarray(
            1 - rng.uniform(0.02, 0.045) * np.cos(3.5 * TURNS) ** rng.choice([12, 30])
        )
    return faces.odd_edge(rng, TURNS, kind=rng.uniform(0.2, 0.78))


def _crack(rng: Generator) -> Array:
    """A wedge that enters from outside the rim."""
    depth = 0.04 * 16 ** rng.random() ** 1.3
    along = np.linspace(0, 1, 8)
    width = rng.uniform(0.015, 0.04 + 0.35 * depth) * (1 - along) ** rng.uniform(0.4, 1.2)
    spine = 1.02 - (depth + 0.08) * along + 1j * depth * rng.normal(0, 0.06, 8).cumsum()
    banks = [spine + 1j * side * width * rng.uniform(0.7, 1.3, 8) for side in (1, -1)]
    return np.asarray(np.concatenate([[1.3], banks[0], banks[1][::-1]]) * np.exp(7j * rng.random()))


def _hole(rng: Generator, share: float) -> Array | None:
    if rng.random() > share:
        return None
    kind, rough = rng.random(), 1 + rng.choice([0, 0.02, 0.07]) * ripple(rng, 14)
    rim = rough * np.exp(1j * TURNS)
    if kind < 0.25:
        return np.asarray(rng.uniform(0.5, 0.68) + rng.uniform(0.06, 0.14) * rim)
    power = rng.choice([2, 2, 4, 8, 30, 30])  # from a circle to a square
    squared = (np.abs(np.cos(TURNS)) ** power + np.abs(np.sin(TURNS)) ** power) ** (-1 / power)
    return np.asarray(rng.uniform(0.14, 0.4) * squared * rim)
