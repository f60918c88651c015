"""Mask images beside their photos, or in Pascal VOC's folders."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from segmentation.datasets.formats.folder import VOC_FOLDERS, Folder, Labelling, once_each
from segmentation.datasets.formats.mask_coins import coin_labels
from segmentation.datasets.formats.mask_values import colours_of, open_mask, read_values
from segmentation.datasets.formats.names import plain
from segmentation.datasets.formats.parsing import read_lines, require_shape
from segmentation.errors import DatasetError
from segmentation.geometry.classes import IGNORE
from segmentation.geometry.patches import Array, Shape

UNKNOWN_LABELS = ("ignored", "__ignore__")
NO_LABELS = ("background", "_background_", *UNKNOWN_LABELS)
LABELMAP_LINE = re.compile(r"(.+?):\s*(\d+),\s*(\d+),\s*(\d+)\s*(:.*)?")


def read(folder: Folder, labelled: Collection[Path]) -> Iterator[Labelling]:
    """`labelled` holds the photos that have labels of another kind."""
    of_coins: list[Labelling] = []
    of_classes: list[Labelling] = []
    for path in filter(folder.is_mask, folder.images):
        voc = next((name for name in folder.folders(path) if name.startswith(VOC_FOLDERS)), "")
        if voc.endswith("visualization"):
            continue
        photo = folder.photo_beside(path)
        if not (photo or labelled):
            raise DatasetError(f"The image for {path} is missing.")
        if photo and photo not in labelled:
            found = Labelling(photo, path, (), partial(_draw, photo, path))
            (of_classes if voc.startswith("segmentationclass") else of_coins).append(found)
    classes = once_each(of_classes)
    colours = _class_colours(folder) if classes else {}
    # VOC has two masks a photo: one tells the objects apart, and the other says what they are.
    best = classes | once_each(of_coins)
    for photo, found in ((photo, best[photo]) for photo in folder.photos if photo in best):
        if colours and photo in classes:
            draw = partial(_draw_voc, photo, found.file, classes[photo].file, colours)
            yield Labelling(photo, found.file, colours.keys() - NO_LABELS, draw)
        else:
            yield found


def _class_colours(folder: Folder) -> dict[str, int]:
    """From CVAT's labelmap.txt, or from LabelMe's class_names.txt and VOC's own palette."""
    colours = {}
    for path in folder.with_suffix(".txt"):
        if plain(path.name) not in ("labelmap.txt", "class_names.txt"):
            continue
        for number, line in enumerate(map(str.strip, read_lines(path))):
            if not line or line.startswith("#"):
                continue
            if plain(path.name) == "class_names.txt":
                colours[line] = _voc_colour(number)
            elif parts := LABELMAP_LINE.fullmatch(line):
                colours[parts[1]] = int(parts[2]) << 16 | int(parts[3]) << 8 | int(parts[4])
            else:
                raise DatasetError(f"{path}: line {number + 1} is not like coin:128,0,0::")
    return colours


def _voc_colour(number: int) -> int:
    """VOC deals a number's bits out to red, green and blue, from their highest bits down."""
    return sum((number >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


def _draw(photo: Path, path: Path, _: Collection[str], shape: Shape) -> Array:
    return coin_labels(_of_size(read_values(path, path), path, photo, shape), path)


def _draw_voc(
    photo: Path,
    objects: Path,
    classes: Path,
    colours: dict[str, int],
    coins: Collection[str],
    shape: Shape,
) -> Array:
    values = _of_size(read_values(objects, objects), objects, photo, shape)
    painted = _of_size(colours_of(open_mask(classes, classes)), classes, photo, shape)
    for name in colours.keys() - coins:
        values[painted == colours[name]] = IGNORE if name in UNKNOWN_LABELS else 0
    return coin_labels(values, objects)


def _of_size(pixels: Array, path: Path, photo: Path, shape: Shape) -> Array:
    require_shape(path, photo, pixels.shape, shape)
    return pixels
