"""A picture at halved sizes, decoded no larger than the coins need."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.geometry.patches import Array
from segmentation.imaging.decoding import Picture, reduce
from segmentation.timing import stage

WORKING_SIDE = 760  # the first decode keeps at least this many pixels along the long side
COARSEST_STEP = 4  # any coarser, and outlines miss the edge by more than a pixel
TOLERATED_ENLARGEMENT = 1.45  # past this, a view is worth decoding the file again


@dataclass(frozen=True)
class Level:
    rgb: Array
    step: int  # picture pixels for each of its own
    origin: Array  # (2,), where its corner lies in the picture


@dataclass(frozen=True)
class Sample:
    """A part of the picture as the network sees it: picture = origin + view * step."""

    rgb: Array
    origin: Array
    step: Array


class Pyramid:
    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.extent = np.array(picture.shape[::-1], np.float64)
        self._levels: dict[int, Level] = {}
        self._first_step = min(COARSEST_STEP, _power_of_two(max(picture.shape) / WORKING_SIDE))

    @property
    def scale_at_hand(self) -> float:
        """The largest scale that needs no second decode."""
        step = min(self._levels, default=self._first_step)
        return 0.99 * TOLERATED_ENLARGEMENT / step if step > 1 else math.inf

    def level(self, scale: float, enlargement: float = TOLERATED_ENLARGEMENT) -> Level:
        """The smallest level for `scale` view pixels to a picture pixel, decoded if it must be."""
        step, coarsest = _power_of_two(1.05 / scale), _power_of_two(enlargement / scale)
        if not self._levels or min(self._levels) > coarsest:
            with stage("redecode" if self._levels else "decode"):
                self._decode(min(self._first_step, coarsest))
        level = self._levels[max((s for s in self._levels if s <= step), default=min(self._levels))]
        while level.step < step and min(level.rgb.shape[:2]) > 1:
            height, width = (side // 2 for side in level.rgb.shape[:2])
            half = reduce(level.rgb[: 2 * height, : 2 * width], 2)
            level = self._levels[2 * level.step] = Level(half, 2 * level.step, level.origin)
        return level

    def view(self, box: Array, size: tuple[int, int]) -> Sample:
        """The box (left, top, right, bottom), moved to whole pixels, at `size` (width, height)."""
        least, most = sorted((size / (box[2:] - box[:2])).tolist())
        level = self.level(max(least, min(most, self.scale_at_hand)))
        limit = np.array(level.rgb.shape[1::-1])
        start = np.clip(np.rint((box[:2] - level.origin) / level.step), 0, limit - 1).astype(int)
        stop = np.clip(np.rint((box[2:] - level.origin) / level.step), start + 1, limit).astype(int)
        part = level.rgb[start[1] : stop[1], start[0] : stop[0]]
        return Sample(
            cv2.resize(part, size, interpolation=cv2.INTER_LINEAR),
            level.origin + start * level.step,
            (stop - start) * level.step / size,
        )

    def _decode(self, step: int) -> None:
        self._levels[step] = Level(self.picture.rgb(step), step, self.picture.origin(step))


def _power_of_two(at_most: float) -> int:
    return 1 << max(0, math.floor(math.log2(at_most)))
