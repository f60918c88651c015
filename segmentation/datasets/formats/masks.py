"""Images with masks: three classes (palette, grey or colour), binary, or one label a coin."""

import re
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from segmentation.datasets.formats.folder import Folder, require_shape
from segmentation.datasets.photo import UNKNOWN, LabelledPhoto
from segmentation.errors import CoinsegError, DatasetError
from segmentation.geometry.classes import BORDER, COIN, IGNORE, PALETTE
from segmentation.geometry.patches import Array, Patch, Shape, split_labels
from segmentation.imaging.decoding import open_image, turn_upright

MASK_FOLDERS = ("masks", "mask", "labels", "annotations", "segmentationobject")
MASK_ENDING = re.compile(r"[-_.]mask$", re.IGNORECASE)
MOST_PIECES = 4


def read(folder: Folder) -> list[LabelledPhoto]:
    def is_mask(path: Path) -> bool:
        in_folder = any(
            part.lower() in MASK_FOLDERS for part in path.relative_to(folder.root).parts[:-1]
        )
        return in_folder or bool(MASK_ENDING.search(path.stem))

    masks = {
        (*key[:-1], MASK_ENDING.sub("", key[-1])): path
        for key, path in folder.index(filter(is_mask, folder.images), *MASK_FOLDERS).items()
    }
    if not masks:
        return []
    images = folder.index(path for path in folder.images if not is_mask(path))
    for key in sorted(masks.keys() ^ images.keys()):
        raise DatasetError(
            f"The image for {masks[key]} is missing."
            if key in masks
            else f"{images[key]} has no mask."
        )
    return [
        LabelledPhoto(image, partial(_draw, masks[key], image)) for key, image in images.items()
    ]


def _draw(path: Path, photo: Path, shape: Shape) -> Array:
    values = _values(path)
    require_shape(path, photo, values.shape, shape)
    present = set(np.flatnonzero(np.bincount(values.ravel())).tolist())
    if present <= {0, 1} or present == {0, 255}:
        return _from_binary(path, values > 0)
    ignored = values == IGNORE if IGNORE - 1 not in present else np.zeros(shape, bool)
    values = np.where(ignored, 0, values)
    if _has_borders(values):
        if unknown := present - {0, COIN, BORDER, IGNORE}:
            raise DatasetError(
                f"{path} has the unknown mask value {min(unknown)}; classes are 0, 1, 2 and 255."
            )
        labels = _from_classes(values)
    else:
        labels = values.astype(np.int32)
        for value, coin in split_labels(labels).items():
            count = cv2.connectedComponents(coin.mask.view(np.uint8))[0] - 1
            if count > MOST_PIECES or coin.area < 0.05 * coin.mask.size:
                raise DatasetError(
                    f"{path} has the unknown mask value {value}: it is neither a class nor "
                    "one coin. "
                    "Save masks as PNG without smoothing, with classes 0, 1, 2 or one value a coin."
                )
    labels[ignored] = UNKNOWN
    return labels


def _values(path: Path) -> Array:
    try:
        picture = open_image(path)
        image = picture.decode()
    except CoinsegError as error:
        raise DatasetError(f"{path}: {error}") from error
    if image.mode in ("1", "L", "I") or image.mode.startswith("I;16"):
        return turn_upright(np.asarray(image).clip(0, 65535).astype(np.uint16), picture.orientation)
    red, green, blue, alpha = np.asarray(image.convert("RGBA"), np.uint32).transpose(2, 0, 1)
    packed = (red << 16 | green << 8 | blue) * (alpha > 0)
    colours, indices = np.unique(packed, return_inverse=True)
    ours = {r << 16 | g << 8 | b: value for value, (r, g, b) in enumerate(PALETTE)}
    if any(ours.get(colour) for colour in colours.tolist()) and set(colours.tolist()) <= {0, *ours}:
        values = np.array([ours.get(colour, 0) for colour in colours.tolist()])[indices]
        if image.mode == "P":
            values[np.asarray(image) == IGNORE] = IGNORE
    elif (
        (red == green).all() and (green == blue).all() and (image.mode != "P" or len(colours) == 2)
    ):
        values = packed & 0xFF
    elif image.mode == "P":
        values = np.asarray(image)
    elif colours[0] == 0 or len(colours) == 1:
        values = indices
    else:
        stray = next(colour for colour in colours.tolist() if colour not in ours)
        raise DatasetError(
            f"{path} has the unknown mask colour #{stray:06x}. Use white, yellow and blue "
            "for the classes, or one colour a coin on black."
        )
    return turn_upright(values.astype(np.uint16), picture.orientation)


def _has_borders(values: Array) -> bool:
    """Whether 2 surrounds 1, as a border does, where a second coin would only touch it."""
    inside = (values == COIN).view(np.uint8)
    around = values[cv2.dilate(inside, np.ones((3, 3))) > inside]
    return bool(around.size) and (around == BORDER).mean() > 0.6


def _from_classes(classes: Array) -> Array:
    _, seeds = cv2.connectedComponents((classes == COIN).view(np.uint8), connectivity=4)
    _, nearest = cv2.distanceTransformWithLabels((seeds == 0).view(np.uint8), cv2.DIST_L2, 5)
    return np.where(classes > 0, nearest, 0).astype(np.int32)


def _from_binary(path: Path, mask: Array) -> Array:
    frame = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    if frame.mean() > 0.9:
        mask = ~mask  # black coins on white
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    for coin in split_labels(labels).values():
        if _is_fused(coin):
            raise DatasetError(
                f"{path} is a binary mask in which touching coins have fused, near x={coin.left}, "
                f"y={coin.top}. That would teach merging: give each coin its own value."
            )
    return labels


def _is_fused(coin: Patch) -> bool:
    """Whether the shape narrows to a waist between two parts that are each round and solid."""
    outer = coin.rings()[0] - (coin.left, coin.top)
    filled = np.pad(Patch.from_rings([outer], coin.mask.shape).mask, 1)
    depth = cv2.distanceTransform(filled.view(np.uint8), cv2.DIST_L2, 5)
    deepest = float(depth.max())
    for level in np.linspace(0.15, 0.94, 12) * deepest if deepest >= 5 else []:
        count, parts = cv2.connectedComponents((depth > level).view(np.uint8))
        bar = max(level + 1.2 + 0.03 * deepest, 0.45 * deepest)
        if count > 2 and len(np.unique(parts[depth > bar])) > 1:
            return True
    return False
