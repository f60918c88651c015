"""Many coins' pixels as stretches of rows, so that one NumPy call serves all the coins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, int]  # height, width


@dataclass(frozen=True, eq=False)
class Runs:
    """In order of owner, row and start. The owners count from 0, and one may have no run."""

    count: int
    owner: Array
    row: Array
    start: Array
    stop: Array

    @classmethod
    def of_rings(cls, coins: Sequence[Sequence[Array]], shape: Shape) -> Self:
        """For each coin, the pixels whose centres lie inside an odd number of its (n, 2) rings.

        OpenCV's `fillPoly` also takes the pixels that an edge touches, which fattens every coin.
        """
        (height, width), rings = shape, [ring for own in coins for ring in own]
        x, y = np.concatenate([p for ring in rings for p in (ring, ring[:1])]).T.copy() - 0.5
        levels = np.ceil(y).clip(0, height).astype(np.int64)
        spans = np.append(np.abs(levels[1:] - levels[:-1]), 0)
        spans[np.cumsum([len(ring) + 1 for ring in rings]) - 1] = 0  # from one ring to the next
        edge = np.arange(len(spans)).repeat(spans)
        firsts = np.minimum(levels, np.roll(levels, -1)) - spans.cumsum() + spans
        rows = np.arange(len(edge)) + firsts[edge]
        x0, y0, x1, y1 = x[edge], y[edge], x[1:][edge], y[1:][edge]
        columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, width).astype(np.int64)
        owners = np.arange(len(coins)).repeat([sum(len(r) + 1 for r in own) for own in coins])
        crossings = np.sort(owners[edge] << 40 | rows << 20 | columns)
        ins, outs = crossings[::2], crossings[1::2]
        ins, outs, low = ins[is_run := ins < outs], outs[is_run], 2**20 - 1
        return cls(len(coins), ins >> 40, ins >> 20 & low, ins & low, outs & low)

    @classmethod
    def of_labels(cls, labels: Array) -> tuple[list[int], Self]:
        """The positive values of an (H, W) integer label image, which own the runs in turn."""
        width, flat = labels.shape[1], labels.ravel()
        changes = np.ones(flat.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:])
        changes[::width] = True
        starts = np.flatnonzero(changes)
        lengths, values = np.diff(starts, append=flat.size), flat[starts]
        kept = np.argsort(values, kind="stable")[np.count_nonzero(values <= 0) :]
        numbers, (row, start) = np.unique(values[kept]), np.divmod(starts[kept], width)
        owner = numbers.searchsorted(values[kept])
        return numbers.tolist(), cls(len(numbers), owner, row, start, start + lengths[kept])

    @cached_property
    def boxes(self) -> Array:
        """(4, count): the lefts, tops, rights and bottoms."""
        boxes, firsts = np.zeros((4, self.count), np.int64), self._firsts[:-1]
        firsts = firsts[owned := firsts < self._firsts[1:]]
        boxes[:, owned] = (
            np.minimum.reduceat(self.start, firsts),
            self.row[firsts],
            np.maximum.reduceat(self.stop, firsts),
            np.maximum.reduceat(self.row, firsts) + 1,
        )
        return boxes

    def masks(self) -> Iterator[tuple[int, int, Array]]:
        """Each owner's left, top and (h, w) bool mask."""
        left, top, right, bottom = self.boxes
        before = (self.row - top[self.owner]) * (right - left)[self.owner] - left[self.owner]
        changes = np.column_stack([before + self.start, before + self.stop]).ravel()
        inside, ends = np.arange(len(changes) + 1) % 2 == 1, (2 * self._firsts).tolist()
        for n, (x, y, width, height) in enumerate(
            np.transpose([left, top, right - left, bottom - top]).tolist()
        ):
            own = np.concatenate([[0], changes[ends[n] : ends[n + 1]], [width * height]])
            yield x, y, inside[: len(own) - 1].repeat(own[1:] - own[:-1]).reshape(height, width)

    @cached_property
    def _firsts(self) -> Array:
        return np.asarray(self.owner.searchsorted(np.arange(self.count + 1)))
