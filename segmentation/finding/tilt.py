"""Undoing a camera's tilt. The network is surest of round coins, so flat ones are stretched."""

import math
from collections.abc import Sequence
from statistics import median_high, median_low

import numpy as np

from segmentation.finding.looks import Sighting
from segmentation.finding.shapes import wholeness
from segmentation.geometry.patches import Array

LEVEL = np.ones(2)
WORTH_STRETCHING, MOST_STRETCH = 1.2, 2.0
UNHIDDEN = 0.97  # wholeness
SMALLEST_PX = 10
MOST_ASKED = 9


def stretch_for(seen: Sequence[Sighting]) -> Array:
    """The factors, across and down, that make the whole coins among these about round.

    Only the picture's own axes are tried, since people hold a camera level.
    """
    likeliest = sorted(seen, key=lambda s: -s.evidence)[:MOST_ASKED]
    ratios = [ratio for s in likeliest if (ratio := _width_to_height(s))]
    if not ratios:
        return LEVEL
    ratio = math.sqrt(median_low(ratios) * median_high(ratios))
    if max(ratio, 1 / ratio) < WORTH_STRETCHING:
        return LEVEL
    return np.clip([1 / ratio, ratio], 1, MOST_STRETCH)


def _width_to_height(sighting: Sighting) -> float | None:
    if sighting.cut or sighting.evidence < 0 or sighting.seen_px < SMALLEST_PX:
        return None
    across, down = (sighting.box[2:] - sighting.box[:2]).tolist()
    is_flat = max(across, down) > WORTH_STRETCHING * min(across, down)
    return None if is_flat and wholeness(sighting.patch.mask) < UNHIDDEN else float(across / down)
