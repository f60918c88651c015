"""LabelMe: one JSON file a photo, with polygons and circles; a group id joins a coin's pieces."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segmentation.datasets.formats.folder import BOXES_ONLY, Folder, reading, require_shape
from segmentation.datasets.photo import LabelledPhoto, polygon, stack_labels
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Patch, Shape

IGNORE_LABEL = "__ignore__"
_TURNS = np.linspace(0, 2 * np.pi, 180, endpoint=False)
UNIT_CIRCLE = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


def read(folder: Folder) -> list[LabelledPhoto]:
    documents = {
        path: d for path, d in folder.documents.items() if "shapes" in d and "imagePath" in d
    }
    if not documents:
        return []
    labels: set[str] = set()
    for path, document in documents.items():
        with reading(path):
            labels |= {str(shape["label"]) for shape in document["shapes"]}
    wanted = folder.coin_labels(labels - {IGNORE_LABEL}) | {IGNORE_LABEL}
    photos = []
    for path, document in documents.items():
        with reading(path):
            image = folder.claim(document["imagePath"], path)
        shapes = [shape for shape in document["shapes"] if str(shape["label"]) in wanted]
        stated = document.get("imageHeight"), document.get("imageWidth")
        photos.append(LabelledPhoto(image, partial(_draw, path, image, shapes, stated)))
    return photos


def _draw(
    path: Path, photo: Path, shapes: list[Any], stated: tuple[Any, Any], size: Shape
) -> Array:
    require_shape(path, photo, stated, size)
    groups: dict[object, tuple[list[Patch], bool]] = {}
    with reading(path):
        for index, shape in enumerate(shapes):
            key = index if shape.get("group_id") is None else (shape["label"], shape["group_id"])
            pieces, ignored = groups.setdefault(key, ([], shape["label"] == IGNORE_LABEL))
            pieces.append(polygon(_points(path, shape, ignored), size))
    return stack_labels(groups.values(), size)


def _points(path: Path, shape: dict[str, Any], ignored: bool) -> Any:
    kind, points = shape.get("shape_type") or "polygon", shape["points"]
    if kind == "polygon":
        return points
    if kind == "circle":
        return points[0] + math.dist(*points) * UNIT_CIRCLE
    if kind != "rectangle":
        raise DatasetError(f"{path} has a {kind} shape. Outline coins as polygons or circles.")
    if not ignored:
        raise DatasetError(f"{path} {BOXES_ONLY}")
    (left, top), (right, bottom) = np.min(points, axis=0), np.max(points, axis=0)
    return [left, top, right, top, right, bottom, left, bottom]
