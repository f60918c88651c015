"""Judging sightings together: which repeat each other, and which fit the rest of the photo."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from segmentation.finding.looks import Sighting
from segmentation.geometry.patches import Array

IDEAL_PX = 66  # the size at which the network sees a coin best
SURE = 3.0  # evidence past which another look would change nothing
SMALLEST_PX, SMALLEST_SHARE = 16, 0.01  # of the long side: the smallest coins that are promised
WEAK = 2.0  # under this, a closer look does not outrank the sighting that it checked
ECHOED, UNSEEN = 1.0, 2.0  # what a sighting loses if a closer look sees it faintly, or not at all
ALIKE = 1.3  # a ratio of sizes that any purse holds
# Added to the evidence. Coins come with others of their size; specks are mostly print and weave;
# and a round thing that fills the frame is what the photo was taken of.
ODD_SIZE, SPECK, CLOSE_UP = -3.5, -1.5, 3.0


def smallest_coin(extent: Array) -> float:
    return max(SMALLEST_PX, SMALLEST_SHARE * float(extent.max()))


def in_context(
    seen: list[Sighting], settled: Collection[Sighting], extent: Array
) -> list[Sighting]:
    """Weigh each sighting by how likely a coin of its size is in this photo."""
    smallest = smallest_coin(extent)
    sure = [sighting.size for sighting in (*seen, *settled) if sighting.evidence > SURE]
    low, high = (min(sure), max(sure)) if sure else (0, math.inf)

    def prior(size: float) -> float:
        oddness = min(1, 2 * math.log2(max(low / size / ALIKE, size / high / ALIKE, 1)))
        is_speck = size < 2.5 * smallest and not (len(sure) > 2 and oddness < 0.5)
        fills_frame = size > 0.5 * extent.min() and not sure
        return ODD_SIZE * oddness + SPECK * is_speck + CLOSE_UP * fills_frame

    return [
        replace(s, evidence=s.evidence + prior(s.size)) for s in seen if s.size > 0.75 * smallest
    ]


def as_reserves(earlier: list[Sighting], closer: list[Sighting]) -> list[Sighting]:
    """Earlier sightings, weakened by how little a closer look made of the same place."""
    faint = np.array([s.box for s in closer if s.evidence < WEAK]).reshape(-1, 4)

    def loss(sighting: Sighting) -> float:
        middle = (sighting.box[:2] + sighting.box[2:]) / 2
        echoed = ((faint[:, :2] < middle) & (middle < faint[:, 2:])).all(axis=1).any()
        return ECHOED if echoed else UNSEEN

    return [replace(s, evidence=s.evidence - loss(s), reserve=True) for s in earlier]


def _rank(sighting: Sighting) -> float:
    """Of two sightings, prefer the surer, the better sized, and the whole to a part."""
    misfit = abs(np.log(sighting.seen_px / IDEAL_PX))
    return float(min(sighting.evidence, SURE + 1) - misfit + np.log(sighting.size))


def distinct(
    seen: list[Sighting],
    *,
    sure_only: bool = False,
    first: Collection[Sighting] = (),
) -> list[Sighting]:
    """Drop sightings that repeat a better one from another look; with `sure_only`, a sure one."""
    if len({sighting.look for sighting in seen}) < 2:
        return seen
    ranked = sorted(seen, key=lambda s: (s not in first, s.reserve or s.evidence < WEAK, -_rank(s)))
    left, top, right, bottom = np.array([s.box for s in ranked]).T.copy()
    alive, claimed = np.ones(len(ranked), bool), np.zeros(len(ranked))
    for index, best in enumerate(ranked):
        if not alive[index] or (sure_only and best.evidence < SURE):
            continue
        near = (
            alive
            & (left < right[index])
            & (right > left[index])
            & (top < bottom[index])
            & (bottom > top[index])
        )
        for other in np.flatnonzero(near).tolist():
            if other > index and ranked[other].look is not best.look:
                shared = _shared_area(best, ranked[other])
                # A stray piece may lie under several coins, and under no one of them by half.
                claimed[other] += shared / ranked[other].area
                alive[other] = max(claimed[other], shared / best.area) <= 0.5
    return [sighting for sighting, keep in zip(ranked, alive, strict=True) if keep]


def _shared_area(one: Sighting, other: Sighting) -> float:
    small, large = (one, other) if one.area < other.area else (other, one)
    shared = np.minimum(small.box[2:], large.box[2:]) - np.maximum(small.box[:2], large.box[:2])
    if shared.prod() < 0.15 * (small.box[2:] - small.box[:2]).prod():
        return 0.0
    rows, columns = np.nonzero(small.patch.mask[::3, ::3])
    own = np.column_stack([columns, rows]) * 3 + (small.patch.left + 0.5, small.patch.top + 0.5)
    there = large.look.to_view(small.look.to_picture(own))
    x, y = np.floor(there - (large.patch.left, large.patch.top)).astype(int).T
    height, width = large.patch.mask.shape
    within = (x >= 0) & (y >= 0) & (x < width) & (y < height)
    return small.area * float(large.patch.mask[y[within], x[within]].sum()) / max(1, len(x))
