"""What a set of pixels holds: one coin, or several. Label files often leave that unsaid."""

from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.geometry.patches import Array, Patch, split_labels

SPECK_PX = 9  # a smaller area is a slip of the mouse
CRUMB = 0.1  # of the largest piece's area: a smaller piece is no coin of its own
WORKING_SIDE = 400  # shapes are judged at this size at most


def length(patch: Patch) -> int:
    return int(max(patch.mask.shape))


def joined(pieces: Sequence[Patch]) -> Patch:
    left, top = min(p.left for p in pieces), min(p.top for p in pieces)
    bottom, right = (max(p.window[axis].stop for p in pieces) for axis in (0, 1))
    mask = np.zeros((bottom - top, right - left), bool)
    for piece in pieces:
        mask[Patch(piece.left - left, piece.top - top, piece.mask).window] |= piece.mask
    return Patch(left, top, mask)


def pieces_of(patch: Patch) -> list[Patch]:
    _, labels = cv2.connectedComponents(patch.mask.astype(np.uint8), connectivity=4)
    return [
        Patch(patch.left + piece.left, patch.top + piece.top, piece.mask)
        for piece in split_labels(labels).values()
    ]


def is_whole(piece: Patch) -> bool:
    """Whether it looks like one uncovered coin: solid, convex, and near a stout ellipse."""
    mask, filled = _small(piece), _filled(piece)
    area = np.count_nonzero(filled)
    if area < 4 * SPECK_PX or np.count_nonzero(mask) < 0.6 * area:
        return False
    points = np.argwhere(filled)
    offsets = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(offsets.T @ offsets / area)
    if variances[0] < 0.3 * variances[1]:
        return False
    in_ellipse = ((offsets @ axes) ** 2 / variances).sum(axis=1) <= 4
    hull = cv2.contourArea(cv2.convexHull(points.astype(np.int32)))
    return bool(in_ellipse.mean() > 0.95 and area > 0.96 * hull)


def are_several(pieces: Sequence[Patch]) -> bool:
    """Whether a whole coin has company, which the pieces of one covered coin cannot have."""
    largest = max((piece.area for piece in pieces), default=0)
    large = [piece for piece in pieces if piece.area >= CRUMB * largest]
    # What shows of a covered coin can be round by chance, but is then the lesser piece.
    return len(large) > 1 and any(p.area >= 0.8 * largest and is_whole(p) for p in large)


def is_fused(piece: Patch, *, surely: bool = False) -> bool:
    """Whether the shape narrows to a waist between two parts that are each round and solid.

    So may one coin that is covered from two sides. With `surely`, the parts must be discs.
    """
    filled = _filled(piece)
    depth = cv2.distanceTransform(filled, cv2.DIST_L2, 5)
    deepest = float(depth.max())
    for level in np.linspace(0.15, 0.94, 12) * deepest if deepest >= 5 else []:
        count, parts = cv2.connectedComponents((depth > level).view(np.uint8))
        bar = max(level + 1.2 + 0.03 * deepest, 0.45 * deepest)
        if count > 2 and len(lobes := np.unique(parts[depth > bar])) > 1:
            discs = np.zeros_like(filled)
            for lobe in lobes if surely else []:
                _, radius, _, centre = cv2.minMaxLoc(depth, (parts == lobe).view(np.uint8))
                cv2.circle(discs, centre, round(radius), (1,), cv2.FILLED)
            if not surely or discs[filled > 0].mean() > 0.9:
                return True
    return False


def is_crowd(patch: Patch, longest_coin: int) -> bool | None:
    """Whether a mask holds a crowd and not one coin; None where that is unclear.

    `longest_coin` is the length of the photo's longest sure coin, or 0 if it has none.
    """
    pieces = pieces_of(patch)
    largest = max(pieces, key=lambda piece: piece.area)
    is_box = patch.area > 0.99 * patch.mask.size
    if is_box or are_several(pieces) or is_fused(largest, surely=True):
        return True
    is_huge = bool(longest_coin) and length(patch) > 2.5 * longest_coin
    if is_whole(largest) or (len(pieces) > 1 and is_whole(_hull(patch)) and len(pieces) < 5):
        return None if is_huge else False
    if length(patch) <= 1.6 * longest_coin:
        return False  # a covered, cut-off or irregular coin
    return True if is_huge or is_fused(largest) else None


def _small(piece: Patch) -> Array:
    step = -(-length(piece) // WORKING_SIDE) or 1
    return np.ascontiguousarray(np.pad(piece.mask[::step, ::step], 1), np.uint8)


def _filled(piece: Patch) -> Array:
    mask = _small(piece)
    outer, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(mask, outer, -1, (1,), cv2.FILLED)


def _hull(patch: Patch) -> Patch:
    mask = _small(patch)
    if (points := cv2.findNonZero(mask)) is not None:
        cv2.fillConvexPoly(mask, cv2.convexHull(points), (1,))
    return Patch(0, 0, mask > 0)
