"""What a person drew on one photo, in any tool, and the rules that make coins of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from segmentation.datasets.formats.contents import SPECK_PX, is_whole, joined, pieces_of
from segmentation.datasets.photo import UNKNOWN
from segmentation.errors import DatasetError
from segmentation.geometry.patches import Array, Patch, Shape

BOXES_ONLY = (
    "has a box where an outline is needed. Boxes would teach square coins: outline the coin, or "
    "delete the box."
)
SAME_COIN = 0.4  # the IoU from which a box is taken to be that of an outline


@dataclass(frozen=True)
class Mark:
    """One coin or ignored region: polygons as (n, 2) points, masks, or both."""

    where: str  # the file and the entry, for messages
    rings: Sequence[Array] = ()
    masks: Sequence[Patch] = ()
    ignored: bool = False

    def patches(self, shape: Shape) -> list[Patch]:
        drawn = [*(Patch.from_rings([ring], shape) for ring in self.rings), *self.masks]
        return [patch for patch in drawn if patch.mask.any()]


def box(left: float, top: float, right: float, bottom: float) -> Array:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def settle(marks: Sequence[Mark], shape: Shape) -> list[Mark]:
    """A mark for each coin: no specks, and none of the boxes that some tools add to outlines."""
    kept: list[Mark] = []
    boxes: list[tuple[Mark, Patch]] = []
    outlined: list[Patch] = []
    lost: list[Mark] = []
    for mark in marks:
        tidy = replace(mark, rings=[ring for ring in mark.rings if _is_polygon(ring)])
        pieces = tidy.patches(shape)
        if sum(piece.area for piece in pieces) < SPECK_PX:
            lost += [mark] if any(len(ring) > 5 for ring in mark.rings) else []
        elif tidy.ignored:
            kept.append(tidy)
        elif not tidy.masks and all(map(_is_box, tidy.rings)):
            boxes.append((mark, joined(pieces)))
        else:
            outlined.append(joined(pieces))
            kept += _one_a_coin(tidy, outlined[-1]) if len(pieces) > 1 or tidy.masks else [tidy]
    if len(lost) > len(marks) / 2:
        raise DatasetError(
            f"{lost[0].where} lies outside the photo or covers no pixels, like most of that "
            "photo's outlines. Are their coordinates in another unit, or for another size?"
        )
    bounds = [_bounds(patch) for patch in outlined] if boxes else []
    for mark, patch in boxes:
        shared = shapely.area(shapely.intersection(_bounds(patch), bounds))
        if not (shared >= SAME_COIN * (patch.mask.size + shapely.area(bounds) - shared)).any():
            raise DatasetError(f"{mark.where} {BOXES_ONLY}")
    return kept


def paint(marks: Sequence[Mark], shape: Shape) -> Array:
    """(H, W) int32 labels. Later coins lie on top, and every coin lies on ignored ground."""
    labels = np.zeros(shape, np.int32)
    for number, mark in enumerate(settle(marks, shape), 1):
        for piece in mark.patches(shape):
            under = labels[piece.window]
            if mark.ignored:
                under[piece.mask & (under == 0)] = UNKNOWN
            else:
                under[piece.mask] = number
    return labels


def _one_a_coin(mark: Mark, patch: Patch) -> Iterator[Mark]:
    """Tools that think in classes put all of a photo's coins into one entry."""
    pieces = [piece for piece in pieces_of(patch) if piece.area >= SPECK_PX]
    if len(pieces) < 2 or sum(map(is_whole, pieces)) < 2:
        yield mark
    elif mark.masks:
        yield from (Mark(mark.where, masks=[piece]) for piece in pieces)
    else:
        yield from (Mark(mark.where, [ring]) for ring in mark.rings)


def _is_polygon(ring: Array) -> bool:
    return len(ring) > 2 and shapely.LineString(ring).convex_hull.area >= 1


def _is_box(ring: Array) -> bool:
    """An upright rectangle, however many points spell it."""
    return bool(shapely.Polygon(ring).area >= 0.999 * np.ptp(ring, axis=0).prod())


def _bounds(patch: Patch) -> shapely.Polygon:
    rows, columns = patch.window
    return shapely.box(columns.start, rows.start, columns.stop, rows.stop)
