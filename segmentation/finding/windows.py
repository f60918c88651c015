"""Few boxes that together hold every doubtful place whole."""

import itertools
import math

import cv2
import numpy as np

from segmentation.finding.network import MAX_INPUT_SIDE
from segmentation.geometry.patches import Array
from segmentation.model_info import STRIDE

CONTEXT_PX = 22  # of the surroundings, on each side of a place
TILE_OVERLAP_PX = 128  # more than any coin that a view is planned for
SMALLEST_SIDE_PX = 128  # training shows no less, so a smaller view is laid on more ground
CELL_PX = 8
LOOK_COST_PX = 20_000  # a look's fixed cost, in pixels of the network's time


def plan_windows(
    places: Array, scale: Array, extent: Array
) -> list[tuple[float, float, float, float]]:
    """Boxes in the picture for (n, 4) places that are to be seen at a (2,) `scale`."""
    frame, (across, down) = extent * scale, scale.tolist()
    wanted = np.clip(
        places * np.tile(scale, 2) + np.repeat([-CONTEXT_PX, CONTEXT_PX], 2), 0, np.tile(frame, 2)
    )
    grid = np.zeros(np.ceil(frame[::-1] / CELL_PX).astype(int) + 1, np.uint8)
    for left, top, right, bottom in (wanted // CELL_PX).astype(int).tolist():
        grid[top : bottom + 1, left : right + 1] = 1
    blobs = cv2.findContours(grid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    boxes = np.array([cv2.boundingRect(blob) for blob in blobs]) * CELL_PX
    apart = (np.maximum(boxes[:, 2:], SMALLEST_SIDE_PX).prod(axis=1) + LOOK_COST_PX).sum()
    boxes[:, 2:] += boxes[:, :2]
    around = np.concatenate([wanted[:, :2].min(axis=0), wanted[:, 2:].max(axis=0)])
    if np.prod(around[2:] - around[:2]) + LOOK_COST_PX <= apart:
        boxes = around[None]
    return [
        (left / across, top / down, right / across, bottom / down)
        for box in boxes.tolist()
        for (left, right), (top, bottom) in itertools.product(
            _spans(box[0], box[2], frame[0]), _spans(box[1], box[3], frame[1])
        )
    ]


def _spans(start: float, stop: float, limit: float) -> list[tuple[float, float]]:
    """Equal, overlapping spans of whole strides that cover start to stop within the limit."""
    length = min(stop, limit) - start
    count = max(1, math.ceil((length - TILE_OVERLAP_PX) / (MAX_INPUT_SIDE - TILE_OVERLAP_PX)))
    each = (length + (count - 1) * TILE_OVERLAP_PX) / count
    each = min(limit, max(SMALLEST_SIDE_PX, math.ceil(each / STRIDE) * STRIDE))
    firsts = (
        np.linspace(start, start + length - each, count)
        if count > 1
        else [start + (length - each) / 2]
    )
    return [(first, first + each) for first in np.clip(firsts, 0, limit - each).tolist()]
