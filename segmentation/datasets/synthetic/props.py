"""Things that lie among coins and are not coins, most of them round."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import sprites as s
from segmentation.datasets.synthetic.sprites import ANGLE, DISTANCE, SIDE, Sprite, X, Y
from segmentation.geometry.patches import Array


def _flat(colour: Array) -> Array:
    return np.full((SIDE, SIDE, 3), colour, np.float32)


def _dots(places: Array, radius: float) -> Array:
    ink = np.zeros((SIDE, SIDE), np.uint8)
    for x, y in (places * s.RADIUS + SIDE / 2).astype(int).tolist():
        cv2.circle(ink, (x, y), round(radius * s.RADIUS), 255, -1, cv2.LINE_AA)
    return ink.astype(np.float32) / 255


def _card(width: float, height: float) -> Array:
    return np.asarray((np.abs(X) < width) & (np.abs(Y) < height), np.float32)


def ring(rng: Generator) -> Sprite:
    """A finger ring, key ring or rubber band."""
    outer = 0.95 + rng.choice([0, 0.04]) * np.cos(2 * ANGLE) * np.cos(ANGLE + rng.uniform(0, 6))
    band = s.disc(outer) - s.disc(outer - rng.uniform(0.06, 0.3))
    colour = s.metal(rng) * rng.uniform(0.4, 1.2) if rng.random() < 0.65 else s.paint(rng)
    shine = 1 + rng.uniform(0, 0.4) * s.noise(rng, 6)[..., None]
    return Sprite(colour * shine * s.emboss(rng, band, 1.5), band)


def cap(rng: Generator) -> Sprite:
    """A bottle cap, counter, sticker or logo."""
    crimp = rng.choice([0, 0, 0.03]) * np.cos(21 * ANGLE)
    rgb = _flat(s.paint(rng))
    for _ in range(rng.integers(3)):
        ink = s.lettering(s.letters(rng, int(rng.integers(1, 5))), rng.uniform(25, 70), 5)
        shape = s.disc(rng.uniform(0.3, 0.85) + rng.choice([0, 0.15]) * s.noise(rng, 5))
        rgb = s.blend(rgb, s.paint(rng), ink if rng.random() < 0.6 else shape)
    step = s.disc(rng.uniform(0.7, 0.92)) * rng.choice([-1, 1]) + crimp * 15 * (DISTANCE > 0.85)
    return Sprite(rgb * s.emboss(rng, step, rng.uniform(0, 1.5)), s.disc(0.97 + crimp))


def badge(rng: Generator, picture: Array) -> Sprite:
    """A badge, lid or round print that bears a (SIDE, SIDE, 3) picture."""
    rgb = picture.astype(np.float32)
    if rng.random() < 0.5:
        rgb = s.blend(
            _flat(s.paint(rng)),
            rgb,
            s.disc(rng.uniform(0.5, 0.9) + rng.choice([0, 0.2]) * s.noise(rng, 6)),
        )
    return Sprite(rgb * s.emboss(rng, s.disc(0.92), rng.uniform(0, 1)), s.disc(1))


def button(rng: Generator) -> Sprite:
    turns = np.arange(4)[:: rng.choice([1, 2])] * np.pi / 2
    holes = _dots(np.c_[np.cos(turns), np.sin(turns)] * rng.uniform(0.2, 0.3), 0.1)
    colour = s.blend(s.paint(rng), s.metal(rng), np.array(rng.choice([0.3, 0.3, 0.9])))
    colour = colour * (1 + rng.choice([0, 0.15]) * s.noise(rng, 5)[..., None])  # horn and pearl
    dish = s.emboss(rng, 1 - s.disc(rng.uniform(0.6, 0.85)) - holes, 1.2)
    return Sprite(colour * dish, s.disc(1) * (1 - holes))


def watch(rng: Generator) -> Sprite:
    dial = s.paint(rng)
    ink = (np.cos(12 * ANGLE) > 0.88) & (np.abs(DISTANCE - 0.68) < 0.08)
    for length in (0.45, 0.65):
        turn = ANGLE - rng.uniform(0, 7)
        ink |= (np.abs(np.sin(turn)) * DISTANCE < 0.03) & (np.cos(turn) > 0) & (length > DISTANCE)
    face = s.blend(_flat(dial), 255 - dial, ink.astype(np.float32))
    bezel = s.metal(rng) * (1 + 0.25 * s.noise(rng, 6)[..., None])
    return Sprite(s.blend(bezel, face, s.disc(0.84)), s.disc(1))


def die(rng: Generator) -> Sprite:
    colour = s.paint(rng)
    grid = np.array([(x, y) for x in (-0.4, 0, 0.4) for y in (-0.4, 0, 0.4)])
    pips = _dots(grid[rng.permutation(9)[: rng.integers(1, 7)]], 0.14)
    body = _card(0.78, 0.78) * s.disc(rng.uniform(0.85, 1))
    rgb = s.blend(_flat(colour), np.full(3, 250 if colour.mean() < 170 else 20), pips)
    return Sprite(rgb * s.emboss(rng, _card(0.6, 0.65), 1), body)


def ball(rng: Generator) -> Sprite:
    """A bead, sweet or marble."""
    shade = 1.15 - rng.uniform(0.2, 0.6) * np.hypot(X + 0.3, Y + 0.3)[..., None] ** 2 / 2
    glint = np.exp(-(np.hypot(X + 0.3, Y + 0.35) ** 2) / rng.uniform(0.005, 0.08))[..., None]
    return Sprite(s.paint(rng) * shade + rng.uniform(0, 250) * glint, s.disc(1))


def bead(rng: Generator) -> Sprite:
    """A plastic wheel, bead or washer, which must not pass for a holed coin."""
    body = s.disc(1) - s.disc(rng.uniform(0.12, 0.4))
    shine = 1 + rng.uniform(0, 0.12) * s.noise(rng, 4)[..., None]
    return Sprite(s.paint(rng) * shine * s.emboss(rng, body, rng.uniform(0, 2)), body)


def stud(rng: Generator) -> Sprite:
    """A drawing pin, glass pebble or polished cap: a coin's colour, but domed and smooth."""
    folds = np.abs(s.noise(rng, int(rng.integers(3, 5)))) ** rng.uniform(0.4, 1)
    glint = np.exp(-((X - rng.uniform(0, 0.5)) ** 2 + Y**2) / rng.uniform(0.01, 0.1))
    light = (0.55 + 0.5 * folds) * (1.1 - 0.4 * DISTANCE**2) + rng.uniform(0.3, 1.2) * glint
    return Sprite((0.75 * s.metal(rng) + 0.25 * s.paint(rng)) * light[..., None], s.disc(1))


def pill(rng: Generator) -> Sprite:
    """A tablet, or a screw's head: bare, or with a slot, a cross or a few letters."""
    slots = np.minimum(np.abs(X), np.abs(Y) + rng.choice([0, 9])) < rng.uniform(0.03, 0.1)
    imprint = s.lettering(s.letters(rng, int(rng.integers(1, 4))), rng.uniform(28, 55), 5)
    mark = (slots * s.disc(rng.uniform(0.5, 1)), imprint, 0 * imprint)[rng.integers(3)]
    tint = rng.choice([0.05, 0.25, 0.6])
    colour = tint * s.paint(rng) + (1 - tint) * rng.uniform(170, 250)
    light = s.emboss(rng, s.disc(0.88) - mark, rng.uniform(0.3, 2.5))
    dome = 1 - rng.uniform(0, 0.25) * np.hypot(X + 0.3, Y)[..., None] ** 2
    oval = 1 / np.hypot(np.cos(ANGLE), np.sin(ANGLE) * rng.choice([1, 1, 1, 1.5, 2.3]))
    return Sprite(colour * light * dome, s.disc(oval))


def stone(rng: Generator) -> Sprite:
    """A game's black or white stone."""
    glint = np.exp(-(np.hypot(X + 0.3, Y + 0.35) ** 2) / rng.uniform(0.03, 0.4))[..., None]
    shade = 1 - rng.uniform(0.03, 0.35) * np.hypot(X + 0.2, Y + 0.2)[..., None] ** 2
    colour = rng.choice([22, 40, 185, 215, 240]) * rng.uniform(0.93, 1.07, 3)
    return Sprite(colour * shade + rng.uniform(0, 90) * glint, s.disc(1))


def chip(rng: Generator) -> Sprite:
    """A poker chip, with spots around its rim and a printed inlay."""
    spots = (np.cos(rng.choice([4, 6, 8, 12]) * ANGLE) > rng.uniform(0, 0.8)) * (1 - s.disc(0.78))
    rgb = s.blend(_flat(s.paint(rng)), 0.3 * s.paint(rng) + 175, spots)
    inlay = rng.uniform(0.45, 0.68)
    rgb = s.blend(rgb, s.paint(rng), s.disc(inlay) - rng.choice([0, 1]) * s.disc(inlay - 0.06))
    rgb = s.blend(rgb, s.paint(rng), s.lettering(s.letters(rng, 2), rng.uniform(20, 45), 5))
    return Sprite(rgb * s.emboss(rng, s.disc(inlay), 0.5), s.disc(1))


def shell(rng: Generator) -> Sprite:
    """A cockle: ribs that fan out from the hinge, crossed by rings of growth."""
    fan, age = np.arctan2(X, Y + 1.05), np.hypot(X, Y + 1.05)
    ribs = np.cos(fan * rng.uniform(15, 45)) * rng.uniform(0, 0.2)
    rings = np.cos(age * rng.uniform(6, 25)) * rng.uniform(0.02, 0.12)
    colour = np.array([230, 212, 190]) * rng.uniform(0.6, 1.08) * rng.uniform(0.93, 1.05, 3)
    light = 1 + ribs + rings - 0.2 * DISTANCE**2
    return Sprite(colour * light[..., None], s.disc(0.9 + 0.08 * np.sin(3 * ANGLE)))


def ticket(rng: Generator) -> Sprite:
    """A museum's paper ticket, square or round."""
    paper = _flat(np.array([240, 234, 215]) * rng.uniform(0.85, 1.05))
    for row in (-36, 0, 36):
        line = s.lettering(s.letters(rng, int(rng.integers(2, 8))), rng.uniform(12, 20))
        paper = s.blend(paper, np.array([30, 30, 60]), np.roll(line, row, axis=0))
    return Sprite(paper, s.disc(1) if rng.random() < 0.5 else _card(0.95, rng.uniform(0.5, 0.95)))


def chart(rng: Generator) -> Sprite:
    """A colour chart or a scale bar."""
    if rng.random() < 0.5:
        squares, height = np.array([[s.paint(rng) for _ in range(6)] for _ in range(6)]), 0.68
    else:
        squares, height = np.dstack([np.indices((8, 8)).sum(axis=0) % 2 * 220 + 20] * 3), 0.24
    rgb = cv2.resize(squares.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    return Sprite(rgb, _card(1, height))


def holder(rng: Generator) -> Sprite:
    """What a coin is laid in or on: a felt well, a clear capsule or a ticket.

    Bare pale discs are left out, as they teach that a bimetallic coin's ring is no part of it.
    """
    if rng.random() < 0.3:
        return ticket(rng)
    inner = s.disc(rng.uniform(0.85, 0.96))
    if rng.random() < 0.25:
        glints = 1 + 0.3 * s.noise(rng, 6)[..., None]
        plastic = _flat(np.full(3, rng.uniform(150, 240))) * glints * s.emboss(rng, inner, 2)
        return Sprite(plastic, (s.disc(1) - 0.9 * inner) * rng.uniform(0.4, 0.8))
    paint = s.paint(rng)
    colour = paint * rng.uniform(0.5, 1) * (1 if np.ptp(paint) else 0.2)  # white becomes dark
    nap = 1 + rng.uniform(0, 0.08) * s.noise(rng, 90)[..., None]
    return Sprite(colour * nap * s.emboss(rng, 1 - inner, rng.uniform(0, 3)), s.disc(1))


def stick(rng: Generator) -> Sprite:
    """A pen, nail or key shaft."""
    width = rng.uniform(0.03, 0.09)
    colour = s.paint(rng) if rng.random() < 0.7 else s.metal(rng)
    return Sprite(colour * (1.1 - 0.4 * (Y[..., None] / width).clip(-1, 1) ** 2), _card(1, width))


def scrap(rng: Generator) -> Sprite:
    """A clip, screw or other bit of metal that has a coin's colour and not its shape."""
    body = (s.noise(rng, 6) > 0.3) * _card(0.95, rng.uniform(0.25, 0.6))
    shine = 1 + 0.3 * s.noise(rng, 14)[..., None]
    return Sprite(s.metal(rng) * shine * s.emboss(rng, body, 2), body)


ROUND: tuple[Callable[[Generator], Sprite], ...] = (
    ring,
    ring,
    ring,
    cap,
    cap,
    cap,
    button,
    button,
    watch,
    die,
    ball,
    bead,
    stud,
    pill,
    pill,
    pill,
    stone,
    chip,
    shell,
    button,
    ticket,
    chart,
    scrap,
)
