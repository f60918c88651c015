"""From a mask's values to one label a coin: they may stand for classes, kinds of coin, or coins."""

from pathlib import Path

import cv2
import numpy as np

from segmentation.datasets.formats.contents import (
    SPECK_PX,
    are_several,
    is_fused,
    is_whole,
    joined,
    length,
    pieces_of,
)
from segmentation.datasets.formats.mask_values import frame_of
from segmentation.datasets.photo import UNKNOWN
from segmentation.errors import DatasetError
from segmentation.geometry.classes import BORDER, COIN, IGNORE
from segmentation.geometry.patches import Array, Patch, split_labels

MOST_PIECES = 4  # of one covered coin


def coin_labels(values: Array, path: Path) -> Array:
    flat = values.ravel()
    present = {int(flat[0]), *np.unique(flat[1:][flat[1:] != flat[:-1]]).tolist()}
    if len(present) == 2:
        higher = values == max(present)
        along_frame = frame_of(higher).mean()
        if 0 in present or (along_frame < 0.1 and IGNORE not in present):
            return _from_binary(~higher if along_frame > 0.9 else higher, path)  # black on white
    ignored = values == IGNORE if IGNORE - 1 not in present else np.zeros(values.shape, bool)
    values = np.where(ignored, 0, values)
    if _has_borders(values):
        if unknown := present - {0, COIN, BORDER, IGNORE}:
            raise DatasetError(
                f"{path} has the unknown mask value {min(unknown)}; classes are 0, 1, 2 and 255."
            )
        labels = _from_classes(values)
    else:
        labels = _from_coins_or_kinds(values, path)
    labels[ignored] = UNKNOWN
    return labels


def _has_borders(values: Array) -> bool:
    """Whether 2 surrounds 1, as a border does, where a second coin would only touch it."""
    inside = (values == COIN).view(np.uint8)
    around = values[cv2.dilate(inside, np.ones((3, 3))) > inside]
    return bool(around.size) and (around == BORDER).mean() > 0.6


def _from_classes(classes: Array) -> Array:
    _, seeds = cv2.connectedComponents((classes == COIN).view(np.uint8), connectivity=4)
    _, nearest = cv2.distanceTransformWithLabels((seeds == 0).view(np.uint8), cv2.DIST_L2, 5)
    return np.where(classes > 0, nearest, 0).astype(np.int32)


def _from_binary(mask: Array, path: Path) -> Array:
    labels = np.zeros(mask.shape, np.int32)
    coins = [piece for piece in pieces_of(Patch(0, 0, mask)) if piece.area >= SPECK_PX]
    for number, coin in enumerate(coins, 1):
        if is_fused(coin):
            raise _fused(f"{path} is a binary mask", coin)
        labels[coin.window][coin.mask] = number
    return labels


def _from_coins_or_kinds(values: Array, path: Path) -> Array:
    """A value is one coin, unless it holds several: then it is a denomination, or another kind."""
    patches = split_labels(values)
    pieces = {value: pieces_of(patch) for value, patch in patches.items()}
    solid = {value: list(filter(_is_solid, parts)) for value, parts in pieces.items()}
    longest = max((length(part) for parts in solid.values() for part in parts), default=0)
    several = {
        value
        for value, parts in solid.items()
        if are_several(parts)
        # In a heap, one coin can show as small round pieces: through holes, for example.
        and (max(map(length, parts)) > 0.55 * longest or length(joined(parts)) > 1.3 * longest)
    }
    reach = (1.2 if several else 2.2) * longest  # how far apart one coin's pieces may lie
    kinds = several | {
        value for value, parts in solid.items() if parts[1:] and length(joined(parts)) > reach
    }
    scattered = [
        value
        for value, patch in patches.items()
        if value not in kinds
        and (len(pieces[value]) > MOST_PIECES or patch.area < 0.05 * patch.mask.size)
    ]
    # A coin deep in a heap is scattered too, but is small and has solid ones around it.
    strays = [
        v for v in scattered if length(patches[v]) > reach or len(scattered) > len(patches) / 2
    ]
    frame = frame_of(values)
    strays += [value for value in np.unique(frame) if value and (frame == value).mean() > 0.9]
    if strays:
        raise DatasetError(
            f"{path} has the unknown mask value {strays[0]}: it is neither a class nor a coin. "
            "Save masks as PNG without smoothing, with classes 0, 1, 2 or one value a coin."
        )
    whole = [length(part) for value in several for part in solid[value] if is_whole(part)]
    labels, spare = values.astype(np.int32), max(patches, default=0)
    for value, parts in pieces.items():
        for part in parts:
            is_long = value in several and length(part) > 1.2 * max(whole) and not is_whole(part)
            if is_long or (
                is_fused(part, surely=not kinds) and (value in kinds or _is_bare(part, values))
            ):
                raise _fused(f"{path} is a mask with the value {value} for several coins,", part)
            if value in kinds:
                spare += 1
                labels[part.window][part.mask] = spare if part.area >= SPECK_PX else 0
    return labels


def _is_bare(piece: Patch, values: Array) -> bool:
    """Whether its bays show the background, and not coins that lie on it."""
    hull = piece.mask.astype(np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.argwhere(hull)[:, ::-1].astype(np.int32)), (1,))
    return bool((values[piece.window][hull > piece.mask] == 0).mean() > 0.8)


def _is_solid(piece: Patch) -> bool:
    return piece.area >= max(4 * SPECK_PX, 0.35 * piece.mask.size)


def _fused(mask: str, coin: Patch) -> DatasetError:
    return DatasetError(
        f"{mask} in which touching coins have fused, near x={coin.left}, y={coin.top}. That would "
        "teach merging: give each coin its own value."
    )
