"""Results as COCO polygons, for correcting in a labelling tool."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from segmentation.geometry.patches import Array
from segmentation.result import Coin, Result

TOLERANCE = 0.001  # of the diameter: few enough corners to drag by hand
HEADING = {
    "info": {"description": "Model-labelled by coinseg"},
    "licenses": [],
    "categories": [{"id": 1, "name": "coin", "supercategory": "coin"}],
}


def entry(result: Result, name: str) -> dict[str, Any]:
    height, width = result.shape
    page = {"page": result.options.page} if result.picture.pages > 1 else {}
    image = {"file_name": name, "width": width, "height": height, **page}
    return {"image": image, "annotations": [_annotation(coin) for coin in result.coins]}


def document(entries: Iterable[dict[str, Any]]) -> dict[str, Any]:
    found = [numbered(entry, at + 1, 0) for at, entry in enumerate(entries)]
    annotations = [annotation for _, own in found for annotation in own]
    return {
        **HEADING,
        "images": [image for image, _ in found],
        "annotations": [a | {"id": number} for number, a in enumerate(annotations, 1)],
    }


def numbered(
    entry: dict[str, Any], number: int, before: int
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """An entry as image `number` of a document that has `before` annotations already."""
    return {"id": number, **entry["image"]}, [
        {"id": at, "image_id": number, **annotation}
        for at, annotation in enumerate(entry["annotations"], before + 1)
    ]


def _annotation(coin: Coin) -> dict[str, Any]:
    def simplify(ring: Array) -> Array:
        corners = cv2.approxPolyDP(ring.astype(np.float32), TOLERANCE * coin.diameter_px, True)[
            :, 0
        ]
        return corners.astype(np.float64).round(2) if len(corners) > 2 else ring

    outer = simplify(coin.outline)
    for hole in map(simplify, coin.holes):
        # A COCO polygon has no holes, so the outline goes in to each and back along one line.
        at = int(np.linalg.norm(outer - hole[0], axis=1).argmin())
        outer = np.concatenate([outer[: at + 1], hole, hole[:1], outer[at:]])
    left, top, right, bottom = coin.box
    return {
        "category_id": 1,
        "iscrowd": 0,
        "segmentation": [
            ring.ravel().tolist() for ring in (outer, *map(simplify, coin.other_pieces))
        ],
        "area": coin.area_px,
        "bbox": [left, top, round(right - left, 2), round(bottom - top, 2)],
        "score": coin.score,
    }
