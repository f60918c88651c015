"""The network's own arg-max at the picture's size, with nothing separated or outlined."""

from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.finding.looks import Look
from segmentation.geometry.patches import Array, Shape

STRIP_PIXELS = 100_000


def raw_classes(looks: Sequence[Look], shape: Shape) -> Array:
    """Each later look is laid over the earlier ones."""
    classes = np.zeros(shape, np.uint8)
    for look in looks:
        left, top, right, bottom = np.rint(look.box).astype(int).tolist()
        part = classes[top:bottom, left:right]
        if part.size:
            _paint(part, look, np.array([left, top]))
    return classes


def _paint(part: Array, look: Look, corner: Array) -> None:
    background, *others = look.logits.transpose(2, 0, 1)
    leads = [logits - background for logits in others]
    step = look.step
    rows = max(1, STRIP_PIXELS // part.shape[1])
    for top in range(0, len(part), rows):
        strip = part[top : top + rows]
        start = (corner + (0.5, top + 0.5) - look.origin) / step - 0.5
        coin, border = (
            cv2.warpAffine(
                lead,
                np.column_stack([np.diag(1 / step), start]),
                strip.shape[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for lead in leads
        )
        np.multiply(np.maximum(coin, border) > 0, (border > coin) + np.uint8(1), out=strip)
