"""Pixel scores from one table: true label (CONTACT last) by the network's own arg-max."""

from typing import Any

import numpy as np

from segmentation.geometry.classes import BACKGROUND, BORDER, CLASS_NAMES, COIN, CONTACT, IGNORE
from segmentation.geometry.patches import Array

TABLE_SHAPE = (CONTACT + 1, len(CLASS_NAMES))


def count_pixels(labels: Array, predicted: Array) -> Array:
    cells = (labels * np.uint8(len(CLASS_NAMES)) + predicted)[labels != IGNORE]
    return np.bincount(cells, minlength=int(np.prod(TABLE_SHAPE))).reshape(TABLE_SHAPE)


def pixel_scores(table: Any) -> dict[str, Any]:
    """Plain arithmetic only, so that it serves NumPy arrays and Keras tensors alike."""
    rows = [table[BACKGROUND], table[COIN], table[BORDER] + table[CONTACT]]
    true = [_total(row) for row in rows]
    called = rows[0] + rows[1] + rows[2]
    ious = {
        f"iou_{name}": _share(rows[i][i], true[i] + called[i] - rows[i][i])
        for i, name in enumerate(CLASS_NAMES)
    }
    on_coins = rows[COIN] + rows[BORDER]
    return {
        "border_recall": _share(rows[BORDER][BORDER], true[BORDER]),
        "border_precision": _share(rows[BORDER][BORDER], called[BORDER]),
        "contact_recall": _share(table[CONTACT][BORDER], _total(table[CONTACT])),
        **ious,
        "iou_silhouette": _share(
            on_coins[COIN] + on_coins[BORDER], _total(called) - rows[BACKGROUND][BACKGROUND]
        ),
        "mean_iou": sum(ious.values()) / len(ious),
    }


def _total(row: Any) -> Any:
    return row[BACKGROUND] + row[COIN] + row[BORDER]


def _share(part: Any, whole: Any) -> Any:
    return part / (whole + 1e-9)
