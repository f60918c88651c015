"""One look of the network at a part of the picture, and the coins that it saw there."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from segmentation.inference.instances import find_instances
from segmentation.inference.network import Network
from segmentation.inference.pyramid import Pyramid, View
from segmentation.inference.shapes import doubt
from segmentation.model_info import STRIDE, VOTE_STRIDE
from segmentation.patches import Array, Patch, split_labels

MAX_STRETCH = 0.15
SMALL_VIEW_PX = 160
MIRRORS = ((-1, 1), (1, -1), (-1, -1))
HINT_ODDS = -2.3
MOST_HINTS = 6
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
        self.view: View = pyramid.view(box, (width, height))
        self._pixel_area = float(self.view.step.prod())
        self._network = network
        self._take(*_predict(network, self.view.rgb))

    def think_again(self) -> None:
        """Average in the view's mirror images, whose errors are partly their own."""
        all_logits, all_votes = self.logits, self._votes
        for across, down in MIRRORS:
            logits, votes = _predict(self._network, self.view.rgb[::down, ::across])
            all_logits += logits[::down, ::across]
            all_votes += votes[::down, ::across] * np.array([across, down, 1], np.float32)
        all_logits /= len(MIRRORS) + 1
        all_votes /= len(MIRRORS) + 1
        self._take(all_logits, all_votes)

    def _take(self, logits: Array, votes: Array) -> None:
        self.logits, self._votes = logits, votes
        self._found = find_instances(logits, votes, self._network.info)
        self.odds, self.labels = self._found.odds, self._found.labels

    def sightings(self, smallest_px: float = 0) -> list[Sighting]:
        found = self._found
        if found.sizes.max() < smallest_px:
            return []
        patches = split_labels(found.labels)
        crowded = _crowded(found.labels) if len(patches) > 1 else set()
        seen = [
            self._sighting(patch, number, number in crowded)
            for number, patch in patches.items()
            if found.sizes[number] >= smallest_px
        ]
        return [s for s in self._judged_by_shape(seen) if s.evidence > LEAST_EVIDENCE]

    def _judged_by_shape(self, seen: list[Sighting]) -> Iterator[Sighting]:
        """Doubt each group of touching sightings that holds neither a certain nor a whole one."""
        groups: dict[object, list[Sighting]] = defaultdict(list)
        in_doubt = any(s.crowded and LEAST_EVIDENCE < s.evidence < CERTAIN for s in seen)
        heaps = cv2.connectedComponents((self.labels > 0).view(np.uint8))[1] if in_doubt else None
        for s in seen:
            first = s.patch.top, s.patch.left + int(s.patch.mask[0].argmax())
            groups[heaps[first] if heaps is not None else s].append(s)
        for group in groups.values():
            if LEAST_EVIDENCE < max(s.evidence for s in group) < CERTAIN:
                loss = min(doubt(s.patch.mask, cut=s.cut) for s in group)
                yield from (replace(s, evidence=s.evidence - loss) for s in group)
            else:
                yield from group

    def hints(self) -> list[tuple[Array, float]]:
        """The box and size of the likeliest places that fell short of being a coin."""
        faint = (self.odds > HINT_ODDS).view(np.uint8)
        found = []
        for contour in cv2.findContours(faint, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, width, height = cv2.boundingRect(contour)
            window = np.s_[top : top + height, left : left + width]
            if width * height > 2 and not self.labels[window].any():
                box = self.to_picture(np.array([[left, top], [left + width, top + height]])).ravel()
                found.append(
                    (float(self.odds[window].max()), box, max(5, width, height) / self.scale)
                )
        return [
            (box, size) for _, box, size in sorted(found, key=lambda hint: -hint[0])[:MOST_HINTS]
        ]

    def coverage(self, box: Array) -> float:
        """The share of a box in the picture that this look took for coins."""
        corners = (box.reshape(2, 2) - self.view.origin) / self.view.step
        left, top, right, bottom = corners.clip(0).astype(int).ravel().tolist()
        part = self.labels[top : bottom + 1, left : right + 1]
        return int(np.count_nonzero(part)) / max(1, part.size)

    def to_picture(self, points: Array) -> Array:
        return np.asarray(self.view.origin + points * self.view.step)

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
        corners = np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
        return Sighting(
            look=self,
            patch=patch,
            box=self.to_picture(corners).ravel(),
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
    cells = votes[down // VOTE_STRIDE :, across // VOTE_STRIDE :]
    return (
        logits[down : down + height, across : across + width],
        cells[: height // VOTE_STRIDE, : width // VOTE_STRIDE],
    )


def _crowded(labels: Array) -> set[int]:
    highest = np.asarray(cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    meeting = np.flatnonzero((highest != labels) & (labels > 0))
    return {*labels.take(meeting).tolist(), *highest.take(meeting).tolist()}


def _whole_strides(length: float) -> int:
    """Stretching a little is kinder to a coin at the picture's edge than padding is."""
    whole = round(length / STRIDE) * STRIDE
    return whole if abs(whole - length) <= MAX_STRETCH * length else max(4, round(length))
