"""Where to look next, and how closely, given the candidates so far."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from segmentation.finding.candidates import TINY_PX, Candidate, View, column
from segmentation.finding.check import PASSED
from segmentation.finding.score import HOPELESS, covers
from segmentation.finding.windows import plan_windows
from segmentation.geometry.patches import Array

OVERVIEW_SIDE, DISTANT_SIDE, SWEEP_SIDE, FINEST_SIDE = 384, 128, 608, 4800
OVERVIEW_SHAPE = 3 / 2  # a squarer picture gets no more pixels than one of this shape
# Widths in a view.
OVERLAPPED_PX = 38  # enough to settle a coin that is partly hidden
SWEEP_PX, CLOSE_PX, LARGE_PX = 33, 58, 150  # a tiny coin is narrower than its votes say
FEWEST_TINY = 2
LEVEL = (1.0, 1.0)
SETTLED = 2.2  # log-odds, past which another look seldom changes the verdict
NEARLY_PASSED = PASSED + 0.5  # worth a close look, though not a sweep or another decode
LUMPY = 0.003  # more than a whole round coin is
NEW_SCALE = 1.25  # a view this much closer or further can show something new


def overview(extent: Array) -> View:
    width, height = extent.tolist()
    length = max(width, height, (OVERVIEW_SHAPE * width * height) ** 0.5)
    return View((0, 0, width, height), OVERVIEW_SIDE / length)


def plan(
    candidates: Sequence[Candidate],
    odds: Array,
    seen: Sequence[View],
    extent: Array,
    scale_at_hand: float,
) -> list[View]:
    """`scale_at_hand` is the largest that needs no further decoding."""
    if not seen:
        return [overview(extent)]
    frame, long_side = np.array([[0, 0, *extent]]), float(extent.max())
    size, views = column(candidates, "size"), list[View]()
    in_overview = size * seen[0].scale

    stretch = _stretch_for(candidates, odds) if candidates else LEVEL
    alike = [view for view in seen if view.stretch == stretch]

    def look(boxes: Array, scale: float) -> None:
        if len(fresh := boxes[_is_new(boxes, np.full(len(boxes), scale), [*alike, *views])]):
            windows = plan_windows(fresh, scale * np.array(stretch), extent)
            views.extend(View(box, scale, stretch) for box in windows)

    look(frame, seen[0].scale)  # again, if the camera turns out to be tilted
    # A coin that is too large for the overview leaves a wide trace in it, or nothing sure.
    if not (odds > SETTLED).any() or (in_overview > 0.75 * LARGE_PX).any():
        look(frame, DISTANT_SIDE / long_side)
    has_coin = (odds > 0) | (column(candidates, "no_coin") < PASSED)
    sweep = 0.0
    if len(tiny := size[(in_overview < TINY_PX) & has_coin]) >= FEWEST_TINY:
        sweep = min(SWEEP_PX / float(np.median(tiny)), FINEST_SIDE / long_side)
    elif not (odds > 0).any() and (in_overview < TINY_PX).all():  # specks, or nothing at all
        sweep = min(1, SWEEP_SIDE / long_side)
    if sweep > NEW_SCALE**2 * _swept_at(seen, extent):
        look(frame, sweep)
    elif len(unsettled := _unsettled(candidates, odds)):
        # Enlarging a small coin adds no detail past about twice its size.
        widths = np.clip(1.6 * in_overview, np.minimum(CLOSE_PX, np.maximum(2 * size, 40)), 110)
        scales = np.minimum(widths / size, FINEST_SIDE / long_side)
        scales = np.where(has_coin | (odds > -1), scales, scales.clip(max=scale_at_hand))[unsettled]
        boxes = _whole_boxes(column(candidates, "box"), size)[unsettled]
        waiting = _is_new(column(candidates, "box")[unsettled], scales, [*alike, *views])
        while waiting.any():
            scale = float(np.quantile(scales[waiting], 0.5, method="lower"))
            group = waiting & (np.abs(np.log(scales / scale)) < 2 * np.log(NEW_SCALE))
            look(boxes[group], scale)
            waiting &= ~group
    return views


def _swept_at(views: Sequence[View], extent: Array) -> float:
    """The largest scale whose views add up to the whole picture."""
    areas: dict[float, float] = defaultdict(float)
    for view in views:
        areas[view.scale] += float(np.subtract(view.box[2:], view.box[:2]).prod())
    return max(scale for scale, area in areas.items() if area > 0.99 * extent.prod())


def _stretch_for(candidates: Sequence[Candidate], odds: Array) -> tuple[float, float]:
    """What makes flattened coins round, if some are unsure. People hold a camera level."""
    boxes, lumpiness = column(candidates, "box"), column(candidates, "lumpiness")
    whole = (odds > -1) & (lumpiness < 10 * LUMPY) & (column(candidates, "cut_off") == 0)
    if not (odds[whole] < SETTLED).any():
        return LEVEL
    width, height = (boxes[whole, 2:] - boxes[whole, :2]).T
    ratio = NEW_SCALE ** round(np.median(np.log(width / height)) / np.log(NEW_SCALE) * 0.8)
    return min(2, max(1, 1 / ratio)), min(2, max(1, ratio))


def _unsettled(candidates: Sequence[Candidate], odds: Array) -> Array:
    """The indices of those that a closer look might confirm, refute or take apart."""
    seen_px, crowded, lumpiness = (
        column(candidates, name) for name in ("seen_px", "crowded", "lumpiness")
    )
    enough_px = np.where(crowded * lumpiness > LUMPY, OVERLAPPED_PX, TINY_PX)
    is_open = (odds < SETTLED) | (seen_px < enough_px) | (seen_px > LARGE_PX)
    may_be_one = column(candidates, "no_coin") < NEARLY_PASSED
    return np.flatnonzero(is_open & (may_be_one | (odds > HOPELESS / 2)))


def _whole_boxes(boxes: Array, size: Array) -> Array:
    """A candidate may be only a part of the coin that its votes speak of."""
    middles, half = (boxes[:, :2] + boxes[:, 2:]) / 2, size[:, None] / 2
    return np.hstack(
        [np.minimum(boxes[:, :2], middles - half), np.maximum(boxes[:, 2:], middles + half)]
    )


def _is_new(boxes: Array, scales: Array, views: Sequence[View]) -> Array:
    """Whether no view has shown each box at about its scale."""
    if not views:
        return np.ones(len(boxes), bool)
    ratios = np.abs(np.log(scales[:, None] / [view.scale for view in views]))
    return np.asarray(~(covers(views, boxes) & (ratios < np.log(NEW_SCALE))).any(axis=1))
