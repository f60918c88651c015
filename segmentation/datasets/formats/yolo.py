"""YOLO segmentation: one text file a photo, a line a coin, in shares of width and height."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml

from segmentation.datasets.formats.folder import BOXES_ONLY, Folder, reading
from segmentation.datasets.photo import LabelledPhoto, polygon, stack_labels
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Shape

NAME_LISTS = ("classes.txt", "obj.names")


def read(folder: Folder) -> list[LabelledPhoto]:
    images = folder.index(folder.images, "labels")
    files = {}
    for key, path in folder.index(folder.with_suffix(".txt"), "labels").items():
        if key in images:
            files[key] = path
        elif "labels" in map(
            str.lower, path.relative_to(folder.root).parts
        ) and not path.name.lower().startswith((*NAME_LISTS, "readme")):
            raise DatasetError(f"The image for {path} is missing.")
    if not files:
        return []
    names = _class_names(folder)
    coins = folder.coin_labels(
        names.get(k, str(k)) for path in files.values() for k, _ in _lines(path)
    )
    # YOLO's way to say "no coins" is to leave the file out, but so is not having labelled it yet.
    labelled_folders = {images[key].parent for key in files}
    for key, image in images.items():
        if key not in files and image.parent in labelled_folders:
            raise DatasetError(f"{image} has no label file. Add an empty one if it shows no coins.")
    return [
        LabelledPhoto(images[key], partial(_draw, path, names, coins))
        for key, path in files.items()
    ]


def _class_names(folder: Folder) -> dict[int, str]:
    for path in folder.files:
        with reading(path):
            if path.name.lower() in NAME_LISTS:
                return dict(
                    enumerate(line.strip() for line in path.read_text("utf-8-sig").splitlines())
                )
            if path.suffix.lower() in (".yaml", ".yml"):
                try:
                    document = yaml.safe_load(path.read_bytes())
                except yaml.YAMLError as error:
                    raise ValueError(str(error)) from error
                if isinstance(document, dict) and (names := document.get("names")):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    return {int(number): str(name) for number, name in pairs}
    return {}


def _lines(path: Path) -> list[tuple[int, Array]]:
    with reading(path):
        rows = [line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        return [(int(float(row[0])), np.array(row[1:], np.float64)) for row in rows]


def _draw(path: Path, names: dict[int, str], coins: set[str], shape: Shape) -> Array:
    outlines = [
        values for number, values in _lines(path) if names.get(number, str(number)) in coins
    ]
    if any(len(values) in (4, 5, 8) for values in outlines):
        raise DatasetError(f"{path} {BOXES_ONLY}")
    if any(np.abs(values).max(initial=0) > 1.5 for values in outlines):
        raise DatasetError(f"{path} has coordinates in pixels. YOLO's run from 0 to 1.")
    with reading(path):
        return stack_labels(
            (([polygon(v.reshape(-1, 2) * shape[::-1], shape)], False) for v in outlines), shape
        )
