"""COCO: polygons and run-length masks; `iscrowd` marks a region to ignore."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segmentation.datasets.formats.folder import BOXES_ONLY, Folder, reading, require_shape
from segmentation.datasets.photo import LabelledPhoto, polygon, stack_labels
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Patch, Shape, split_labels

Document = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One image's record, and its coins' annotations from bottom to top."""

    image: Document
    annotations: list[Document]


def read(folder: Folder) -> list[LabelledPhoto]:
    documents = {
        path: d for path, d in folder.documents.items() if "images" in d and "annotations" in d
    }
    if not documents:
        return []
    coins = folder.coin_labels(
        label for path, d in documents.items() for label in used_labels(path, d)
    )
    photos: dict[Path, LabelledPhoto] = {}
    for path, document in documents.items():
        with reading(path):
            for entry in entries(path, document, coins):
                image = folder.claim(entry.image["file_name"], path)
                source, tags = (
                    str(entry.image.get("source", "")),
                    tuple(map(str, entry.image.get("tags") or ())),
                )
                photos[image] = LabelledPhoto(
                    image, partial(_draw, path, image, entry), source, tags
                )
    return list(photos.values())


def used_labels(path: Path, document: Document) -> set[str]:
    with reading(path):
        return {label for label, _ in _labelled(document)}


def entries(path: Path, document: Document, coins: set[str]) -> Iterator[Entry]:
    by_image = defaultdict(list)
    for label, annotation in _labelled(document):
        if label in coins:
            by_image[annotation["image_id"]].append(annotation)
    if unknown := by_image.keys() - {image["id"] for image in document["images"]}:
        raise DatasetError(
            f"{path} has annotations for image {unknown.pop()}, which it does not list."
        )
    for image in document["images"]:
        if any(_is_box(annotation) for annotation in by_image[image["id"]]):
            raise DatasetError(f"{path}: {image['file_name']} {BOXES_ONLY}")
        yield Entry(image, by_image[image["id"]])


def is_ignored(annotation: Document) -> bool:
    # CVAT flags every run-length mask as a crowd; its "attributes" give it away.
    from_cvat = isinstance(annotation.get("segmentation"), dict) and "attributes" in annotation
    return bool(annotation.get("iscrowd")) and not from_cvat


def pieces(annotation: Document, shape: Shape) -> list[Patch]:
    outlines = annotation.get("segmentation")
    if isinstance(outlines, dict):
        return list(split_labels(_decode_runs(outlines, shape)).values())
    if not outlines:
        x, y, width, height = annotation["bbox"]
        outlines = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    return [polygon(points, shape) for points in outlines]


def _labelled(document: Document) -> Iterator[tuple[str, Document]]:
    names = {category["id"]: str(category["name"]) for category in document.get("categories") or []}
    return (
        (names.get(a.get("category_id"), str(a.get("category_id"))), a)
        for a in document["annotations"]
    )


def _is_box(annotation: Document) -> bool:
    outlines = annotation.get("segmentation")
    if annotation.get("iscrowd") or isinstance(outlines, dict):
        return False
    return not outlines or all(len(set(p[::2])) <= 2 and len(set(p[1::2])) <= 2 for p in outlines)


def _decode_runs(rle: Document, shape: Shape) -> Array:
    if tuple(rle["size"]) != shape:
        raise ValueError(f"a mask of size {rle['size']} in an image of size {list(shape)}")
    counts = rle["counts"]
    runs = np.array(_unpack_runs(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.sum() != shape[0] * shape[1] or runs.min() < 0 or runs.max() > runs.sum():
        raise ValueError("run lengths that do not add up to the image")
    return np.repeat(np.arange(len(runs), dtype=np.uint8) % 2, runs).reshape(shape, order="F")


def _unpack_runs(text: str) -> list[int]:
    """COCO's packed runs. pycocotools reads past its buffers on damaged ones, so it is not used."""
    runs: list[int] = []
    value = shift = 0
    for code in text.encode("ascii"):
        bits = code - 48
        value |= (bits & 0x1F) << shift
        shift += 5
        if not bits & 0x20:
            value -= (bits & 0x10) << (shift - 4)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _draw(path: Path, photo: Path, entry: Entry, shape: Shape) -> Array:
    with reading(path):
        require_shape(path, photo, (entry.image.get("height"), entry.image.get("width")), shape)
        return stack_labels(((pieces(a, shape), is_ignored(a)) for a in entry.annotations), shape)
