"""The network's own arg-max at the picture's size, with nothing separated or outlined."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.finding.candidates import Candidate
from segmentation.finding.detect import Prediction, predict
from segmentation.finding.network import Network
from segmentation.finding.plan import overview
from segmentation.geometry.patches import Array
from segmentation.imaging.pyramid import Pyramid

STRIP_PIXELS = 100_000
MARGIN = 0.1  # of a coin's size


def raw_classes(network: Network, pyramid: Pyramid, coins: Sequence[Candidate]) -> Array:
    """The overview's classes, and around each coin those of the view that it was found in."""
    classes, first = np.zeros(pyramid.picture.shape, np.uint8), overview(pyramid.extent)
    boxes = defaultdict(list, {first: [np.array(first.box)]})
    for coin in coins:
        if coin.view != first:
            around = coin.box + np.repeat([-MARGIN, MARGIN], 2) * coin.size
            boxes[coin.view].append(around.clip(coin.view.box[:2] * 2, coin.view.box[2:] * 2))
    for view, parts in boxes.items():
        seen = predict(network, pyramid, view)
        background, *others = seen.logits.transpose(2, 0, 1)
        leads = [logits - background for logits in others]
        for left, top, right, bottom in np.rint(parts).astype(int).tolist():
            if (part := classes[top:bottom, left:right]).size:
                _paint(part, leads, seen, np.array([left, top]))
    return classes


def _paint(part: Array, leads: list[Array], seen: Prediction, corner: Array) -> None:
    rows = max(1, STRIP_PIXELS // part.shape[1])
    for top in range(0, len(part), rows):
        strip = part[top : top + rows]
        start = (corner + (0.5, top + 0.5) - seen.origin) / seen.step - 0.5
        coin, border = (
            cv2.warpAffine(
                lead,
                np.column_stack([np.diag(1 / seen.step), start]),
                strip.shape[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for lead in leads
        )
        np.multiply(np.maximum(coin, border) > 0, (border > coin) + np.uint8(1), out=strip)
