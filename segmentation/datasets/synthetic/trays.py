"""Scans of known geometry: drawn coins at exact places and sizes, for samples and measuring."""

from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.datasets.synthetic import faces, sprites
from segmentation.geometry.patches import Array, Patch, Shape
from segmentation.geometry.polygons import circle

Disc = tuple[float, float, float]  # x, y, diameter
FINE = 4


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
) -> Array:
    """(H, W, 3) uint8. A coin is a disc, or rings (outline, then holes); later ones lie on top."""
    rng = np.random.default_rng(seed)
    designs = [faces.draw_face(rng, plain=True) for _ in range(min(24, len(coins)))]
    rgb = np.empty((*shape, 3), np.uint8)
    rgb[:] = np.tile(np.array(paper, np.uint8), (shape[1], 1))
    for index, coin in enumerate(coins):
        rings = [circle(*coin)] if isinstance(coin, tuple) else coin
        _strike(rgb, rings, designs[index % len(designs)])
    return rgb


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
