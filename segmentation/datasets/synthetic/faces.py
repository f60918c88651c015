"""Coin faces: drawn from nothing, or a photographed one given another shape or a second metal."""

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import sprites as s
from segmentation.datasets.synthetic.sprites import ANGLE, DISTANCE, SIDE, Sprite
from segmentation.geometry.patches import Array


def draw_face(rng: Generator, *, plain: bool = False) -> Sprite:
    """With `plain`, always round and without a hole."""
    edge = odd_edge(rng) if rng.random() < 0.25 and not plain else np.ones_like(ANGLE)
    hole = _hole(rng) if rng.random() < 0.08 and not plain else np.zeros_like(ANGLE)
    rim = 1 - s.disc(edge * rng.uniform(0.88, 0.95))
    relief = np.maximum.reduce([rim, _device(rng), legend(rng), cv2.dilate(hole, np.ones((9, 9)))])
    colour = np.broadcast_to(s.metal(rng), (SIDE, SIDE, 3))
    if rng.random() < 0.15:
        ring, plug = s.METALS[[0, 2]][rng.permutation(2)]
        colour = s.blend(ring, plug, s.disc(rng.uniform(0.6, 0.75)))
    wear = 1 + rng.uniform(0.02, 0.12) * (s.noise(rng, 5) + s.noise(rng, 18) + s.noise(rng, 70))
    lustre = 1 + rng.uniform(0, 0.2) * np.cos(2 * ANGLE + rng.uniform(0, 6)) * DISTANCE
    light = s.emboss(rng, relief, rng.uniform(0.8, 2.6)) * (wear * lustre)[..., None]
    return Sprite(colour * light, s.disc(edge) * (1 - hole))


def restrike(rng: Generator, face: Sprite, other: Sprite) -> Sprite:
    """A rarer kind of coin from common ones: corroded, odd, broken, holed or bimetallic."""
    rgba: Array = face.sizes[0].astype(np.float32)
    if rng.random() < 0.4:
        rgba[..., :3] = (_corroded if rng.random() < 0.4 else _boldly_struck)(rng, rgba[..., :3])
    elif rng.random() < 0.2:
        rgba[..., :3] = in_high_relief(rng, rgba[..., :3])
    kind = rng.random()
    if kind < 0.12:
        rgba[..., :3] = _engraved(rng, rgba[..., :3])
    elif kind < 0.18:
        pass  # so that some are only corroded or boldly struck
    elif kind < 0.44:
        stretch = s.RADIUS / odd_edge(rng)
        x, y = (axis * stretch + SIDE / 2 - 0.5 for axis in (s.X, s.Y))
        rgba = cv2.remap(rgba, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
    elif kind < 0.53:
        rgba[..., 3] *= _fragment(rng)
    elif kind < 0.8:
        hole = _hole(rng)
        if rng.random() < 0.4:  # cast cash has a bare field inside a broad rim
            field = cv2.GaussianBlur(rgba[..., :3], (0, 0), 3)
            rgba[..., :3] = field * s.emboss(rng, 1 - s.disc(rng.uniform(0.75, 0.93)), 1.5)
            rgba[..., :3] = _corroded(rng, _boldly_struck(rng, rgba[..., :3]))
        rgba[..., :3] *= s.emboss(rng, cv2.dilate(hole, np.ones((11, 11))), 1.2)
        rgba[..., 3] *= 1 - hole
    else:
        silver, gold = s.METALS[[0, 2]][rng.permutation(2)] * face.colour.mean() / 170
        centre = s.disc(rng.uniform(0.58, 0.76))
        ring = rgba[..., :3] * silver / face.colour
        if rng.random() < 0.5:  # washed out, as a scanner shows it
            ring = 0.55 * ring + 0.45 * rng.uniform(170, 245)
        plug = other.sizes[0][..., :3] * gold / other.colour * rng.uniform(0.75, 1.2)
        rgba[..., :3] = s.blend(ring, plug, centre) * s.emboss(rng, centre, rng.uniform(0, 1))
    return Sprite(rgba[..., :3], rgba[..., 3] / 255)


def _fragment(rng: Generator) -> Array:
    """What is left of a coin that was cut into halves or quarters, or that broke."""
    jagged = rng.choice([0.004, 0.05]) * (s.noise(rng, 7) + 0.3 * s.noise(rng, 25))
    beyond = s.X - rng.choice([0, 0, 0.3, 0.6])
    if rng.random() < 0.25:
        beyond = np.maximum(beyond, s.Y)
    return np.asarray((0.5 - (beyond + jagged) * s.RADIUS).clip(0, 1))


def _engraved(rng: Generator, rgb: Array) -> Array:
    """As a catalogue's plate shows it: in hard, raking light, and often in black and white."""
    detail = (rgb - cv2.GaussianBlur(rgb, (0, 0), 8)).mean(axis=2, keepdims=True)
    base = rgb if rng.random() < 0.5 else np.full_like(rgb, rng.uniform(90, 190))
    return np.asarray(base + detail * rng.uniform(30, 70) / (detail.std() + 1))


def _corroded(rng: Generator, rgb: Array) -> Array:
    """Patches of verdigris, earth or tarnish."""
    for _ in range(2):
        crust = s.noise(rng, int(rng.integers(4, 14))) + 0.6 * s.noise(rng, 50) - rng.uniform(0, 1)
        tint = s.PATINAS[rng.integers(len(s.PATINAS))] * (1 + 0.15 * s.noise(rng, 90)[..., None])
        rgb = s.blend(rgb, tint, (2 * crust).clip(0, rng.uniform(0.4, 0.9)))
    return rgb


def _boldly_struck(rng: Generator, rgb: Array) -> Array:
    """Long lines or large characters in high relief, which must not pass for a coin's edge."""
    ink = np.zeros((SIDE, SIDE), np.uint8)
    bold = int(rng.integers(2, 9))
    if rng.random() < 0.5:
        for _ in range(rng.integers(1, 5)):
            bend, along = rng.uniform(-0.6, 0.6, 3) * (1, 1, 0.9), np.linspace(-1, 1, 20)
            line = np.column_stack([along, np.polyval(bend, along)]) * s.RADIUS + SIDE / 2
            cv2.polylines(ink, [line.astype(np.int32)], False, 255, min(bold, 4))
    else:
        for middle in np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])[:: rng.integers(1, 3)]:
            places = SIDE / 2 + middle * 54 + rng.uniform(-18, 18, (7, 2))
            half = 14 * np.eye(2)[rng.integers(2, size=7)]
            strokes = np.stack([places - half, places + half], axis=1)
            cv2.polylines(ink, list(strokes.astype(np.int32)), False, 255, bold)
    relief = ink / np.float32(255) * s.disc(0.9)
    field = rng.choice([0.4, 1])  # a proof coin's mirror is dark
    raised = 1 + rng.uniform(-0.5, 0.6) / field * relief[..., None]
    return np.asarray(rgb * field * raised * s.emboss(rng, relief, rng.uniform(1, 3)))


def in_high_relief(rng: Generator, rgb: Array) -> Array:
    """A thick flan, domed or dished and worn smooth, whose slopes are bright or nearly black."""
    across, down = s.X - rng.normal(0, 0.07), s.Y - rng.normal(0, 0.07)
    die = np.hypot(across, down) + 0.03 * s.noise(rng, 5) - rng.uniform(0.55, 0.88)
    border = np.exp(-((die / rng.uniform(0.03, 0.09)) ** 2)) * rng.normal(0, 0.8)
    figure = s.disc(rng.uniform(0.25, 0.6) + 0.14 * s.noise(rng, 8)) * (1 + 0.4 * s.noise(rng, 13))
    height = figure + border + rng.normal(0, 1.5) * DISTANCE**2 - 3 * DISTANCE.clip(0, 1) ** 14
    down, across = np.gradient(cv2.GaussianBlur(height, (0, 0), rng.uniform(1.5, 3)))
    light = np.exp(rng.uniform(2, 6) * across - rng.uniform(1, 6) * np.hypot(across, down))
    worn = s.blend(rgb, cv2.GaussianBlur(rgb, (0, 0), 7), np.array(rng.uniform(0.2, 0.8)))
    return np.asarray(worn * light.clip(0.12, 1.7)[..., None] * 1.15, np.float32)


def odd_edge(rng: Generator, angles: Array = ANGLE, kind: float | None = None) -> Array:
    """The radius at each angle of a coin: polygonal, scalloped or hammered as `kind` nears 1."""
    kind = kind or rng.random()
    edge: Array
    if kind < 0.6:
        half = np.pi / rng.choice([4, 4, 4, 4, 4, 6, 7, 7, 8, 10, 12])
        polygon = np.cos(half) / np.cos(angles % (2 * half) - half)
        edge = np.minimum(polygon, 1 - (1 - np.cos(half)) * rng.uniform(0, 0.45))
    elif kind < 0.78:
        edge = 1 + rng.uniform(0.02, 0.05) * np.cos(rng.choice([8, 12]) * angles)
    else:
        waves = [
            rng.normal(0, 0.06 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 12)
        ]
        edge = 1 + np.sum(waves, axis=0)
    return np.asarray(edge / edge.max())


def _hole(rng: Generator) -> Array:
    """A cash coin's square, a round hole in the middle, or a piercing near the rim."""
    kind = rng.random()
    if kind < 0.15:
        gap = np.hypot(s.X - rng.uniform(0.62, 0.78), s.Y) - rng.uniform(0.05, 0.12)
        return np.asarray((0.5 - gap * s.RADIUS).clip(0, 1), np.float32)
    rough = 1 + rng.choice([0, 0.03, 0.1]) * s.noise(rng, 14)
    square = 1 / np.maximum(np.abs(np.cos(ANGLE)), np.abs(np.sin(ANGLE)))
    return s.disc(
        rough * rng.uniform(0.16, 0.44) * square if kind < 0.7 else rng.uniform(0.15, 0.3)
    )


def _device(rng: Generator) -> Array:
    if rng.random() < 0.4:
        return s.lettering(str(rng.choice([1, 2, 5, 10, 20, 50])), rng.uniform(45, 75), 6)
    bust = s.disc(rng.uniform(0.4, 0.6) + 0.12 * s.noise(rng, 7))
    relief: Array = bust * (0.8 + 0.25 * s.noise(rng, int(rng.integers(12, 30))))
    return relief


def legend(rng: Generator) -> Array:
    strip = np.zeros((s.RADIUS, 480), np.uint8)
    cv2.putText(strip, s.letters(rng, 40), (0, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.65, 255, 2)
    along, inward = (ANGLE / np.pi + 1) * 240, (1 - DISTANCE) * s.RADIUS
    return cv2.remap(strip, along, inward, cv2.INTER_LINEAR).astype(np.float32) / 255
