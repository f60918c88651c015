"""Cut-out things that scenes are pasted from, and the colours and outlines they are given."""

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.geometry.patches import Array, Patch

SIDE = 192
RADIUS = 92  # leaves a margin for soft edges
METALS = np.array(
    [(185, 185, 190), (150, 148, 140), (200, 170, 90), (150, 125, 65), (190, 115, 75),
     (110, 70, 50), (75, 70, 62), (85, 105, 92), (215, 210, 200)],
    np.float32,
)  # fmt: skip
PATINAS = np.array([(80, 135, 115), (150, 125, 90), (45, 42, 40), (115, 65, 45)], np.float32)
# Polished coins that catch the lamp, or mirror a dark ceiling.
MIRRORED = [np.array(c, np.float32) for c in (
    (250, 225, 80), (245, 200, 110), (250, 160, 80), (245, 245, 240), (230, 245, 235),
    (35, 35, 35), (60, 35, 25), (55, 55, 45),
)]  # fmt: skip
Y, X = (np.indices((SIDE, SIDE), np.float32) + 0.5 - SIDE / 2) / RADIUS
DISTANCE = np.hypot(X, Y)
ANGLE = np.arctan2(Y, X)


class Sprite:
    """A thing that fills a SIDE x SIDE picture, kept at several sizes so that it shrinks cleanly.

    `rgb` must carry on a little past `alpha` (0 to 1), or pasting would leave a dark fringe.
    """

    def __init__(self, rgb: Array, alpha: Array) -> None:
        rgba = np.dstack([rgb, alpha * 255]).clip(0, 255).astype(np.uint8)
        self.colour = np.array(cv2.mean(rgba, rgba[..., 3])[:3], np.float32) + 1
        self.sizes = [
            cv2.resize(rgba, (side, side), interpolation=cv2.INTER_AREA)
            for side in (SIDE, 112, 72, 48, 32, 16, 8)
        ]

    def at_least(self, side: float) -> Array:
        return next((size for size in self.sizes[::-1] if len(size) >= side), self.sizes[0])


def cut_out(rgb: Array, coin: Patch) -> Sprite:
    """A photo's coin, trimmed a little so that no trace of its old background gives it away."""
    height, width = coin.mask.shape
    scale = 2 * RADIUS / max(height, width)
    shift = SIDE / 2 - 0.5 - scale * (np.array([width, height]) / 2 - 0.5)
    matrix = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    face = cv2.warpAffine(
        rgb[coin.window], matrix, (SIDE, SIDE), flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )  # fmt: skip
    alpha = cv2.warpAffine(coin.mask.astype(np.float32), matrix, (SIDE, SIDE))
    return Sprite(face, (cv2.GaussianBlur(alpha, (0, 0), 2.5) - 0.62) * 6)


def disc(radius: float | Array) -> Array:
    """The soft-edged inside of a radius (1 fills the sprite), which may vary with ANGLE."""
    inside: Array = np.clip((radius - DISTANCE) * RADIUS + 0.5, 0, 1).astype(np.float32)
    return inside


def blend(under: Array, over: Array, alpha: Array) -> Array:
    mixed: Array = under + (over - under.astype(np.float32)) * alpha[..., None]
    return mixed


def noise(rng: Generator, cells: int, side: int = SIDE) -> Array:
    """(side, side) smooth noise of about unit spread, with `cells` bumps across."""
    bumps = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(bumps, (side, side), interpolation=cv2.INTER_CUBIC)


def metal(rng: Generator) -> Array:
    colour: Array = METALS[rng.integers(len(METALS))] * rng.uniform(0.94, 1.06, 3)
    return colour.astype(np.float32)


def paint(rng: Generator) -> Array:
    """A colour of plastic or ink: mostly vivid, sometimes black or white."""
    if rng.random() < 0.3:
        return np.full(3, rng.choice([20, 35, 235, 245]), np.float32)
    hsv = np.array([[[rng.uniform(0, 360), rng.uniform(0.6, 1), rng.uniform(110, 255)]]])
    colour: Array = cv2.cvtColor(hsv.astype(np.float32), cv2.COLOR_HSV2RGB)[0, 0]
    return colour


def letters(rng: Generator, count: int) -> str:
    return "".join(rng.choice(list("ABCDEGHKMNOPRSTU0123456890"), count))


def lettering(text: str, height: float, bold: int = 2, side: int = SIDE) -> Array:
    """(side, side) ink from 0 to 1, with the text in the middle."""
    ink = np.zeros((side, side), np.uint8)
    font = cv2.FONT_HERSHEY_SIMPLEX
    (wide, tall), _ = cv2.getTextSize(text, font, height / 22, bold)
    corner = ((side - wide) // 2, (side + tall) // 2)
    cv2.putText(ink, text, corner, font, height / 22, 255, bold, cv2.LINE_AA)
    return ink.astype(np.float32) / 255


def emboss(rng: Generator, height: Array, strength: float) -> Array:
    """The brightness, around 1, of a relief lit from one side."""
    smooth = cv2.GaussianBlur(height.astype(np.float32), (0, 0), rng.uniform(0.9, 1.8))
    down, across = np.gradient(smooth)
    glint = rng.uniform(-1.2, 0.6) * np.hypot(down, across)
    light: Array = 1 + strength * (across + glint) + rng.uniform(-0.1, 0.2) * (smooth - 0.4)
    return light.clip(0.15, 2)[..., None]
