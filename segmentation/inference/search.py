"""The choice of scales: a cheap look at everything, then closer looks only where there is doubt."""

import numpy as np

from segmentation.errors import TooLargeError
from segmentation.inference.looks import Look, Sighting
from segmentation.inference.network import Network
from segmentation.inference.pyramid import Pyramid
from segmentation.inference.windows import plan_windows
from segmentation.limits import MAX_COINS
from segmentation.patches import Array

OVERVIEW_SIDE = 384
DISTANT_SIDE = 128  # for coins that fill much of the frame
SWEEP_SIDE = 1024  # for coins that are specks in the overview
FINEST_SIDE = 4800
IDEAL_PX = 54  # the size at which the network sees a coin best
TRUSTED_PX = (24, 110)
CROWDED_PX = 40  # coins that touch need more pixels than lone ones
SPECK_PX = 9
SMALLEST_PX = 16
SURE = 0.93
WORTH_A_LOOK = 0.03
SIZE_SPREAD = 1.9  # the ratio of sizes that one scale serves
ROUNDS = 2

Place = tuple[Array, float]  # a box in the picture, and the size of the coin expected there


class Search:
    def __init__(self, network: Network, pyramid: Pyramid, *, keep_looks: bool) -> None:
        self._network, self._pyramid, self._keep_looks = network, pyramid, keep_looks
        self._frame = np.concatenate([[0, 0], pyramid.extent])
        self._long_side = float(pyramid.extent.max())
        self._smallest = 0.7 * max(SMALLEST_PX, self._long_side / 100)
        self.looks: list[Look] = []

    def run(self) -> list[Sighting]:
        """One sighting for each coin."""
        overview = self._look(self._frame, OVERVIEW_SIDE / self._long_side)
        seen = overview.sightings()
        hints = overview.hints()
        distant = Look(self._network, self._pyramid, self._frame, DISTANT_SIDE / self._long_side)
        large = distant.sightings(0.8 * TRUSTED_PX[1] * DISTANT_SIDE / OVERVIEW_SIDE)
        seen = _distinct(seen + [s for s in large if s.score > WORTH_A_LOOK], sure_only=True)
        kept = self._settle(seen, hints)
        if not kept or any(s.size * overview.scale < SPECK_PX for s in kept):
            sweep = self._sight(self._frame[None], SWEEP_SIDE / self._long_side)
            known = set(kept)
            new = [s for s in _distinct(kept + sweep, first=known) if s not in known]
            kept = _distinct(kept + self._settle(new, []))
        return kept

    def _settle(self, seen: list[Sighting], hints: list[Place]) -> list[Sighting]:
        kept: list[Sighting] = []
        for round_ in range(ROUNDS):
            doubtful = {s for s in seen if self._is_doubtful(s, first=round_ == 0)}
            kept += [s for s in seen if s not in doubtful]
            places = hints + [
                (s.box, s.size) for s in seen if s in doubtful and s.score > WORTH_A_LOOK
            ]
            seen, hints = self._look_closer(places), []
            known = set(kept)
            if round_ + 1 < ROUNDS:
                seen = [s for s in _distinct(kept + seen, sure_only=True) if s not in known]
        threshold = self._network.info.min_score
        return _distinct([s for s in kept + seen if s.score >= threshold and s.size >= self._smallest])

    def _is_doubtful(self, sighting: Sighting, *, first: bool) -> bool:
        smallest = CROWDED_PX if sighting.crowded and first else TRUSTED_PX[0]
        can_grow = self._scale_for(sighting.size) > 1.2 * sighting.look.scale
        badly_sized = sighting.seen_px > TRUSTED_PX[1] or (sighting.seen_px < smallest and can_grow)
        return badly_sized or (first and sighting.score < SURE)

    def _scale_for(self, size: float) -> float:
        # Enlarging a small coin adds no detail past about twice its size.
        target = min(IDEAL_PX, max(36, 2 * size))
        return min(target / size, FINEST_SIDE / self._long_side)

    def _look_closer(self, places: list[Place]) -> list[Sighting]:
        seen: list[Sighting] = []
        while places:
            sizes = np.array([size for _, size in places])
            middle = np.sort(sizes)[len(sizes) // 2]
            alike = np.abs(np.log(sizes / middle)) <= np.log(SIZE_SPREAD) * 0.75
            boxes = np.array([box for box, _ in places])[alike]
            # A glimpse of a coin may be only a part of it.
            centres, half = (boxes[:, :2] + boxes[:, 2:]) / 2, sizes[alike, None] / 2
            boxes = np.hstack(
                [np.minimum(boxes[:, :2], centres - half), np.maximum(boxes[:, 2:], centres + half)]
            )
            seen += self._sight(boxes, self._scale_for(float(middle)))
            places = [place for place, done in zip(places, alike, strict=True) if not done]
        return seen

    def _sight(self, places: Array, scale: float) -> list[Sighting]:
        seen: list[Sighting] = []
        for window in plan_windows(places, scale, self._pyramid.extent):
            seen += [s for s in self._look(window, scale).sightings() if not s.clipped]
            if len(seen) > 2 * MAX_COINS:
                raise TooLargeError(f"The image seems to hold over {MAX_COINS:,} coins. Split it.")
        return seen

    def _look(self, box: Array, scale: float) -> Look:
        look = Look(self._network, self._pyramid, box, scale)
        if self._keep_looks:
            self.looks.append(look)
        return look


def _rank(sighting: Sighting) -> float:
    """Of two sightings, prefer the surer, the better sized, and the whole to a part."""
    misfit = abs(np.log(sighting.seen_px / IDEAL_PX))
    return float(sighting.score - 0.15 * misfit + 0.1 * np.log(sighting.size))


def _distinct(
    seen: list[Sighting],
    *,
    sure_only: bool = False,
    first: frozenset[Sighting] | set[Sighting] = frozenset(),
) -> list[Sighting]:
    """Drop sightings that repeat a better one from another look; with `sure_only`, a sure one."""
    if len({sighting.look for sighting in seen}) < 2:
        return seen
    ranked = sorted(seen, key=lambda s: (s not in first, -_rank(s)))
    left, top, right, bottom = np.array([s.box for s in ranked]).T.copy()
    alive = np.ones(len(ranked), bool)
    for index, best in enumerate(ranked):
        if not alive[index] or (sure_only and best.score < SURE):
            continue
        near = (
            alive
            & (left < right[index])
            & (right > left[index])
            & (top < bottom[index])
            & (bottom > top[index])
        )
        for other in np.flatnonzero(near).tolist():
            if (
                other > index
                and ranked[other].look is not best.look
                and _overlap(best, ranked[other]) > 0.5
            ):
                alive[other] = False
    return [sighting for sighting, keep in zip(ranked, alive, strict=True) if keep]


def _overlap(one: Sighting, other: Sighting) -> float:
    """The share of the smaller sighting that lies in the larger one."""
    small, large = (one, other) if one.size < other.size else (other, one)
    shared = np.minimum(small.box[2:], large.box[2:]) - np.maximum(small.box[:2], large.box[:2])
    if shared.prod() < 0.3 * (small.box[2:] - small.box[:2]).prod():
        return 0.0
    rows, columns = np.nonzero(small.patch.mask[::3, ::3])
    own = np.column_stack([columns, rows]) * 3 + (small.patch.left + 0.5, small.patch.top + 0.5)
    there = (small.look.to_picture(own) - large.look.view.origin) / large.look.view.step
    x, y = np.floor(there - (large.patch.left, large.patch.top)).astype(int).T
    height, width = large.patch.mask.shape
    within = (x >= 0) & (y >= 0) & (x < width) & (y < height)
    return float(large.patch.mask[y[within], x[within]].sum()) / max(1, len(x))
