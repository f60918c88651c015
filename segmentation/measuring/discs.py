"""Each coin as the ellipse that its disc makes in the picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.geometry.ellipses import unlike_an_ellipse
from segmentation.geometry.patches import Array
from segmentation.result import Coin

EDGE_ERROR_PX = 0.5


@dataclass(frozen=True)
class Discs:
    centres: Array  # (n, 2)
    axes: Array  # (n, 2, 2), symmetric: takes the unit circle to the ellipse
    whole: Array  # (n,) bool; a covered or cut-off coin is only a circle of about its size
    errors: Array  # (n,) how far each may be off, as a share of its size

    def __getitem__(self, which: Array) -> "Discs":
        return Discs(*(field[which] for field in vars(self).values()))

    def sample(self, most: int) -> Array:
        """The indices of at most so many coins from all over the picture, whole ones first."""
        scattered = np.arange(len(self.whole)) * 0.618 % 1
        return np.lexsort((scattered, ~self.whole))[:most]


def discs_of(coins: Sequence[Coin]) -> Discs:
    whole = np.array([not (coin.covered or coin.cut_off) for coin in coins])
    axes, strays = zip(*map(_fit, coins, whole), strict=True)
    errors = np.hypot(strays, EDGE_ERROR_PX / np.trace(np.array(axes), axis1=1, axis2=2))
    return Discs(np.array([coin.center for coin in coins]), np.array(axes), whole, errors)


def _fit(coin: Coin, whole: bool) -> tuple[Array, float]:
    """The ellipse of the outline's area and moments, and how far the outline strays from it."""
    if not whole:
        return np.eye(2) * max(1, (coin.diameter_px * coin.shortest_px) ** 0.5) / 2, 0.025
    points = (coin.outline - coin.center).astype(np.float32)
    m = cv2.moments(points)
    xx, xy, yy = m["nu20"] + 1e-6, m["nu11"], m["nu02"] + 1e-6
    # A 2 x 2 matrix's square root is a multiple of itself plus the root of its determinant.
    root = (xx * yy - xy**2) ** 0.5
    xx, yy = xx + root, yy + root
    shape = np.array([[xx, xy], [xy, yy]]) / (xx * yy - xy**2) ** 0.5
    radius = max(0.5, (m["m00"] / np.pi) ** 0.5)
    return shape * radius, unlike_an_ellipse(m) ** 0.5 / 2
