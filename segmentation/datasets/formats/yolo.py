"""YOLO segmentation: one text file a photo, a line a coin, in shares of width and height."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from pydantic import FiniteFloat, NonNegativeInt, TypeAdapter

from segmentation.datasets.formats.folder import Folder, Labelling
from segmentation.datasets.formats.marks import Mark, box, paint
from segmentation.datasets.formats.names import SPLITS, plain
from segmentation.datasets.formats.parsing import Record, checked, read_lines, reading
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Shape

NAME_LISTS = ("classes.txt", "obj.names")
NOT_LABELS = (*NAME_LISTS, "readme", *(f"{split}.txt" for split in SPLITS))
SPECK_SHARE = 0.005


class Line(Record):
    label: NonNegativeInt
    numbers: list[FiniteFloat]


class Classes(Record):
    names: dict[int, str]


_LINE, _CLASSES = TypeAdapter(Line), TypeAdapter(Classes)


def read(folder: Folder, labelled: Collection[Path]) -> Iterator[Labelling]:
    """`labelled` holds the photos that have labels of another kind."""
    names = None
    for path in folder.with_suffix(".txt"):
        in_labels = "labels" in folder.folders(path)
        photo = folder.photo_beside(path)
        if not photo and in_labels and not (labelled or plain(path.name).startswith(NOT_LABELS)):
            raise DatasetError(f"The image for {path} is missing.")
        if photo and photo not in labelled and (in_labels or not _is_prose(path)):
            names = _class_names(folder) if names is None else names
            labels = {names.get(line.label, str(line.label)) for _, line in _lines(path)}
            yield Labelling(photo, path, labels, partial(_draw, path, names))


def _is_prose(path: Path) -> bool:
    """Notes on a photo often share its name."""
    with reading(path):
        return bool(re.match(rb"(\xef\xbb\xbf)?\s*[A-Za-z]", path.read_bytes()))


def _class_names(folder: Folder) -> dict[int, str]:
    for path in folder.files:
        if path.name.lower() in NAME_LISTS:
            return dict(enumerate(line.strip() for line in read_lines(path)))
        if path.suffix.lower() in (".yaml", ".yml"):
            try:
                document = yaml.load("\n".join(read_lines(path)), yaml.BaseLoader)  # all as text
            except yaml.YAMLError as error:
                raise DatasetError(f"{path} is not valid YAML: {error}") from error
            if isinstance(document, dict) and (names := document.get("names")):
                names = dict(enumerate(names)) if isinstance(names, list) else names
                return checked(_CLASSES, {"names": names}, path).names
    return {}


def _lines(path: Path) -> Iterator[tuple[str, Line]]:
    for number, text in enumerate(read_lines(path), 1):
        if words := text.partition("#")[0].split():
            where = f"{path}: line {number}"
            label = re.sub(r"\.0*(e\+00)?$", "", words[0])  # as numpy.savetxt writes it
            yield where, checked(_LINE, {"label": label, "numbers": words[1:]}, where)


def _draw(path: Path, names: dict[int, str], coins: Collection[str], shape: Shape) -> Array:
    return paint(
        [
            Mark(where, [_ring(where, np.array(line.numbers)) * shape[::-1]])
            for where, line in _lines(path)
            if names.get(line.label, str(line.label)) in coins
        ],
        shape,
    )


def _ring(where: str, numbers: Array) -> Array:
    if np.abs(numbers).max(initial=0) > 1.5:
        raise DatasetError(f"{where} has coordinates in pixels. YOLO's run from 0 to 1.")
    if len(numbers) < 2:
        raise DatasetError(f"{where} has a label and no outline.")
    # A model's predictions end with their score.
    points = numbers[: len(numbers) // 2 * 2].reshape(-1, 2)
    if len(points) == 2 and np.ptp(points, axis=0).max() > SPECK_SHARE:
        centre, size = points
        return box(*(centre - size / 2), *(centre + size / 2))
    corners = points[:-1] if len(points) == 5 and (points[0] == points[-1]).all() else points
    if len(corners) == 4 and np.allclose(corners[0] + corners[2], corners[1] + corners[3], 0, 1e-3):
        return box(*corners.min(axis=0), *corners.max(axis=0))  # an oriented box
    return points
