"""Scans of known geometry: drawn coins at exact places and sizes, for samples and measuring."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import faces, sprites
from segmentation.geometry.patches import Array, Patch, Shape
from segmentation.geometry.polygons import circle
from segmentation.measuring.currencies import Denomination

Disc = tuple[float, float, float]  # x, y, diameter
FINE = 4
COLOURS = {"copper": (184, 112, 78), "brass": (198, 168, 92), "silver": (184, 184, 186)}


def grid(rows: int, columns: int, diameter: float, pitch: float) -> list[Disc]:
    """Discs in reading order, in cells `pitch` wide."""
    return [
        ((c + 0.5) * pitch, (r + 0.5) * pitch, diameter)
        for r in range(rows)
        for c in range(columns)
    ]


def draw_tray(
    shape: Shape,
    coins: Sequence[Disc | list[Array]],
    seed: int = 0,
    paper: tuple[int, int, int] = (236, 234, 228),
    kinds: Sequence[Denomination] = (),
) -> Array:
    """(H, W, 3) uint8. A coin is a disc, or rings (outline, then holes); later ones lie on top.

    With `kinds`, the coins take their metals and names in turn; without, any metal and design.
    """
    rng = np.random.default_rng(seed)
    designs = [_minted(rng, kind) for kind in kinds] or [
        faces.draw_face(rng, plain=True) for _ in range(min(24, len(coins)))
    ]
    rgb = np.empty((*shape, 3), np.uint8)
    rgb[:] = np.tile(np.array(paper, np.uint8), (shape[1], 1))
    for index, coin in enumerate(coins):
        rings = [circle(*coin)] if isinstance(coin, tuple) else coin
        _strike(rgb, rings, designs[index % len(designs)])
    return rgb


def _minted(rng: Generator, kind: Denomination) -> sprites.Sprite:
    """A face that bears the coin's name."""
    number, _, unit = kind.name.upper().encode("ascii", "ignore").decode().partition(" ")
    relief = np.maximum.reduce([
        1 - sprites.disc(0.93),
        np.roll(sprites.lettering(number, 100 / max(2.2, len(number)), 4), -10, axis=0),
        np.roll(sprites.lettering(unit, 14), 36, axis=0),
    ])  # fmt: skip
    metals = (kind.metal or "silver").split("/")
    ring, centre = (np.array(COLOURS[metals[at]], np.float32) for at in (0, -1))
    colour = sprites.blend(ring, centre, sprites.disc(0.71))
    wear = 1 + 0.035 * (sprites.noise(rng, 5) + sprites.noise(rng, 18) + sprites.noise(rng, 70))
    light = sprites.emboss(rng, relief, 1.8) * wear[..., None]
    return sprites.Sprite(colour * light, sprites.disc(1))


def _strike(rgb: Array, rings: list[Array], design: sprites.Sprite) -> None:
    low, high = rings[0].min(axis=0), rings[0].max(axis=0)
    left, top = np.floor(low).clip(0).astype(int).tolist()
    under = rgb[top : int(high[1]) + 1, left : int(high[0]) + 1]
    height, width = under.shape[:2]
    fine = np.zeros((height * FINE, width * FINE), np.uint8)
    patch = Patch.from_rings([(ring - (left, top)) * FINE for ring in rings], fine.shape)
    fine[patch.window] = patch.mask * np.uint8(255)
    cover = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    source = design.at_least(float(max(high - low)))[..., :3]
    zoom = max(high - low) * sprites.SIDE / (2 * sprites.RADIUS * len(source))
    x, y = (low + high) / 2 - (left, top) - 0.5 - zoom * (len(source) - 1) / 2
    face = cv2.warpAffine(
        source,
        np.array([[zoom, 0, x], [0, zoom, y]]),
        (width, height),
        borderMode=cv2.BORDER_REPLICATE,
    )
    under[:] = cv2.blendLinear(face, under, cover, 1 - cover)
