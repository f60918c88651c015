"""What outlines say: the uppermost of touching coins shows whole, and a blot never does."""

import math

import cv2
import numpy as np

from segmentation.geometry.patches import Array

WHOLE = 0.99  # heptagonal and hammered coins are still above this
RAGGED, MOST_DOUBT = 80, 2.0
CONVEX_SLACK = 0.02
REGULAR = 0.99  # 1 for a shape that spreads alike in all directions


def wholeness(mask: Array) -> float:
    """About 1 for an ellipse, holed or not, and less for all else."""
    return _ellipse_fit(cv2.moments(_rim(mask)))


def doubt(mask: Array, *, cut: bool) -> float:
    """The evidence that a shape loses. Regular or cut-off ones need only be convex."""
    rim = _rim(mask)
    m = cv2.moments(rim)
    fit = _ellipse_fit(m)
    if cut or 2 * _spread(m) > REGULAR * (m["mu20"] + m["mu02"]):
        convexity = m["m00"] / max(1.0, cv2.contourArea(cv2.convexHull(rim)))
        fit = convexity + CONVEX_SLACK if cut else max(fit, convexity + CONVEX_SLACK)
    return min(MOST_DOUBT, RAGGED * max(0.0, WHOLE - fit))


def _rim(mask: Array) -> Array:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=len)


def _ellipse_fit(m: dict[str, float]) -> float:
    return m["m00"] ** 2 / (4 * math.pi * _spread(m))


def _spread(m: dict[str, float]) -> float:
    return math.sqrt(max(1.0, m["mu20"] * m["mu02"] - m["mu11"] ** 2))
