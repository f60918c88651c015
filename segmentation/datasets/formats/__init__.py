"""Label formats. `read_dataset` tells them apart by the files in a folder, photo by photo."""

import logging
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from segmentation.datasets.formats import coco, labelme, masks, yolo
from segmentation.datasets.formats.archives import unpack
from segmentation.datasets.formats.folder import Folder, Labelling, once_each
from segmentation.datasets.formats.names import choose_categories
from segmentation.datasets.photo import LabelledPhoto
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Shape, split_labels


def read_dataset(path: Path, categories: Sequence[str] = ()) -> list[LabelledPhoto]:
    """The photos of a data folder or ZIP; `categories` names the labels that are coins."""
    if path.is_dir():
        folder = Folder(path)
        found, archives = _labellings(folder), folder.with_suffix(".zip")
    elif path.suffix.lower() == ".zip":
        found, archives = [], [path]
    else:
        raise DatasetError(f"{path} is not a folder or a ZIP. Give what holds photos and labels.")
    roots = {} if found else {unpack(archive): archive for archive in archives}
    if roots:
        folder = Folder(*roots)
        # An export without its photos has been put beside them.
        found = _labellings(Folder(path, *roots) if path.is_dir() and not folder.photos else folder)
    if not found:
        raise DatasetError(
            f"{path} has no outlines that coinseg can read. It takes COCO, YOLO segmentation, "
            "LabelMe, or masks; boxes alone, as in Pascal VOC's XML, are not enough."
        )
    coins = choose_categories((label for each in found for label in each.labels), categories, path)
    return [
        LabelledPhoto(f.photo, partial(f.draw, coins), f.source, f.tags, _packed(f.photo, roots))
        for f in found
    ]


def _packed(photo: Path, archives: dict[Path, Path]) -> Path | None:
    inside = (zip / photo.relative_to(at) for at, zip in archives.items() if at in photo.parents)
    return next(inside, None)


def _labellings(folder: Folder) -> list[Labelling]:
    found = once_each(coco.read(folder))
    for photo, other in once_each(labelme.read(folder)).items():
        found[photo] = _agreeing(found[photo], other) if photo in found else other
    # COCO and LabelMe name their photos. In the other formats, a file may have been lost.
    may_omit = bool(found)
    found |= (with_masks := once_each(masks.read(folder, set(found))))
    found |= once_each(yolo.read(folder, set(found)))
    rest = [photo for photo in folder.photos if photo not in found] if found else []
    listed = folder.listed() if rest and not may_omit else set()
    labelled_folders = {photo.parent for photo in found}
    for photo in rest:
        if photo in listed:
            found[photo] = Labelling(photo, photo, (), _no_coins)
        elif not may_omit and (with_masks or photo.parent in labelled_folders):
            missing = "mask" if with_masks else "label file"
            raise DatasetError(f"{photo} has no {missing}. Add an empty one if it shows no coins.")
    if left_out := [photo for photo in rest if photo not in found]:
        logging.getLogger("coinseg").warning(
            "Left out %d photos that have no labels, such as %s.", len(left_out), left_out[0]
        )
    return list(found.values())


def _no_coins(_: Collection[str], shape: Shape) -> Array:
    return np.zeros(shape, np.int32)


def _agreeing(first: Labelling, second: Labelling) -> Labelling:
    """One is usually a conversion of the other, and must not have gone stale."""
    labels = {*first.labels, *second.labels}
    draw = partial(_draw_both, first, second)
    return Labelling(first.photo, first.file, labels, draw, first.source, first.tags)


def _draw_both(first: Labelling, second: Labelling, coins: Collection[str], shape: Shape) -> Array:
    drawn = [labelling.draw(coins, shape) for labelling in (first, second)]
    one, other = (len(split_labels(labels)) for labels in drawn)
    if one != other:
        raise DatasetError(
            f"{first.photo} has {one} coins in {first.file}, but {other} in {second.file}. Remove "
            "the labels that are out of date."
        )
    return drawn[0]
