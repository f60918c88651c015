"""A rim unrolled: the pixels across a smooth guide, which is how the edge network sees them.

A guide runs with the metal on its right: clockwise round a coin, and the other way round a hole.
The network takes what `as_inputs` makes of strips, which have the metal first in each row. It gives
`places`, (N, ARC, ACROSS + 2): for every other row, the logits of the edge's column, then that the
edge is the coin's own and not that of something on top, then that the whole coin is round.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.patches import Array
from segmentation.geometry.rings import as_corners, outward, resample, signed_area, smooth, steps

ACROSS = 32
ARC, OVERLAP = 64, 4  # places in a strip, and those at each end that are only context
PLACES = ARC - 2 * OVERLAP
OWN, ROUND = ACROSS, ACROSS + 1
NEARLY_AN_ELLIPSE = 0.5  # of the reach
LEAST_REACH_PX = 3.0
GREY, SPREAD = 128, 36  # the mean and the contrast that every strip is brought to
FLATTEST = 8  # grey levels, added to a strip's own contrast so that noise is not amplified
# From a row's middle and its reach, as four numbers, to the x and y of each of its columns.
_SPREAD = np.kron([np.ones(ACROSS), np.linspace(-1, 1, ACROSS)], np.eye(2)).astype(np.float32)


@dataclass(frozen=True)
class Pass:
    arcs: int  # strips to a ring
    reach: float  # to each side of the guide, as a share of the coin's diameter
    waves: int  # the finest ripples that the guide follows
    coin_px: int  # the coin's width that it would like to see


COARSE, FINE, FINEST = Pass(1, 0.11, 10, 120), Pass(3, 0.06, 28, 220), Pass(7, 0.03, 90, 400)


@dataclass(frozen=True)
class Guides:
    points: Array  # (n, 2 x PLACES x arcs) complex
    across: Array  # the same shape: from each point to the strip's outer side

    @classmethod
    def along(cls, rings: Sequence[Array] | Array, sizes: Array, step: Pass) -> Self:
        """`sizes` is (n, 1): the diameter of the coin that each ring belongs to."""
        count = 2 * PLACES * step.arcs
        points = resample(rings, count)
        length = np.abs(steps(points)).sum(axis=1, keepdims=True) + 1e-9
        points = smooth(points, np.clip(step.waves * length / (np.pi * sizes), 3, step.waves))
        area = signed_area(points)
        # A strip must not reach the far side of a small hole or a thin crescent.
        thickness = 2 * np.abs(area) / length
        reach = np.maximum(np.minimum(step.reach * sizes, 0.9 * thickness), LEAST_REACH_PX)
        if step is COARSE:
            # Along an ellipse, a round coin's edge is a straight line or a gentle wave.
            ellipses = Ellipses.fit(points)
            is_near = ellipses.stray(points).max(axis=1, keepdims=True) < NEARLY_AN_ELLIPSE * reach
            points = np.where(is_near & (area > 0), ellipses.points(count), points)
        return cls(points, outward(points) * reach)

    def unroll(self, image: Array, origin: complex = 0, step: float = 1) -> Array:
        """(n x arcs, 2 x ARC, ACROSS, ...) from an image with this corner and pixel size."""
        count = self.points.shape[1]
        rows = (np.arange(0, count, 2 * PLACES)[:, None] + np.arange(2 * ARC) - 2 * OVERLAP) % count
        middles = (self.points[:, rows] - origin) / step - (0.5 + 0.5j)
        ends = np.stack([middles, self.across[:, rows] / step], axis=-1)
        places = as_corners(ends).reshape(-1, 4).astype(np.float32) @ _SPREAD
        places = places.reshape(-1, 2 * ARC * ACROSS, 2)
        strips = cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return strips.reshape(-1, 2 * ARC, ACROSS, *image.shape[2:])

    def at(self, moved: Array) -> Array:
        """(n, PLACES x arcs): the network's places, each moved by a share of the reach."""
        return np.asarray(self.points[:, ::2] + self.across[:, ::2] * moved)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.points[rows], self.across[rows])


def as_inputs(strips: Array) -> dict[str, Array]:
    """Each strip at one colour and contrast, and as `light` the colour and contrast that it had."""
    even, light = np.empty_like(strips), np.empty((len(strips), 1, 1, 4), np.float32)
    matrix = np.zeros((3, 4))
    for strip, evened, taken in zip(strips, even, light.reshape(-1, 4), strict=True):
        mean, deviation = cv2.meanStdDev(strip[::4])
        taken[:3], taken[3] = mean[:, 0], sum(deviation[:, 0].tolist()) / 3 + FLATTEST
        gain = matrix[0, 0] = matrix[1, 1] = matrix[2, 2] = SPREAD / taken[3]
        matrix[:, 3:] = GREY - gain * mean
        cv2.transform(strip, matrix, evened)
    return {"strips": even, "light": np.log(light + FLATTEST) - np.float32(4)}
