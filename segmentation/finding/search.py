"""The choice of scales: a cheap look at everything, then closer looks only where there is doubt."""

import math
from collections.abc import Sequence

import numpy as np

from segmentation.errors import TooLargeError
from segmentation.finding.looks import SPECK_PX, Look, Sighting
from segmentation.finding.network import Network
from segmentation.finding.shapes import wholeness
from segmentation.finding.sightings import (
    IDEAL_PX,
    SURE,
    as_reserves,
    distinct,
    in_context,
    smallest_coin,
)
from segmentation.finding.tilt import LEVEL, stretch_for
from segmentation.finding.windows import SMALLEST_SIDE_PX, plan_windows
from segmentation.geometry.patches import Array
from segmentation.imaging.limits import MAX_COINS
from segmentation.imaging.pyramid import Pyramid

OVERVIEW_SIDE = 384
DISTANT_SIDE = 96  # for coins that fill much of the frame
SWEEP_SIDE = 1024  # a sweep this large is always affordable
TINY_PX = 16  # in the overview, which can overlook whole heaps of such coins
FEWEST_TINY = 3
SWEEP_PX = 34  # enough to find a coin, and to settle a lone one
NEW_SCALE = 1.4  # a sweep this much finer than the last can show more
FINEST_SIDE = 4800
TRUSTED_PX = (24, 155)
USABLE_PX = (17, 180)
CLOSE_UP_PX = 120  # a large coin is cheap to see well, since its view is small
LARGE_PX = 96  # in the overview; from here on, the distant look sees a coin too
FAINT_SHARE = 0.2  # of a coin's box
ZOOM, LARGEST_TARGET_PX = 1.6, 105  # a closer look against the overview, and its limit
CROWDED_PX = 40  # coins that touch need more pixels than lone ones
LUMPY, LUMPY_PX = 0.9975, (30, 80)  # wholeness, and the sizes at which it can be told
UNDECIDED = (-0.6, 1.4)  # evidence that a mirror image might tip either way
MOST_MIRRORED = 6  # windows; mirroring the tiles of a whole sheet would quadruple its time
MOST_GLANCES, GLANCE_SIDE, WORTH_DECODING = 2, 160, -1.5
SIZE_SPREAD = 1.9  # the ratio of sizes that one scale serves

Place = tuple[Array, float]  # a box in the picture, and the size of the coin expected there


class Search:
    def __init__(self, network: Network, pyramid: Pyramid, *, keep_looks: bool) -> None:
        self._network, self._pyramid, self._keep_looks = network, pyramid, keep_looks
        self._frame = np.concatenate([[0, 0], pyramid.extent])
        self._long_side = float(pyramid.extent.max())
        self._stretch = LEVEL
        self._swept_at = 0.0
        self.looks: list[Look] = []

    def run(self) -> list[Sighting]:
        """One sighting for each coin."""
        overview = self._look(self._frame, OVERVIEW_SIDE / self._long_side)
        seen = overview.sightings()
        if self._learn_tilt(seen):
            overview = self._look(self._frame, overview.scale)
            seen = overview.sightings()
        hints = overview.hints(seen)
        if _may_hide_a_large_coin(seen, hints, overview.scale):
            scale = DISTANT_SIDE / self._long_side
            distant = Look(self._network, self._pyramid, self._frame, scale, self._stretch)
            large = distant.sightings(LARGE_PX * DISTANT_SIDE / OVERVIEW_SIDE)
            seen = distinct(seen + large, sure_only=True)
        tiny = [s for s in seen if s.seen_px < TINY_PX and s.evidence > 0]
        if len(tiny) >= FEWEST_TINY:
            kept = self._sweep(self._prepare_sweep(tiny), leads=seen)
        else:
            kept = self._settle(seen, overview.scale, hints)
        if not kept:
            kept = self._sweep(min(1, SWEEP_SIDE / self._long_side))
        # Where the overview barely saw some coins, others will have gone unseen.
        faint = [s for s in kept if _barely_seen(s, overview)]
        if clues := kept if self._learn_tilt(kept) else faint:
            kept = self._sweep(self._prepare_sweep(clues), kept)
        return kept

    def _learn_tilt(self, seen: Sequence[Sighting]) -> bool:
        """Whether these sightings are the first to show that the camera was tilted."""
        if self._stretch is not LEVEL or (stretch := stretch_for(seen)) is LEVEL:
            return False
        self._stretch, self._swept_at = stretch, 0.0
        return True

    def _prepare_sweep(self, clues: Sequence[Sighting]) -> float:
        """The scale at which to find more such coins. It decodes finely enough to outline them."""
        size = float(np.median([s.size for s in clues]))
        closely = self._scale_for(size)
        self._pyramid.level(closely)
        return min(closely, max(SWEEP_PX / size, SWEEP_SIDE / self._long_side))

    def _sweep(
        self, scale: float, kept: Sequence[Sighting] = (), leads: Sequence[Sighting] = ()
    ) -> list[Sighting]:
        """Search the whole picture, unless that has been done at about this scale."""
        if scale < NEW_SCALE * self._swept_at:
            return list(kept)
        self._swept_at = scale
        # What the sweep sees in these is their engraving, or a poorer view of them.
        known = [
            s
            for s in kept
            if s.size * scale > 2 * IDEAL_PX or (s.evidence > SURE and s.seen_px >= CROWDED_PX)
        ]
        first = set(known)
        seen = distinct([*known, *leads, *self._sight(self._frame[None], scale)], first=first)
        return self._settle([s for s in seen if s not in first], scale, [], kept)

    def _settle(
        self,
        seen: list[Sighting],
        seen_at: float,
        hints: list[Place],
        settled: Sequence[Sighting] = (),
    ) -> list[Sighting]:
        """Look closer at what is doubtful, twice at most, and keep what then seems to be a coin."""
        clear, doubtful = self._sort_out(seen, strict=True)
        leads, slight = self._split_places(doubtful, hints, SPECK_PX / seen_at)
        closer, glimpsed = self._look_closer(leads), self._glance(slight)
        known = set(clear)
        closer = [s for s in distinct(clear + closer + glimpsed, sure_only=True) if s not in known]

        blurred = [s for s in closer if s in glimpsed and self._can_grow(s)]
        well_sized, badly_sized = self._sort_out(
            [s for s in closer if s not in blurred], strict=False
        )
        badly_sized += blurred
        closest = self._look_closer([(s.box, s.size) for s in badly_sized])
        usable = [s for s in doubtful + badly_sized if USABLE_PX[0] < s.seen_px < USABLE_PX[1]]
        reserves = as_reserves(usable, well_sized + closest)
        least = self._network.info.min_score
        judged = in_context(clear + well_sized + closest + reserves, settled, self._pyramid.extent)
        return distinct(
            [*settled, *(s for s in judged if s.evidence > math.log(least / (1 - least)))]
        )

    def _split_places(
        self, doubtful: list[Sighting], hints: list[Place], speck: float
    ) -> tuple[list[Place], list[Place]]:
        """Those worth a closer look, and those worth a glance, likeliest first."""
        leads: list[Place] = []
        slight: list[Place] = []
        for s in sorted(doubtful, key=lambda s: -s.evidence):
            (slight if s.size < speck else leads).append((s.box, s.size))
        for box, size in hints:
            needs_decoding = self._scale_for(size) > self._pyramid.scale_at_hand
            (slight if size < speck or needs_decoding else leads).append((box, size))
        return leads, slight

    def _sort_out(
        self, seen: list[Sighting], *, strict: bool
    ) -> tuple[list[Sighting], list[Sighting]]:
        """Those that can stand as they are, and those that need a closer look."""
        doubtful = {s: self._is_doubtful(s, strict=strict) for s in seen}
        return [s for s in seen if not doubtful[s]], [s for s in seen if doubtful[s]]

    def _glance(self, specks: list[Place]) -> list[Sighting]:
        """Try the likeliest specks on the pixels at hand. One coin among them brings a sweep."""
        seen: list[Sighting] = []
        extent = self._pyramid.extent
        for box, size in [p for p in specks if p[1] > 0.6 * smallest_coin(extent)][:MOST_GLANCES]:
            scale = min(self._scale_for(size), self._pyramid.scale_at_hand)
            found = self._sight(box[None], scale, glance=True)
            seen += [s for s in found if s.evidence > WORTH_DECODING and s.size < 3 * size]
        return seen

    def _is_doubtful(self, sighting: Sighting, *, strict: bool) -> bool:
        is_distant = sighting.look.scale * self._long_side < 1.1 * DISTANT_SIDE
        smallest = CROWDED_PX if (sighting.crowded or is_distant) and strict else TRUSTED_PX[0]
        badly_sized = sighting.seen_px > TRUSTED_PX[1] or (
            sighting.seen_px < smallest and self._can_grow(sighting)
        )
        return badly_sized or (strict and (sighting.evidence < SURE or _may_be_a_stack(sighting)))

    def _can_grow(self, sighting: Sighting) -> bool:
        return self._scale_for(sighting.size) > 1.2 * sighting.look.scale

    def _scale_for(self, size: float) -> float:
        # Enlarging a small coin adds no detail past about twice its size.
        target = min(IDEAL_PX, max(36, 2 * size))
        # A second look at the overview's own scale would only repeat it.
        target = max(target, min(LARGEST_TARGET_PX, ZOOM * size * OVERVIEW_SIDE / self._long_side))
        if size > self._long_side / 3:
            target = CLOSE_UP_PX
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

    def _sight(self, places: Array, scale: float, *, glance: bool = False) -> list[Sighting]:
        seen: list[Sighting] = []
        least = GLANCE_SIDE if glance else SMALLEST_SIDE_PX
        windows = plan_windows(places, scale * self._stretch, self._pyramid.extent, least)
        may_mirror = not glance and len(windows) <= MOST_MIRRORED
        for window in windows:
            look = self._look(window, scale)
            found = [s for s in look.sightings() if not s.clipped]
            undecided = [s for s in found if UNDECIDED[0] < s.evidence < UNDECIDED[1]]
            if undecided and may_mirror:
                look.think_again(undecided)
                found = [s for s in look.sightings() if not s.clipped]
            if len(windows) > 1 and not self._keep_looks:
                look.keep_only(found)
            seen += found
            if len(seen) > 2 * MAX_COINS:
                raise TooLargeError(f"The image seems to hold over {MAX_COINS:,} coins. Split it.")
        return seen

    def _look(self, box: Array, scale: float) -> Look:
        look = Look(self._network, self._pyramid, box, scale, self._stretch)
        if self._keep_looks:
            self.looks.append(look)
        return look


def _may_hide_a_large_coin(seen: list[Sighting], hints: list[Place], scale: float) -> bool:
    """A coin too large for the overview leaves at least a wide trace in it, or nothing sure."""
    sizes = [s.size for s in seen] + [size for _, size in hints]
    return all(s.evidence < SURE for s in seen) or max(sizes) * scale > 0.75 * LARGE_PX


def _may_be_a_stack(sighting: Sighting) -> bool:
    """A coin that lies almost squarely on another shows only as a lump in their outline."""
    return (
        not (sighting.crowded or sighting.cut)
        and LUMPY_PX[0] < sighting.seen_px < LUMPY_PX[1]
        and wholeness(sighting.patch.mask) < LUMPY
    )


def _barely_seen(sighting: Sighting, overview: Look) -> bool:
    return sighting.size * overview.scale < TINY_PX or (
        sighting.look is not overview
        and sighting.evidence > SURE
        and not sighting.crowded
        and overview.coverage(sighting.box) < FAINT_SHARE
    )
