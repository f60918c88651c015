"""What outlines say: the uppermost of touching coins shows whole, and a blot never does."""

import math

import cv2
import numpy as np

from segmentation.patches import Array

WHOLE = 0.99  # heptagonal and hammered coins are still above this
RAGGED, MOST_DOUBT = 80, 2.0
CUT_SLACK = 0.02


def wholeness(mask: Array, *, cut: bool = False) -> float:
    """About 1 for an ellipse, holed or not, and less for all else; if `cut`, for what is convex."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rim = max(contours, key=len)
    m = cv2.moments(rim)
    if cut:
        return m["m00"] / max(1.0, cv2.contourArea(cv2.convexHull(rim))) + CUT_SLACK
    spread = math.sqrt(max(1.0, m["mu20"] * m["mu02"] - m["mu11"] ** 2))
    return m["m00"] ** 2 / (4 * math.pi * spread)


def doubt(best_wholeness: float) -> float:
    """The evidence that sightings lose if the most coin-like of them is only this whole."""
    return min(MOST_DOUBT, RAGGED * max(0.0, WHOLE - best_wholeness))
