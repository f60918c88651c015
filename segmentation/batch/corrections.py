"""Outlines that a person corrected in a labelling tool, in place of the network's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from segmentation.datasets.formats import coco
from segmentation.datasets.formats.folder import (
    Names,
    choose_categories,
    load_json,
    plain,
    reading,
    require_shape,
)
from segmentation.datasets.photo import stack_labels
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Patch, Shape, split_labels, trace
from segmentation.result import Region

UNCOVERED = 0.99
MIN_AREA_PX = 9


def read_corrections(
    path: Path, photos: Iterable[Path], categories: Sequence[str]
) -> dict[Path, list[coco.Entry]]:
    document, names = load_json(path), Names(photos)
    coins = choose_categories(coco.used_labels(path, document), categories, path)
    found = defaultdict(list)
    with reading(path):
        for entry in coco.entries(path, document, coins):
            name = entry.image["file_name"]
            photo = names.find(name, path)
            if not plain(str(photo)).endswith("/" + plain(name).removeprefix("./").lstrip("/")):
                raise DatasetError(f"{path} names {name}, which is not among the photos given.")
            found[photo].append(entry)
    return found


def corrected_regions(
    entries: list[coco.Entry], photo: Path, page: int, pages: int, shape: Shape
) -> list[Region] | None:
    """None where the corrections say nothing of this page."""
    if pages > 1 and any("page" not in entry.image for entry in entries):
        raise DatasetError(
            'The file has several pages, so its corrected images each need their "page".'
        )
    entry = next((entry for entry in entries if entry.image.get("page", 1) == page), None)
    if entry is None:
        return None
    with reading(Path("--outlines")):
        require_shape(
            Path("--outlines"), photo, (entry.image.get("height"), entry.image.get("width")), shape
        )
        annotations = [a for a in entry.annotations if not coco.is_ignored(a)]
        drawn = [coco.pieces(annotation, shape) for annotation in annotations]
        visible = split_labels(stack_labels(((pieces, False) for pieces in drawn), shape))
        return [
            _region(annotations[number - 1]["segmentation"], drawn[number - 1], patch, shape)
            for number, patch in visible.items()
            if patch.area >= MIN_AREA_PX
        ]


def _region(segmentation: object, drawn: list[Patch], visible: Patch, shape: Shape) -> Region:
    """The polygon as drawn, unless something covers it or it is a mask or has a hole."""
    outer, holes = (
        [ring + (visible.left, visible.top) for ring in rings] for rings in trace(visible.mask)
    )
    holes = [hole for hole in holes if np.ptp(hole, axis=0).min() > 3]
    if (
        isinstance(segmentation, list)
        and len(drawn) == 1
        and not holes
        and visible.area >= UNCOVERED * drawn[0].area
    ):
        outer = [np.array(segmentation[0], np.float64).reshape(-1, 2).clip(0, shape[::-1])]
    return Region([_densify(ring) for ring in outer], holes, score=1.0)


def _densify(ring: Array) -> Array:
    """Measuring looks for neighbours at the corners, so they must be close but not countless."""
    closed = np.concatenate([ring, ring[:1]])
    travelled = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    stops = np.linspace(0, travelled[-1], 256, endpoint=False)
    return np.column_stack([np.interp(stops, travelled, axis) for axis in closed.T])
