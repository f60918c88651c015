"""COCO's run-length masks. pycocotools reads past its buffers on damaged ones, so it is unused."""

from typing import Self

import numpy as np
from pydantic import NonNegativeInt, field_validator, model_validator

from segmentation.datasets.formats.parsing import Record
from segmentation.geometry.patches import Patch, split_labels


class RunLengths(Record):
    size: tuple[NonNegativeInt, NonNegativeInt]
    counts: list[NonNegativeInt]

    @field_validator("counts", mode="before")
    @classmethod
    def _unpack(cls, counts: object) -> object:
        if not isinstance(counts, str):
            return counts
        runs: list[int] = []
        value = shift = 0
        for bits in (ord(letter) - 48 for letter in counts):
            if not 0 <= bits < 64 or shift > 60:
                raise ValueError("these are not COCO's packed run lengths")
            value |= (bits & 0x1F) << shift
            shift += 5
            if not bits & 0x20:
                value -= (bits & 0x10) << (shift - 4)
                runs.append(value + (runs[-2] if len(runs) > 2 else 0))
                value = shift = 0
        return runs

    @model_validator(mode="after")
    def _fills_the_image(self) -> Self:
        if sum(self.counts) != self.size[0] * self.size[1]:
            raise ValueError("the run lengths do not add up to the mask's size")
        return self

    def patches(self) -> list[Patch]:
        """The mask, unless it is empty. Only the columns that it spans are decoded."""
        height, runs = self.size[0], self.counts[: len(self.counts) // 2 * 2]
        if not any(runs[1::2]):
            return []
        left, above = divmod(runs[0], height)
        runs = [above, *runs[1:], -sum(runs) % height]
        columns = np.repeat(np.arange(len(runs), dtype=np.uint8) % 2, runs).reshape(-1, height)
        return [Patch(left + p.left, p.top, p.mask) for p in split_labels(columns.T).values()]
