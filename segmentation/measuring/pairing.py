"""Which coin on the reverse scan of a tray is which on the obverse, judged by place and size."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from segmentation.errors import OptionError
from segmentation.geometry.patches import Array
from segmentation.options import Layout
from segmentation.result import Coin, Result

REACH = 0.75  # of a diameter: how far a coin may have moved when it was turned
SIZE_TOLERANCE = 0.1
USUAL_MOVE, USUAL_SIZE_ERROR = 0.25, 0.02
LONELY_COST = 6.0
SHIFT_COST = 3.0  # so that a missing row is not explained by sliding the tray a row along


@dataclass(frozen=True)
class Pairing:
    layout: str
    pairs: list[tuple[Coin, Coin]]
    lone_obverses: list[Coin]
    lone_reverses: list[Coin]
    cost: float


def pair_coins(obverse: Result, reverse: Result, layout: Layout = "auto") -> Pairing:
    if not obverse.coins or not reverse.coins:
        return Pairing(layout, [], obverse.coins, reverse.coins, 0)
    if obverse.count == reverse.count == 1:  # photographed alone, at any size and place
        return Pairing(layout, [(obverse.coins[0], reverse.coins[0])], [], [], 0)
    layouts = [name for name in get_args(Layout) if name != "auto" and layout in (name, "auto")]
    best, *others = sorted(
        (min(_fits(obverse, reverse, name), key=lambda fit: fit.cost) for name in layouts),
        key=lambda fit: fit.cost,
    )
    rivals = [
        fit.layout for fit in others if fit.pairs != best.pairs and fit.cost < 1.5 * best.cost + 3
    ]
    if rivals and best.pairs:
        raise OptionError(
            f"The coins fit {best.layout} and {' and '.join(rivals)} about equally well. "
            "Say how they were turned with --layout."
        )
    return best


def _fits(obverse: Result, reverse: Result, layout: str) -> Iterator[Pairing]:
    (front, front_sizes), (back, back_sizes) = _places(obverse), _places(reverse)
    if layout != "in-place":
        back = back.conj() * (-1 if layout == "mirrored" else 1)
    # The scans may differ in resolution, or only in how they were cropped.
    for zoom in {
        1.0,
        max(obverse.shape) / max(reverse.shape),
        float(np.median(front_sizes) / np.median(back_sizes)),
    }:
        for shift in (0, front.mean() - zoom * back.mean()):
            moved, sizes = back * zoom + shift, back_sizes * zoom
            for _ in range(4):
                ours, theirs, costs = _match(front, front_sizes, moved, sizes)
                if len(ours) < 3:
                    break
                a, b = front[ours] - front[ours].mean(), moved[theirs] - moved[theirs].mean()
                turn = np.exp(1j * np.angle(np.vdot(b, a)))
                moved = (moved - moved[theirs].mean()) * turn + front[ours].mean()
            lone = len(front) + len(back) - 2 * len(ours)
            slid = SHIFT_COST * min(1, abs(shift) / np.median(front_sizes))
            yield Pairing(
                layout,
                [(obverse.coins[i], reverse.coins[j]) for i, j in zip(ours, theirs, strict=True)],
                [obverse.coins[i] for i in np.setdiff1d(range(len(front)), ours)],
                [reverse.coins[j] for j in np.setdiff1d(range(len(back)), theirs)],
                float(
                    costs.sum()
                    + LONELY_COST * lone
                    + slid
                    + 30 * abs(np.log(zoom)) * (len(ours) < 3)
                ),
            )


def _places(result: Result) -> tuple[Array, Array]:
    """Centres as complex numbers from the middle of the scan, and diameters."""
    middle = complex(*result.shape[::-1]) / 2
    centres = np.array([complex(*coin.center) - middle for coin in result.coins])
    return centres, np.array([coin.diameter_px for coin in result.coins])


def _match(
    front: Array, front_sizes: Array, back: Array, back_sizes: Array
) -> tuple[Array, Array, Array]:
    """Coins that are each other's nearest and alike in size, with how badly each pair fits."""
    gaps = np.abs(front[:, None] - back)
    ours, theirs = np.arange(len(front)), gaps.argmin(axis=1)
    moves = gaps[ours, theirs] / front_sizes
    growth = np.abs(np.log(back_sizes[theirs] / front_sizes))
    kept = (gaps.argmin(axis=0)[theirs] == ours) & (moves < REACH) & (growth < SIZE_TOLERANCE)
    costs = np.minimum(
        (moves / USUAL_MOVE) ** 2 + (growth / USUAL_SIZE_ERROR) ** 2, 1.5 * LONELY_COST
    )
    return ours[kept], theirs[kept], costs[kept]
