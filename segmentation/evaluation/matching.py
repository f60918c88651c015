"""Found coins against true ones. Every coin-level score comes from `match`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.datasets.photo import UNKNOWN
from segmentation.geometry.patches import Array, Patch, join_labels, split_labels, widen
from segmentation.measuring.sizes import TOUCH_GAP
from segmentation.result import Result

FOUND_IOU = 0.5
IOU_THRESHOLDS = (FOUND_IOU, 0.75, 0.9)


@dataclass(frozen=True)
class Matching:
    true: int
    ious: list[float]  # one for each true coin that was found
    right_scores: list[float]
    wrong_scores: list[float]  # one for each extra coin
    merges: int
    splits: int
    size_errors: list[float]  # signed, on the square root of the visible area
    centre_errors: list[float]  # pixels
    edge_errors: list[float]  # how far the edge strays at most, as a share of the diameter
    pairs: int
    pairs_split: int

    @property
    def missed(self) -> int:
        return self.true - len(self.ious)

    @property
    def extra(self) -> int:
        return len(self.wrong_scores)


def match(labels: Array, result: Result) -> Matching:
    return match_patches(
        labels, zip(result.patches(), (c.score for c in result.coins), strict=True)
    )


def match_patches(labels: Array, scored: Iterable[tuple[Patch, float]]) -> Matching:
    true = split_labels(labels)
    areas = np.zeros(max(true, default=0) + 1)
    areas[list(true)] = [coin.area for coin in true.values()]
    matched: dict[int, float] = {}
    right, wrong, size_errors, centre_errors, edge_errors = [], [], [], [], []
    merges, parts = 0, np.zeros(len(areas), int)
    for found, score in scored:
        under = labels[found.window][found.mask]
        shared = np.bincount(under[under > 0], minlength=len(areas))
        ious = shared / np.maximum(areas + under.size - shared, 1)
        merges += int(np.count_nonzero(shared > areas / 2) > 1)
        parts += shared > under.size / 2
        best = int(ious.argmax())
        if ious[best] > FOUND_IOU and best not in matched:
            matched[best] = float(ious[best])
            right.append(score)
            size_errors.append(math.sqrt(under.size / areas[best]) - 1)
            centre_errors.append(math.dist(_centroid(found), _centroid(true[best])))
            edge_errors.append(_furthest_stray(found, true[best]) / max(true[best].mask.shape))
        elif np.count_nonzero(under == UNKNOWN) <= under.size / 2:
            wrong.append(score)
    pairs = _touching_pairs(labels, true)
    return Matching(
        len(true),
        list(matched.values()),
        right,
        wrong,
        merges,
        int((parts > 1).sum()),
        size_errors,
        centre_errors,
        edge_errors,
        len(pairs),
        sum(pair <= matched.keys() for pair in pairs),
    )


def _centroid(patch: Patch) -> tuple[float, float]:
    m = cv2.moments(patch.mask.view(np.uint8), binaryImage=True)
    return patch.left + m["m10"] / m["m00"], patch.top + m["m01"] / m["m00"]


def _furthest_stray(one: Patch, other: Patch) -> float:
    """The Hausdorff distance, which a bite or a spur moves though it hardly changes the IoU."""
    left, top = min(one.left, other.left), min(one.top, other.top)
    moved = [Patch(p.left - left, p.top - top, p.mask) for p in (one, other)]
    height, width = (max(patch.window[axis].stop for patch in moved) for axis in (0, 1))
    masks = [join_labels([patch], (height, width)) > 0 for patch in moved]
    return max(
        float(cv2.distanceTransform((~a).view(np.uint8), cv2.DIST_L2, 5)[b].max())
        for a, b in (masks, masks[::-1])
    )


def _touching_pairs(labels: Array, coins: dict[int, Patch]) -> set[frozenset[int]]:
    pairs = set()
    for number, coin in coins.items():
        gap = TOUCH_GAP * 2 * math.sqrt(coin.area / math.pi) + 1
        around = labels[widen(coin.window, math.ceil(gap), labels.shape)]
        near = around[
            cv2.distanceTransform((around != number).view(np.uint8), cv2.DIST_L2, 5) <= gap
        ]
        for other in np.unique(near[(near > 0) & (near != number)]).tolist():
            if coins[other].area >= coin.area:  # the gap is a share of the smaller coin
                pairs.add(frozenset((number, other)))
    return pairs
