"""A coin's rim as the network saw it, to a fraction of the view's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.finding.holes import with_whole_hole
from segmentation.finding.instances import Instances
from segmentation.geometry.patches import Array, Patch
from segmentation.geometry.rings import Rings, sample

POINT_GAP_PX = 2.6
MIN_PIECE = 0.06  # of the coin's largest piece
MIN_HOLE = 0.012


@dataclass(frozen=True)
class Rim:
    pieces: list[Array]  # largest first; none if the coin is too thin
    holes: list[Array]


def trace_rims(coins: Sequence[tuple[Patch, bool]], found: Instances, rgb: Array) -> list[Rim]:
    """For each patch, which is given with whether it touches another."""
    rough = [_trace(patch, with_whole_hole(patch, found, rgb), crowded) for patch, crowded in coins]
    if not any(rim.pieces for rim in rough):
        return rough
    rings = as_rings(rough)
    rings.relax()
    _settle_on_odds(rings, found.odds)
    return regroup(rings.split(rings.points), rough)


def as_rings(rims: Sequence[Rim]) -> Rings:
    return Rings([ring for rim in rims for ring in rim.pieces + rim.holes])


def regroup(rings: Sequence[Array], like: Sequence[Rim]) -> list[Rim]:
    """The reverse of `as_rings`, once the rings have moved."""
    rest = iter(rings)
    return [Rim([next(rest) for _ in rim.pieces], [next(rest) for _ in rim.holes]) for rim in like]


def _trace(patch: Patch, mask: Array, crowded: bool) -> Rim:
    """Through the centres of the edge pixels."""
    contours, tree = cv2.findContours(
        mask.view(np.uint8),
        cv2.RETR_CCOMP,
        cv2.CHAIN_APPROX_NONE,
        offset=(patch.left, patch.top),
    )
    areas = [cv2.contourArea(contour) for contour in contours]
    largest = max(6.0, *areas)
    pieces, holes = [], []
    for index in sorted(range(len(areas)), key=lambda i: -areas[i]):
        if tree[0, index, 3] < 0:
            if areas[index] >= max(6.0, MIN_PIECE * largest):
                pieces.append(_even_points(contours[index]))
        elif areas[index] >= MIN_HOLE * largest and (
            crowded or _is_central(contours[index], patch)
        ):
            holes.append(_even_points(contours[index]))
    return Rim(pieces, holes)


def _is_central(contour: Array, patch: Patch) -> bool:
    """Whether a gap in a lone coin can be its hole; any other is glare or a dark spot."""
    size = np.array(patch.mask.shape[::-1])
    offset = (contour[:, 0].mean(axis=0) - (patch.left, patch.top)) / size - 0.5
    return bool(np.abs(offset).max() < 0.15)


def _even_points(contour: Array) -> Array:
    points = (np.concatenate([contour, contour[:1]])[:, 0] + 0.5).view(np.complex128)[:, 0]
    travelled = np.concatenate([[0], np.abs(points[1:] - points[:-1]).cumsum()])
    count = max(24, round(travelled[-1] / POINT_GAP_PX))
    return np.asarray(np.interp(np.arange(count) * (travelled[-1] / count), travelled, points))


def _settle_on_odds(rings: Rings, odds: Array) -> None:
    """Move out to where the odds are even; against another coin, to the pixel's own edge."""
    outward = rings.outward()
    inner, outer = sample(odds, rings.points[:, None] + outward[:, None] * np.array([-0.5, 1.0])).T
    crossing = -0.5 + 1.5 * inner / np.maximum(inner - outer, 1e-6)
    rings.points += outward * np.where(
        (inner > 0) & (outer < 0), crossing, np.where(inner > 0, 0.45, 0)
    )
    rings.relax()
