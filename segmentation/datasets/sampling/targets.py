"""What the network is asked to say about a scene."""

import math

import cv2
import numpy as np

from segmentation.datasets.photo import UNKNOWN
from segmentation.geometry.classes import IGNORE, mark_contacts, paint_classes
from segmentation.geometry.patches import Array, Patch, split_labels
from segmentation.geometry.runs import Runs
from segmentation.model_info import VOTE_STRIDE, VOTE_UNIT_PX


def make_targets(labels: Array) -> tuple[Array, Array]:
    """(H, W) classes with CONTACT and IGNORE, and (H/4, W/4, 4) votes with their weight last."""
    coins = split_labels(labels)
    classes = paint_classes([Runs.of_labels(labels)[1]], labels.shape)
    mark_contacts(classes, labels, coins)
    classes[labels == UNKNOWN] = IGNORE
    return classes, _votes(labels, coins)


def _votes(labels: Array, coins: dict[int, Patch]) -> Array:
    table = np.zeros((max(coins, default=0) + 1, 4), np.float32)
    table[:, 2] = VOTE_UNIT_PX
    for number, coin in coins.items():
        m = cv2.moments(coin.mask.view(np.uint8), binaryImage=True)
        spread = (m["mu20"] + m["mu02"] + math.hypot(m["mu20"] - m["mu02"], 2 * m["mu11"])) / 2
        table[number] = (
            coin.left + m["m10"] / m["m00"] + 0.5,
            coin.top + m["m01"] / m["m00"] + 0.5,
            max(3, 4 * math.sqrt(spread / m["m00"])),  # an ellipse's long axis
            min(4, VOTE_UNIT_PX / math.sqrt(m["m00"])),  # so that thin crescents count too
        )
    middle = VOTE_STRIDE // 2
    votes: Array = table[labels[middle::VOTE_STRIDE, middle::VOTE_STRIDE].clip(0)]
    rows, columns = np.indices(votes.shape[:2], np.float32) * VOTE_STRIDE + middle
    votes[..., 0] = (votes[..., 0] - columns) / votes[..., 2]
    votes[..., 1] = (votes[..., 1] - rows) / votes[..., 2]
    votes[..., 2] = np.log(votes[..., 2] / VOTE_UNIT_PX)
    return votes
