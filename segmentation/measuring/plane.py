"""How the camera sees the table, from the coins' own ellipses.

A view is six numbers: the table's slope across and down (the tangents of its tilt), the lens's
width (the half diagonal over the focal length), how much of the coins' side walls the outlines take
in (as a share of a diameter), and two for a stretch that all outlines share, as from a shadow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.geometry.patches import Array, Shape
from segmentation.measuring.discs import Discs

SLOPE, LENS, WALL, STRETCH = slice(0, 2), 2, 3, slice(4, 6)
# What to expect of a hand-held phone, and of a scanner or a distant camera.
USUAL = np.array([0, 0, 0.7, 0.06, 0, 0])
PHONE_SPREAD = np.array([0.25, 0.25, 0.22, 0.04, 0.008, 0.008])
FLAT = np.zeros(6)
FLAT_SPREAD = np.array([0, 0, 0, 0, 0.008, 0.008])
FLAT_CHANCE = 0.3
ROUGHNESS = 2.0 ** np.arange(-1.5, 4, 0.5)  # of a photo's outlines, beside their stated errors
TAIL = 4  # degrees of freedom of Student's t: a few outlines are much worse than the rest
MOST_COINS = 40
# Short of any of these, the picture is measured as a flat one.
LEAST_DISCS, LEAST_CHANCE, LEAST_DEGREES = 3, 0.8, 1
DISC_ERROR = 0.02  # a coin that is further from an ellipse may not have been round at all
NUDGE = 1e-4
AS_COMPLEX = np.array([1, 1j])


@dataclass(frozen=True)
class Plane:
    """One account of the ellipses."""

    view: Array  # (6,)
    covariance: Array  # (6, 6)
    log_chance: float = 0.0

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.arctan(np.hypot(*self.view[SLOPE]))))


SCANNER = Plane(FLAT, np.zeros((6, 6)))


def rectify(views: Array, discs: Discs, shape: Shape) -> tuple[Array, Array]:
    """The coins as they lie on the table, under each of (v, 6) views; both results are (v, n).

    The first is the logarithm of each size, in the pixels of the picture's centre. The second is
    complex: its length is near the logarithm of the long axis over the short one.
    """
    slope, stretch = (views[:, None, part] @ AS_COMPLEX for part in (SLOPE, STRETCH))
    lens, wall = views[:, None, LENS], views[:, None, WALL]
    rays = (discs.centres - np.array(shape[::-1]) / 2) @ AS_COMPLEX * lens * 2 / np.hypot(*shape)
    nearness = np.maximum(1 + (rays * slope.conj()).real, 0.05)
    secant = np.sqrt(1 + np.abs(slope) ** 2)

    def unsquashed(step: Array) -> Array:
        return np.asarray(step + slope * (step * slope.conj()).real / (1 + secant))

    axes = (AS_COMPLEX @ discs.axes).T[:, None]
    across, down = unsquashed(axes - rays / nearness * (axes * slope.conj()).real)
    ovality = (across**2 + down**2) / (np.abs(across) ** 2 + np.abs(down) ** 2)
    size = 2 * np.sqrt(np.abs((across.conj() * down).imag)) / nearness
    # Seen from aside, a coin's wall lengthens it along the line of sight.
    lean = secant * unsquashed(rays) / nearness - slope
    ovality -= wall * lean**2 / (np.abs(lean) + 1e-9) + stretch
    return np.log(size) - wall * np.abs(lean) / 2, ovality


def log_sizes(view: Array, discs: Discs, shape: Shape) -> tuple[Array, Array]:
    """`rectify`'s (n,) sizes under one view, and how they change with it, (n, 6)."""
    sizes, _ = rectify(_nudged(view), discs, shape)
    return sizes[0], (sizes[1:] - sizes[0]).T / NUDGE


def find_planes(discs: Discs, shape: Shape) -> list[Plane]:
    """The flat account and one or two tilted ones, with chances that add up to 1."""
    chosen = discs.sample(MOST_COINS)
    discs = discs[chosen[discs.whole[chosen]]]
    ovality = rectify(FLAT[None], discs, shape)[1][0]
    # Coins are squashed alike whether the table slopes up or down, so try both.
    guess = 1j * np.sqrt(2 * ovality.sum() / max(1, len(ovality))) + 0.01
    starts = [USUAL + sign * np.array([guess.real, guess.imag, 0, 0, 0, 0]) for sign in (1, -1)]
    tilted = [_fit(s, USUAL, PHONE_SPREAD, 1 - FLAT_CHANCE, discs, shape) for s in starts]
    gap = (tilted[0].view - tilted[1].view)[SLOPE]
    if gap @ np.linalg.solve(tilted[0].covariance[SLOPE, SLOPE], gap) < 1:
        tilted = [max(tilted, key=lambda plane: plane.log_chance)]
    planes = [_fit(FLAT, FLAT, FLAT_SPREAD, FLAT_CHANCE, discs, shape), *tilted]
    whole = np.logaddexp.reduce([plane.log_chance for plane in planes])
    return [Plane(plane.view, plane.covariance, plane.log_chance - whole) for plane in planes]


def known_tilt(planes: Sequence[Plane], discs: Discs) -> Plane | None:
    """The tilted plane, if the coins leave little doubt of one."""
    best = max(planes, key=lambda plane: plane.log_chance)
    count = (discs.whole & (discs.errors < DISC_ERROR)).sum()
    is_known = count >= LEAST_DISCS and best.log_chance > np.log(LEAST_CHANCE)
    return best if is_known and best.degrees >= LEAST_DEGREES else None


def _fit(
    view: Array, usual: Array, spread: Array, chance: float, discs: Discs, shape: Shape
) -> Plane:
    """The view near `view` that makes the coins roundest, by Gauss-Newton; Laplace's evidence."""
    variances = (ROUGHNESS[:, None] * np.hypot(discs.errors, 0.003)) ** 2
    offset = (view - usual) / np.where(spread, spread, 1)  # in units of `spread`
    for _ in range(12):
        view = usual + offset * spread
        ovality = rectify(_nudged(view), discs, shape)[1]
        misses, slopes = ovality[0], (ovality[1:] - ovality[0]) / NUDGE * spread[:, None]
        excess = 1 + np.abs(misses) ** 2 / variances / TAIL
        fits = -(np.log(variances) + (TAIL / 2 + 1) * np.log(excess)).sum(axis=1)
        fits -= np.log(ROUGHNESS) ** 2 / 2
        weighted = slopes.conj() * ((1 + 2 / TAIL) / (variances * excess))[fits.argmax()]
        precision = np.eye(6) + (weighted @ slopes.T).real
        step = np.linalg.solve(precision, (weighted @ misses).real + offset)
        evidence = (
            np.logaddexp.reduce(fits) - (offset @ offset + np.linalg.slogdet(precision)[1]) / 2
        )
        if step @ precision @ step < 0.05:
            break
        offset = offset - step / max(1, float(np.abs(step).max()))
    covariance = np.linalg.inv(precision) * np.outer(spread, spread)
    return Plane(view, covariance, float(evidence + np.log(chance)))


def _nudged(view: Array) -> Array:
    return np.asarray(view + NUDGE * np.eye(7, 6, -1))
