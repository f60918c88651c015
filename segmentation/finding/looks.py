"""One look of the network at a part of the picture, and the coins that it saw there."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import cv2
import numpy as np

from segmentation.finding.instances import find_instances
from segmentation.finding.network import Network
from segmentation.finding.rims import Rim, trace_rims
from segmentation.finding.shapes import doubt
from segmentation.finding.windows import plan_windows
from segmentation.geometry.patches import Array, Patch, Window, join_labels, split_labels
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import STRIDE, VOTE_STRIDE

MAX_STRETCH = 0.15
SMALL_VIEW_PX = 160
MIRRORS = ((-1, 1), (1, -1), (-1, -1))
MIRROR_SIDE_PX, MIRROR_MARGIN_PX = 160, 10
HINT_ODDS = -2.3
MOST_HINTS = 6
SPECK_PX = 12
LEAST_EVIDENCE, CERTAIN = -3.0, 4.0
LEAST_FILL = (0.5, 0.35)  # of a disc: a steeply tilted coin, and one that is partly hidden


@dataclass(frozen=True, eq=False)
class Sighting:
    look: "Look"
    patch: Patch  # in the view's pixels
    box: Array  # (4,), in the picture's
    size: float  # its length in the picture's pixels
    area: float  # what shows of it, in the picture's pixels
    evidence: float  # the log-odds that it is one whole coin
    crowded: bool  # it touches another coin
    cut: bool  # it reaches the view's edge
    clipped: bool  # the view, and not the picture, cuts it off
    reserve: bool = False  # a closer look has been taken since

    @property
    def seen_px(self) -> float:
        return self.size * self.look.scale


class Look:
    def __init__(
        self, network: Network, pyramid: Pyramid, box: Array, scale: float, stretch: Array
    ) -> None:
        self.box, self.scale = box, scale
        self._inner_sides = [*(box[:2] > 1).tolist(), *(box[2:] < pyramid.extent - 1).tolist()]
        width, height = map(_whole_strides, ((box[2:] - box[:2]) * scale * stretch).tolist())
        view = pyramid.view(box, (width, height))
        self._rgb, self.origin, self.step = view.rgb, view.origin, view.step
        self.size = np.array([width, height])
        self._rims: dict[Patch, Rim] = {}
        self._pixel_area = float(self.step.prod())
        self._network = network
        self.logits, self._votes = _predict(network, self._rgb)
        self._found = find_instances(self.logits, self._votes, network.info)

    def think_again(self, undecided: list[Sighting]) -> None:
        """Around these, average in mirror images, whose errors are partly their own.

        The look's earlier sightings no longer hold.
        """
        places = self._box_in_view(np.array([s.box for s in undecided]))
        places += np.repeat([-MIRROR_MARGIN_PX, MIRROR_MARGIN_PX], 2)
        for box in plan_windows(places, np.ones(2), self.size, MIRROR_SIDE_PX):
            left, top = (box[:2] // VOTE_STRIDE * VOTE_STRIDE).astype(int).tolist()
            width, height = np.rint(box[2:] - box[:2]).astype(int).tolist()
            self._average_mirrors(top, left, height, width)
        self._found = find_instances(self.logits, self._votes, self._network.info)

    def _average_mirrors(self, top: int, left: int, height: int, width: int) -> None:
        pixels, cells = _windows(top, left, height, width)
        rgb, all_logits, all_votes = self._rgb[pixels], self.logits[pixels], self._votes[cells]
        for across, down in MIRRORS:
            logits, votes = _predict(self._network, rgb[::down, ::across])
            all_logits += logits[::down, ::across]
            all_votes += votes[::down, ::across] * np.array([across, down, 1], np.float32)
        all_logits /= len(MIRRORS) + 1
        all_votes /= len(MIRRORS) + 1

    def sightings(self, smallest_px: float = 0) -> list[Sighting]:
        found = self._found
        if found.sizes.max() < smallest_px:
            return []
        patches = split_labels(found.labels)
        heaps = _heaps(found.labels) if len(patches) > 1 else {}
        groups: dict[int, list[Sighting]] = defaultdict(list)
        for number, patch in patches.items():
            if found.sizes[number] >= smallest_px:
                sighting = self._sighting(patch, number, number in heaps)
                groups[heaps.get(number, number)].append(sighting)
        judged = (s for group in groups.values() for s in _judged_by_shape(group))
        return [s for s in judged if s.evidence > LEAST_EVIDENCE]

    def rims(self, seen: list[Sighting]) -> list[Rim]:
        if new := {s.patch: s.crowded for s in seen if s.patch not in self._rims}:
            traced = trace_rims(list(new.items()), self._found, self._rgb)
            self._rims.update(zip(new, traced, strict=True))
        return [self._rims[s.patch] for s in seen]

    def keep_only(self, seen: list[Sighting]) -> None:
        """Let go of all but these rims. The tiles of a sheet would hold 12 MB each."""
        self.rims(seen)
        del self._rgb, self.logits, self._votes, self._found

    def hints(self, seen: list[Sighting]) -> list[tuple[Array, float]]:
        """The box and size of the likeliest places that fell short of being among `seen`."""
        sighted = join_labels((s.patch for s in seen), self._found.labels.shape)
        faint = (self._found.odds > HINT_ODDS).view(np.uint8)
        found = []
        for contour in cv2.findContours(faint, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, width, height = cv2.boundingRect(contour)
            window = np.s_[top : top + height, left : left + width]
            # A speck's votes are too few to rule it out.
            judged = sighted if max(width, height) < SPECK_PX else self._found.labels
            if width * height > 2 and not judged[window].any():
                box = self._box_in_picture(left, top, left + width, top + height)
                found.append(
                    (float(self._found.odds[window].max()), box, max(5, width, height) / self.scale)
                )
        return [
            (box, size) for _, box, size in sorted(found, key=lambda hint: -hint[0])[:MOST_HINTS]
        ]

    def coverage(self, box: Array) -> float:
        """The share of a box in the picture that this look took for coins."""
        left, top, right, bottom = self._box_in_view(box).clip(0).astype(int).tolist()
        part = self._found.labels[top : bottom + 1, left : right + 1]
        return int(np.count_nonzero(part)) / max(1, part.size)

    def to_picture(self, points: Array) -> Array:
        return np.asarray(self.origin + points * self.step)

    def to_view(self, points: Array) -> Array:
        return np.asarray((points - self.origin) / self.step)

    def _box_in_picture(self, *sides: int) -> Array:
        return self.to_picture(np.array(sides, np.float64).reshape(2, 2)).ravel()

    def _box_in_view(self, box: Array) -> Array:
        return self.to_view(box.reshape(-1, 2)).reshape(box.shape)

    def _sighting(self, patch: Patch, number: int, crowded: bool) -> Sighting:
        found, (rows, columns) = self._found, patch.window
        height, width = found.labels.shape
        reaches = (columns.start == 0, rows.start == 0, columns.stop == width, rows.stop == height)
        length = max(1.0, float(found.sizes[number]))
        area = patch.area
        fill = area / (math.pi / 4 * length**2)
        least_fill = LEAST_FILL[crowded or any(reaches)]
        # High where the network is sure, its votes agree, and the pixels fill the voted size.
        evidence = (
            0.8 * found.certainty[number]
            + 0.5
            - 25 * found.scatter[number]
            - 12 * max(0, least_fill - fill)
        )
        return Sighting(
            look=self,
            patch=patch,
            box=self._box_in_picture(columns.start, rows.start, columns.stop, rows.stop),
            size=length / self.scale,
            area=area * self._pixel_area,
            evidence=float(evidence),
            crowded=crowded,
            cut=any(reaches),
            clipped=any(a and b for a, b in zip(reaches, self._inner_sides, strict=True)),
        )


def _predict(network: Network, rgb: Array) -> tuple[Array, Array]:
    """A small view is first laid on more of its own background, as training never shows one."""
    height, width = rgb.shape[:2]
    down, across = (
        max(0, SMALL_VIEW_PX - side) // STRIDE * STRIDE // 2 for side in (height, width)
    )
    if not down and not across:
        return network(rgb)
    rim = np.sort(np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]]), axis=0)
    colour = rim[len(rim) // 2].tolist()
    logits, votes = network(
        cv2.copyMakeBorder(rgb, down, down, across, across, cv2.BORDER_CONSTANT, value=colour)
    )
    pixels, cells = _windows(down, across, height, width)
    return logits[pixels], votes[cells]


def _windows(top: int, left: int, height: int, width: int) -> tuple[Window, Window]:
    """A part of a view, in its pixels and in its cells of votes."""
    row, column, rows, columns = (n // VOTE_STRIDE for n in (top, left, height, width))
    return (
        np.s_[top : top + height, left : left + width],
        np.s_[row : row + rows, column : column + columns],
    )


def _heaps(labels: Array) -> dict[int, int]:
    """For each coin that touches another, a number that it shares with all of its heap."""
    highest = np.asarray(cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    meeting = np.flatnonzero((highest != labels) & (labels > 0))
    heaps: dict[int, set[int]] = {}
    for pair in set(
        zip(labels.take(meeting).tolist(), highest.take(meeting).tolist(), strict=True)
    ):
        smaller, larger = sorted((heaps.setdefault(n, {n}) for n in pair), key=len)
        if smaller is not larger:
            larger |= smaller
            heaps.update(dict.fromkeys(smaller, larger))
    return {number: next(iter(heap)) for number, heap in heaps.items()}


def _judged_by_shape(heap: list[Sighting]) -> list[Sighting]:
    """Doubt touching sightings among which is neither a certain nor a whole one."""
    if not LEAST_EVIDENCE < max(s.evidence for s in heap) < CERTAIN:
        return heap
    loss = min(doubt(s.patch.mask, cut=s.cut) for s in heap)
    return [replace(s, evidence=s.evidence - loss) for s in heap]


def _whole_strides(length: float) -> int:
    """Stretching a little is kinder to a coin at the picture's edge than padding is."""
    whole = round(length / STRIDE) * STRIDE
    return whole if abs(whole - length) <= MAX_STRETCH * length else max(4, round(length))
