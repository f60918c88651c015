"""A COCO file as tools really write it: its fields, and each image's coins."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    TypeAdapter,
    model_validator,
)

from segmentation.datasets.formats.contents import is_crowd, is_whole, joined, length
from segmentation.datasets.formats.marks import BOXES_ONLY, Mark, box
from segmentation.datasets.formats.parsing import (
    Coordinate,
    Id,
    Record,
    Side,
    checked,
    require_shape,
)
from segmentation.datasets.formats.run_lengths import RunLengths
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Shape


def _as_polygons(value: Any) -> Any:
    """A list of flat polygons, also from one polygon alone and from lists of points."""

    def are_points(items: Any) -> bool:
        return isinstance(items, list) and all(isinstance(i, list) and len(i) == 2 for i in items)

    if not value or not isinstance(value, list):
        return value or []
    if isinstance(value[0], dict) and len(value) == 1:
        return value[0]
    polygons = [value] if are_points(value) or not isinstance(value[0], list) else value
    return [[n for point in p for n in point] if are_points(p) else p for p in polygons]


def _in_pairs(numbers: list[float]) -> list[float]:
    if len(numbers) % 2:
        raise ValueError(f"a polygon needs an x and a y a corner, and has {len(numbers)} numbers")
    return numbers


Segmentation = Annotated[
    Annotated[list[Annotated[list[Coordinate], AfterValidator(_in_pairs)]], Tag("<polygons>")]
    | Annotated[RunLengths, Tag("<mask>")],
    Discriminator(lambda value: "<mask>" if isinstance(value, dict | RunLengths) else "<polygons>"),
    BeforeValidator(_as_polygons),
]


class Annotation(Record):
    image_id: Id
    category_id: Id = "coin"
    segmentation: Segmentation = Field([])
    bbox: list[Coordinate] | None = None
    iscrowd: bool | None = False
    ignore: bool | None = False
    attributes: Any = None

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if not self.segmentation and len(self.bbox or []) != 4:
            raise ValueError('it has no "segmentation"')
        return self

    @property
    def is_box(self) -> bool:
        return self.segmentation in ([], [[]]) and not (self.iscrowd or self.ignore)

    def rings(self) -> list[Array]:
        if isinstance(self.segmentation, RunLengths):
            return []
        if any(self.segmentation) or len(self.bbox or []) != 4:
            return [np.reshape(polygon, (-1, 2)) for polygon in self.segmentation]
        x, y, width, height = self.bbox or []
        return [box(x, y, x + width, y + height)]


class Image(Record):
    id: Id
    file_name: str = Field(min_length=1)
    width: Side = None
    height: Side = None
    page: PositiveInt | None = None
    coinseg: str | None = None  # our own note on the outlines that we exported
    source: Any = ""
    tags: Any = None


class Category(Record):
    id: Id
    name: str


class Document(Record):
    images: list[Image]
    annotations: list[Annotation]
    categories: list[Category] | None = None
    info: Any = None


_DOCUMENT = TypeAdapter(Document)


@dataclass(frozen=True)
class Entry:
    """One image's record, and its annotations from bottom to top."""

    path: Path
    image: Image
    annotations: list[tuple[int, str, Annotation]]  # place in the file, label, annotation
    from_label_studio: bool

    @property
    def labels(self) -> set[str]:
        return {label for _, label, _ in self.annotations}

    @property
    def digest(self) -> str:
        drawn = [
            a.model_dump_json(include={"segmentation", "iscrowd", "ignore"})
            for *_, a in self.annotations
        ]
        sizes = self.image.width, self.image.height, self.image.page
        return hashlib.sha256(repr((sizes, drawn)).encode()).hexdigest()

    def only(self, coins: Collection[str]) -> Self:
        """With the labels that are coins alone."""
        kept = [item for item in self.annotations if item[1] in coins]
        if kept and all(annotation.is_box for *_, annotation in kept):
            raise DatasetError(f"{self._where(kept[0][0])} {BOXES_ONLY}")
        return replace(self, annotations=kept)

    def marks(self, shape: Shape) -> list[Mark]:
        """`shape` is the upright photo's."""
        stretch = self._stretch(shape)
        outlined = {tuple(a.bbox or ()) for *_, a in self.annotations if not a.is_box}
        marks: list[Mark] = []
        flagged = {}
        for place, _, annotation in self.annotations:
            where, masks = self._where(place), []
            if annotation.is_box and tuple(annotation.bbox or ()) in outlined:
                continue
            if isinstance(annotation.segmentation, RunLengths):
                require_shape(where, "the photo", annotation.segmentation.size, shape)
                masks = annotation.segmentation.patches()
            if masks and annotation.iscrowd and not annotation.ignore:
                flagged[len(marks)] = annotation
            rings = [ring * stretch for ring in annotation.rings()]
            marks.append(Mark(where, rings, masks, bool(annotation.iscrowd or annotation.ignore)))
        return _tell_crowds(marks, flagged, shape) if flagged else marks

    def _where(self, place: int) -> str:
        return f"{self.path}: annotations[{place}] of {self.image.file_name}"

    def _stretch(self, shape: Shape) -> Array:
        """What brings the points into the upright photo.

        Label Studio shows a photo upright, but exports the size as stored, and multiplies its
        percentages by that. Round coins then come out oval, which gives such a file away.
        """
        stated = self.image.height, self.image.width
        rings = [r for *_, a in self.annotations if not a.is_box for r in a.rings() if len(r) > 2]
        if stated == shape[::-1] != shape:
            if not rings:
                return np.ones(2)  # masks state their own size
            spans = np.array([np.ptp(ring, axis=0) + 1 for ring in rings])
            oval = np.median(np.log(spans[:, 0] / spans[:, 1]))
            stretched = 2 * math.log(shape[0] / shape[1])
            if abs(oval - stretched) < abs(oval) + (0.1 if self.from_label_studio else -0.1):
                return np.divide(shape[::-1], shape)
            reach = np.concatenate(rings).max(axis=0) - 2
            if (reach <= shape[::-1]).all() and (reach > shape).any():
                return np.ones(2)  # the points fit the upright photo alone
        require_shape(f"{self.path}: {self.image.file_name}", "the photo", stated, shape)
        return np.ones(2)


def _tell_crowds(marks: list[Mark], flagged: dict[int, Annotation], shape: Shape) -> list[Mark]:
    """CVAT, Datumaro and supervision flag a coin as a crowd whenever they store it as a mask."""
    sure = {
        index: length(joined(patches))
        for index, mark in enumerate(marks)
        if (patches := mark.patches(shape))
        and (not mark.ignored or (index in flagged and is_whole(patches[0])))
    }
    longest = sorted(sure, key=sure.__getitem__, reverse=True)[:2]
    for index, annotation in flagged.items():
        mark, other = marks[index], next((sure[i] for i in longest if i != index), 0)
        crowd = is_crowd(mark.masks[0], other)
        if crowd is None and annotation.attributes is None:  # CVAT has these, and flags every mask
            raise DatasetError(
                f'{mark.where} is a mask with "iscrowd": 1 that could be one coin or a crowd. Give '
                'it "iscrowd": 0 if it is one coin, or "ignore": 1 if it is ground to ignore.'
            )
        marks[index] = replace(mark, ignored=bool(crowd))
    return marks


def is_coco(data: object) -> bool:
    return (
        isinstance(data, dict)
        and "annotations" in data
        and ("images" in data or "categories" in data)
    )


def entries(path: Path, data: object) -> Iterator[Entry]:
    document = checked(_DOCUMENT, data, path)
    names: dict[str, str] = {}
    for place, category in enumerate(document.categories or []):
        if (other := names.setdefault(category.id, category.name)) != category.name:
            raise DatasetError(
                f"{path}, at categories[{place}]: {other} and {category.name} both have the id "
                f"{category.id}. Give each its own."
            )
    images: dict[str, Image] = {}
    for place, image in enumerate(document.images):
        if (first := images.setdefault(image.id, image)) != image:
            raise DatasetError(
                f"{path}, at images[{place}]: {first.file_name} and {image.file_name} both have "
                f"the id {image.id}, so each would get the other's coins. Give each its own."
            )
    by_image = defaultdict(list)
    for place, annotation in enumerate(document.annotations):
        if annotation.image_id not in images:
            raise DatasetError(
                f"{path}, at annotations[{place}]: no image has the id {annotation.image_id}."
            )
        label = names.get(annotation.category_id, annotation.category_id)
        by_image[annotation.image_id].append((place, label, annotation))
    from_label_studio = "Label Studio" in str(document.info)
    return (Entry(path, image, by_image[image.id], from_label_studio) for image in images.values())
