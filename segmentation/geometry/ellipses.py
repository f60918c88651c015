"""Many ellipses at once. Points are complex numbers, with a row of them for each ellipse."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from segmentation.geometry.patches import Array

TOWARDS_A_CIRCLE = 1e-5 * np.diag([1, 1, 1e-9, 1e-9, 1e-9])  # decides only on a short arc
FLATTEST = 0.995  # an ellipse twenty times as long as it is wide


@dataclass(frozen=True)
class Ellipses:
    """Each is `centre + radius * u + skew * conj(u)`, as u goes round the unit circle."""

    centre: Array  # (n, 1) complex
    radius: Array  # (n, 1)
    skew: Array  # (n, 1) complex

    @classmethod
    def fit(cls, points: Array, weights: Array | None = None) -> Self:
        middle = points.mean(axis=1, keepdims=True)
        scale = np.abs(points - middle).mean(axis=1, keepdims=True) + 1e-9
        z = (points - middle) / scale
        square = z * z
        terms = np.stack([square.real, square.imag, z.real, z.imag, np.ones(z.shape)], axis=1)
        weighted = terms if weights is None else terms * (weights[:, None] + 1e-9)
        ridge = TOWARDS_A_CIRCLE * z.shape[1]
        # |z|² + Re(w̄ z²) + Re(ḡ z) + constant = 0
        solved = np.linalg.solve(
            weighted @ terms.swapaxes(1, 2) + ridge, -weighted @ np.abs(square)[..., None]
        )
        w, g = solved[:, 0] + 1j * solved[:, 1], solved[:, 2] + 1j * solved[:, 3]
        flatness = np.minimum(np.abs(w), FLATTEST)
        direction = np.exp(1j * np.angle(w))
        centre = (flatness * direction * g.conj() - g) / (2 * (1 - flatness**2))
        level = np.maximum(-(g.conj() * centre).real / 2 - solved[:, 4], 1e-9)
        short, long = (scale * np.sqrt(level / (1 + sign * flatness)) for sign in (1, -1))
        return cls(middle + scale * centre, (long + short) / 2, direction * (short - long) / 2)

    @classmethod
    def fit_most(cls, points: Array, weights: Array, tolerance: Array) -> Self:
        """The fit that cares little for points which stray by more than the (n, 1) `tolerance`."""
        fit = cls.fit(points, weights)
        for slack in (1.5, 1):
            fit = cls.fit(
                points, weights / (1 + (fit.stray(points) / (slack * tolerance)) ** 2) ** 2
            )
        return fit

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.centre[rows], self.radius[rows], self.skew[rows])

    @property
    def longest(self) -> Array:
        return np.asarray(2 * (self.radius + np.abs(self.skew)))

    @property
    def shortest(self) -> Array:
        return np.asarray(2 * (self.radius - np.abs(self.skew)))

    def points(self, count: int) -> Array:
        u = _unit_circle(count)
        return np.asarray(self.centre + self.radius * u + self.skew * u.conj())

    def nearest(self, points: Array) -> Array:
        """Where the line from the centre through each point meets the ellipse."""
        z = points - self.centre
        u = (self.radius * z - self.skew * z.conj()) / (self.radius**2 - np.abs(self.skew) ** 2)
        return np.asarray(self.centre + z / (np.abs(u) + 1e-9))

    def stray(self, points: Array) -> Array:
        return np.asarray(np.abs(points - self.nearest(points)))


@cache
def _unit_circle(count: int) -> Array:
    return np.asarray(np.exp(2j * np.pi / count * np.arange(count)))


def unlike_an_ellipse(m: Mapping[str, float]) -> float:
    """From a shape's moments: 0 for an ellipse, which has the most area for its spread."""
    spread = math.sqrt(max(1.0, m["mu20"] * m["mu02"] - m["mu11"] ** 2))
    return max(0.0, 1 - m["m00"] ** 2 / (4 * math.pi * spread))
