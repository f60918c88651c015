"""One look of the network at a part of the picture, and the coins that it saw there."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.inference.instances import Instances, find_instances
from segmentation.inference.network import Network
from segmentation.inference.pyramid import Pyramid, View
from segmentation.model_info import STRIDE
from segmentation.patches import Array, Patch, split_labels, widen

MAX_STRETCH = 0.15
HINT_ODDS = -3.0
MOST_HINTS = 6
K=[0.7,2.2,30]


@dataclass(frozen=True, eq=False)
class Sighting:
    look: "Look"
    patch: Patch  # in the view's pixels
    box: Array  # (4,), in the picture's
    size: float  # its length in the picture's pixels
    score: float
    crowded: bool  # it touches another coin
    f: tuple
    clipped: bool  # the view, and not the picture, cuts it off

    @property
    def seen_px(self) -> float:
        return self.size * self.look.scale


class Look:
    def __init__(
        self, network: Network, pyramid: Pyramid, box: Array, scale: float, *, twice: bool = False
    ) -> None:
        """With `twice`, the mean of the view and of the view turned half round."""
        self.box, self.scale, self._extent, self._info = box, scale, pyramid.extent, network.info
        width, height = (_whole_strides(side * scale) for side in (box[2:] - box[:2]).tolist())
        self.view: View = pyramid.view(box, (width, height))
        self.logits, self._votes = network(self.view.rgb)
        if twice and not (width % STRIDE or height % STRIDE):
            logits, votes = network(cv2.flip(self.view.rgb, -1))
            self.logits = cv2.addWeighted(self.logits, 0.5, cv2.flip(logits, -1), 0.5, 0)
            self._votes = (self._votes + votes[::-1, ::-1] * np.array([-1, -1, 1], np.float32)) / 2

    def sightings(self, smallest_px: float = 0) -> list[Sighting]:
        found = find_instances(self.logits, self._votes, self._info)
        self.odds, self.labels = found.odds, found.labels
        if found.sizes.max() < smallest_px:
            return []
        return [
            self._sighting(number, patch, found)
            for number, patch in split_labels(found.labels).items()
            if found.sizes[number] >= smallest_px
        ]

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

    def to_picture(self, points: Array) -> Array:
        return np.asarray(self.view.origin + points * self.view.step)

    def _sighting(self, number: int, patch: Patch, found: Instances) -> Sighting:
        rows, columns = patch.window
        height, width = found.labels.shape
        around = found.labels[widen(patch.window, 1, (height, width))]
        reaches = (columns.start == 0, rows.start == 0, columns.stop == width, rows.stop == height)
        inner = (*(self.box[:2] > 1), *(self.box[2:] < self._extent - 1))
        length = float(found.sizes[number])
        grown = cv2.dilate((around == number).view(np.uint8), np.ones((3, 3), np.uint8))
        crowded = bool(((around != number) & (around > 0) & grown.view(bool)).any())
        fill = patch.area / (math.pi / 4 * length**2)
        return Sighting(
            look=self,
            patch=patch,
            box=self.to_picture(
                np.array([[columns.start, rows.start], [columns.stop, rows.stop]])
            ).ravel(),
            size=length / self.scale,
            score=_score(
                found.certainty[number], found.scatter[number], fill, crowded or any(reaches)
            ),
            crowded=crowded,f=(found.certainty[number],found.scatter[number],fill),
            clipped=any(a and b for a, b in zip(reaches, inner, strict=True)),
        )


def _score(certainty: float, scatter: float, fill: float, hidden: bool) -> float:
    """High where the network is sure, its votes agree, and the pixels fill the voted size."""
    odds = K[0] * certainty + K[1] - K[2] * scatter
    odds -= 12 * max(0.0, (0.25 if hidden else 0.45) - fill)
    return 1 / (1 + math.exp(-max(odds, -30)))


def _whole_strides(length: float) -> int:
    """Stretching a little is kinder to a coin at the picture's edge than padding is."""
    whole = round(length / STRIDE) * STRIDE
    return whole if abs(whole - length) <= MAX_STRETCH * length else max(4, round(length))
