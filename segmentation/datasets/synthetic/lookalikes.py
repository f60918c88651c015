"""Things that are not coins, laid out as coins are: touching, heaped and stacked."""

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import props
from segmentation.datasets.synthetic import sprites as s
from segmentation.datasets.synthetic.canvas import Canvas, Setting, rotation
from segmentation.datasets.synthetic.faces import legend
from segmentation.datasets.synthetic.materials import Materials, pick, random_view
from segmentation.datasets.synthetic.scenes import lay_out
from segmentation.datasets.synthetic.sprites import ANGLE, SIDE, Sprite
from segmentation.geometry.patches import Array


def draw_lookalikes(rng: Generator, materials: Materials, side: int) -> Array:
    rgb, size = materials.background(rng, side), side * np.exp(rng.uniform(-2.6, -0.9))
    canvas = Canvas(
        rng, rgb, np.zeros((side, side), np.int32), Setting.random(rng, tilt=rng.random() < 0.45)
    )
    if rng.random() < 0.12:
        _play(rng, canvas, size / 2)
        return rgb
    alike = [_thing(rng, materials) for _ in range(rng.choice([1, 2, 3]))]
    count, view = (
        min(16, round((side / size) ** 2 * rng.uniform(0.2, 0.7)) + 1),
        canvas.setting.view,
    )
    tallest = rng.choice([1, 1, 1, 1, 4, 12])
    laid = lay_out(rng, min(count, 48 // tallest), size, side, view, rng.random() < 0.25)
    for centre, diameter, _ in laid:
        thing, light = pick(rng, alike), rng.uniform(0.7, 1.25)
        for level in range(rng.integers(tallest) + 1):
            place = centre - level * size * canvas.setting.side + rng.normal(0, 0.015 * size, 2)
            canvas.paste(thing, place, diameter, colour=thing.colour * light, coin=False)
    return rgb


def _play(rng: Generator, canvas: Canvas, size: float) -> None:
    """Two players' pieces on a ruled board."""
    pose = (canvas.setting.view + np.eye(2)) / 2 @ rotation(rng.uniform(0, 7)) * size * 1.04
    middle, lines = len(canvas.rgb) / 2, np.arange(-5, 6)
    if rng.random() < 0.7:
        canvas.rgb[:] = canvas.rgb // 8 + np.array([185, 145, 85]) * rng.uniform(0.6, 1.15)
    ends = np.array([[(n, -5), (n, 5)] for n in lines])
    ruled = np.concatenate([ends, ends[..., ::-1]]) @ pose.T + middle
    cv2.polylines(canvas.rgb, list(ruled.astype(np.int32)), False, (40, 30, 20), 1, cv2.LINE_AA)
    pieces = [props.stone(rng) for _ in range(4)]
    for place in np.unique(rng.choice(lines, (rng.integers(10, 70), 2)), axis=0):
        piece, centre = pick(rng, pieces), pose @ (place + rng.normal(0, 0.04, 2)) + middle
        canvas.paste(piece, centre, size, colour=piece.colour, coin=False)


def _thing(rng: Generator, materials: Materials) -> Sprite:
    kind = rng.random()
    if kind < 0.33:
        return _printed(rng, materials)
    if kind < 0.55:
        return pick(rng, (props.pill, props.stone))(rng)
    return pick(rng, materials.lures) if materials.lures and kind < 0.8 else materials.prop(rng)


def _printed(rng: Generator, materials: Materials) -> Sprite:
    """A casino's chip, a badge or a label: a coin's layout, in flat inks."""
    inks = [0.75 * s.paint(rng) + 0.25 * rng.uniform(60, 255) for _ in range(3)]
    inks.append(rng.uniform(170, 245) * rng.uniform(0.92, 1.04, 3))
    rgb, radius = np.full((SIDE, SIDE, 3), inks[0], np.float32), rng.uniform(0.72, 0.86)
    turns = rng.choice([3, 4, 6, 8, 12]) * ANGLE
    for width in np.sort(rng.uniform(-0.2, 0.95, rng.integers(3))):
        rgb = s.blend(rgb, pick(rng, inks[1:]), (np.cos(turns) > width) * (1 - s.disc(radius)))
    for _ in range(rng.integers(1, 4)):
        radius *= rng.uniform(0.75, 0.95)
        dashes = np.cos(2 * turns) > rng.choice([-2, -2, -2, 0])
        rgb = s.blend(rgb, pick(rng, inks[1:]), s.disc(radius) * dashes)
    if rng.random() < 0.5:  # a ring of pips or suits
        spacing = 2 * np.pi / rng.choice([6, 8, 12, 16, 24])
        ring, along = rng.uniform(0.55, 0.9), ANGLE % spacing - spacing / 2
        pips = np.hypot(s.DISTANCE - ring, along * ring) < rng.uniform(0.04, 0.11)
        rgb = s.blend(rgb, pick(rng, inks), pips.astype(np.float32))
    if materials.negatives and rng.random() < 0.4:
        picture = random_view(rng, pick(rng, materials.negatives), SIDE).astype(np.float32)
        rgb = s.blend(rgb, picture, s.disc(radius * (1 + rng.choice([0, 0.3]) * s.noise(rng, 7))))
    words = s.lettering(s.letters(rng, int(rng.integers(1, 8))), rng.uniform(12, 32), 3)
    rgb = s.blend(rgb, s.paint(rng), words * s.disc(radius))
    rgb = s.blend(rgb, pick(rng, inks), legend(rng) * (rng.random() < 0.4))
    return Sprite(rgb * s.emboss(rng, s.disc(radius), rng.uniform(0, 0.6)), s.disc(1))
