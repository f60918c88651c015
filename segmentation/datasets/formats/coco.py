"""COCO files in a data folder."""

from collections.abc import Collection, Iterator
from functools import partial

from segmentation.datasets.formats.coco_file import Entry, entries, is_coco
from segmentation.datasets.formats.folder import Folder, Labelling
from segmentation.datasets.formats.marks import paint
from segmentation.geometry.patches import Array, Shape


def read(folder: Folder) -> Iterator[Labelling]:
    for path, document in folder.documents.items():
        for entry in entries(path, document) if is_coco(document) else []:
            image, draw = entry.image, partial(_draw, entry)
            photo = folder.photo_named(image.file_name, path)
            tags = tuple(map(str, image.tags)) if isinstance(image.tags, list) else ()
            yield Labelling(photo, path, entry.labels, draw, str(image.source), tags)


def _draw(entry: Entry, coins: Collection[str], shape: Shape) -> Array:
    return paint(entry.only(coins).marks(shape), shape)
