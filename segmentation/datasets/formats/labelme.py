"""LabelMe: one JSON file a photo, of polygons, circles and masks. A group id joins pieces."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Base64Bytes, Field, TypeAdapter

from segmentation.datasets.formats.folder import Folder, Labelling
from segmentation.datasets.formats.marks import Mark, box, paint
from segmentation.datasets.formats.mask_values import read_values
from segmentation.datasets.formats.parsing import (
    Coordinate,
    Id,
    Record,
    Side,
    checked,
    require_shape,
)
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Patch, Shape
from segmentation.geometry.polygons import circle

IGNORE_LABEL = "__ignore__"


class Drawing(Record):
    label: str
    points: list[tuple[Coordinate, Coordinate]]
    shape_type: str | None = None
    group_id: Id | None = None
    mask: Base64Bytes | None = None  # a PNG, whose first pixel lies at the first point


class Document(Record):
    shapes: list[Drawing]
    image: str = Field(alias="imagePath", min_length=1)
    height: Side = Field(None, alias="imageHeight")
    width: Side = Field(None, alias="imageWidth")


_DOCUMENT = TypeAdapter(Document)


def read(folder: Folder) -> Iterator[Labelling]:
    for path, data in folder.documents.items():
        if len(data.keys() & {"shapes", "imagePath", "imageWidth"}) > 1:
            document = checked(_DOCUMENT, data, path)
            photo = folder.photo_named(document.image, path)
            labels = {drawing.label for drawing in document.shapes} - {IGNORE_LABEL}
            yield Labelling(photo, path, labels, partial(_draw, path, photo, document))


def _draw(
    path: Path, photo: Path, document: Document, coins: Collection[str], shape: Shape
) -> Array:
    require_shape(path, photo, (document.height, document.width), shape)
    marks: dict[object, Mark] = {}
    for place, drawing in enumerate(document.shapes):
        if drawing.label == IGNORE_LABEL or drawing.label in coins:
            mark = _mark(f"{path}: shapes[{place}]", drawing, shape)
            # A box in a coin's group is no piece of it.
            group = drawing.label, drawing.group_id, drawing.shape_type == "rectangle"
            key = place if drawing.group_id is None else group
            if old := marks.get(key):
                mark = replace(
                    old, rings=[*old.rings, *mark.rings], masks=[*old.masks, *mark.masks]
                )
            marks[key] = mark
    return paint(list(marks.values()), shape)


def _mark(where: str, drawing: Drawing, shape: Shape) -> Mark:
    kind, points = drawing.shape_type or "polygon", np.reshape(drawing.points, (-1, 2))
    ignored = drawing.label == IGNORE_LABEL
    if kind == "polygon":
        return Mark(where, [points], ignored=ignored)
    if kind == "circle" and len(points) == 2:
        x, y = points[0]
        return Mark(where, [circle(x, y, 2 * math.dist(*points), 180)], ignored=ignored)
    if kind == "rectangle" and len(points) > 1:
        return Mark(where, [box(*points.min(axis=0), *points.max(axis=0))], ignored=ignored)
    if kind == "mask" and drawing.mask and len(points):
        left, top = map(int, points.min(axis=0))
        pixels = read_values(drawing.mask, where) > 0
        inside = pixels[max(0, -top) : max(0, shape[0] - top)]
        inside = inside[:, max(0, -left) : max(0, shape[1] - left)]
        return Mark(where, masks=[Patch(max(0, left), max(0, top), inside)], ignored=ignored)
    raise DatasetError(
        f"{where} is a {kind} of {len(points)} points, which outlines nothing. Outline coins as "
        "polygons, circles or masks."
    )
