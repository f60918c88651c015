"""A coin's central hole. The network marks where one is, and the colour behind gives its shape."""

import cv2
import numpy as np

from segmentation.finding.instances import Instances
from segmentation.geometry.patches import Array, Patch

SUSPECT_ODDS = 0.0
LARGEST_HOLE = 0.25  # of the coin's area


def with_whole_hole(patch: Patch, found: Instances, view: Array) -> Array:
    """The patch's mask, without all of what looks like the background through its middle."""
    mask, window = patch.mask, patch.window
    height, width = mask.shape
    top, left = height // 3, width // 3
    middle = found.odds[window][top : height - top, left : width - left]
    if middle.min() > SUSPECT_ODDS:
        return mask
    outside = (found.labels[window] == 0) & (found.odds[window] < 0)
    if not outside.any():
        return mask
    rgb = view[window].astype(np.float32)
    unlike = np.linalg.norm(rgb - np.median(rgb[outside], axis=0), axis=2)
    _, parts = cv2.connectedComponents((unlike < 0.4 * np.median(unlike[mask])).view(np.uint8))
    row, column = np.unravel_index(middle.argmin(), middle.shape)
    number = parts[top + row, left + column]
    hole = parts == number
    is_enclosed = not (hole[[0, -1]].any() or hole[:, [0, -1]].any())
    return (
        mask & ~hole if number and is_enclosed and hole.sum() < LARGEST_HOLE * mask.sum() else mask
    )
