"""Closed curves that move together, as one array of complex points x + iy."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from segmentation.geometry.patches import Array

REMAP_ROWS = 30_000


class Rings:
    def __init__(self, rings: Sequence[Array]) -> None:
        self.points = np.concatenate(rings)
        self._link(np.array([len(ring) for ring in rings]))

    def _link(self, lengths: Array) -> None:
        self._ends = np.cumsum(lengths)
        self._lengths = lengths
        self._before, self._after = (
            np.arange(-1, self._ends[-1] - 1),
            np.arange(1, self._ends[-1] + 1),
        )
        self._before[self._ends - lengths] = self._ends - 1
        self._after[self._ends - 1] = self._ends - lengths

    def smooth(self, values: Array, passes: int = 1) -> Array:
        for _ in range(passes):
            values = (
                values.take(self._before, 0) + values.take(self._after, 0)
            ) * 0.25 + values * 0.5
        return values

    def outward(self) -> Array:
        along = self.smooth(self.points[self._after] - self.points[self._before])
        return np.asarray(1j * along / (np.abs(along) + 1e-9))

    def relax(self) -> None:
        """Take out the jitter, and put back what smoothing shrinks."""
        smooth = self.smooth(self.points, 2)
        self.points = smooth + self.smooth(self.points - smooth, 2)

    def subdivide(self) -> None:
        p, after = self.points, self.points[self._after]
        between = (9 * (p + after) - p[self._before] - after[self._after]) / 16
        self.points = np.column_stack([p, between]).ravel()
        self._link(2 * self._lengths)

    def split(self, values: Array) -> list[Array]:
        """Each ring's part of the values, of which there is one for each point."""
        return [values[start:end] for start, end in pairwise([0, *self._ends.tolist()])]

    def share(self, flags: Array) -> Array:
        """For each point, the share of its ring's points that have each of the (n, k) flags."""
        counts = np.add.reduceat(flags, self._ends - self._lengths, dtype=np.intp)
        return np.repeat(counts / self._lengths[:, None], self._lengths, axis=0)

    @property
    def xy(self) -> Array:
        """The points as an (n, 2) view."""
        return self.points.view(np.float64).reshape(-1, 2)


def sample(image: Array, points: Array) -> Array:
    places = (points - (0.5 + 0.5j)).astype(np.complex64).view(np.float32).reshape(*points.shape, 2)
    return np.concatenate(
        [
            cv2.remap(
                image,
                places[top : top + REMAP_ROWS],
                None,
                cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for top in range(0, len(places), REMAP_ROWS)
        ]
    )
