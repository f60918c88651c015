"""`--outlines`: what a person really changed in an export becomes the folder's correction."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.batch import layout
from segmentation.batch.exports import NOT_IMPORTED, mark_of
from segmentation.batch.layout import Json
from segmentation.batch.photos import Photo
from segmentation.batch.results import Results
from segmentation.batch.versions import Version, all_versions, as_given
from segmentation.datasets.formats.outlines import Entry, Outline
from segmentation.errors import CoinsegError
from segmentation.geometry.polygons import polygon_of
from segmentation.given import read_coins
from segmentation.imaging.decoding import Picture, read_file
from segmentation.outputs.coco import TOLERANCE

ROUNDING_PX = 0.1
GRID_PX = 1.5  # of an outline that a tool stored as a mask, or in whole pixels
SAME_COIN_IOU = 0.5
OTHER_SCAN = "Outlines passed over, since they were drawn on another scan of that name"


def import_entry(results: Results, photo: Photo, page: int, entry: Entry) -> None:
    try:
        _import(results, photo, page, entry)
    except CoinsegError as error:
        results.notes.problem(NOT_IMPORTED, f"{photo.name}: {error}")


def _import(results: Results, photo: Photo, page: int, entry: Entry) -> None:
    corrections, name, picture = results.corrections, photo.name, photo.know_picture()
    once = f"{page}-{entry.digest}"
    if once in corrections.imported(name, picture):
        return
    versions = [version for version in all_versions(results.out, name) if version.page == page]
    marked = [v for v in versions if entry.coinseg == mark_of(v.picture, v.digest)]
    is_foreign = bool(entry.coinseg) and not str(entry.coinseg).startswith(mark_of(picture, ""))
    scans = {version.picture for version in versions}
    if is_foreign or (not marked and any(once in corrections.imported(name, s) for s in scans)):
        results.notes.add(OTHER_SCAN, name)
        return

    drawn = entry.coins(_shape(results, photo, page))
    shapes = [polygon_of(*outline) for outline in drawn]
    current = corrections.pages(name, picture).get(str(page), {}).get("outlines")
    # The export that the person began with is the one that their outlines differ least from.
    base, kept = min(
        [(v, _untouched(v.coins, drawn, shapes)) for v in marked or versions],
        key=lambda fit: (
            -len(fit[1]),
            fit[0].picture != picture,
            len(fit[0].coins),
            fit[0].digest != current,
            fit[0].is_corrected,
        ),
        default=(Version(picture, page, []), {}),
    )
    if base.picture != picture and kept:
        results.notes.add(OTHER_SCAN, name)
        return
    old = base.coins if base.picture == picture else []
    is_withdrawn = base.is_corrected and not current and not marked
    if versions and len(kept) == len(old) == len(drawn) and not is_withdrawn:
        return
    coins = as_given(read_coins(_merged(old, kept, drawn, shapes)))
    corrections.save(name, picture, page, coins, imported=once)
    results.notes.add("Corrected, and kept so from now on", name)


def _shape(results: Results, photo: Photo, page: int) -> tuple[int, int]:
    if photo.made and photo.made.picture == photo.picture:
        for known in (layout.read(layout.record_of(results.out, photo.name)) or {})["pages"]:
            if known["page"] == page:
                return known["height"], known["width"]
    return Picture(read_file(Path(photo.source)), page).shape


def _polygon(coin: Json) -> BaseGeometry:
    pieces = [np.array(ring) for ring in (coin["outline"], *coin["other_pieces"])]
    return polygon_of(pieces, [np.array(ring) for ring in coin["holes"]])


def _untouched(
    coins: list[Json], drawn: Sequence[Outline], shapes: Sequence[BaseGeometry]
) -> dict[int, int]:
    """For each drawn outline that is one of `coins` but for a tool's rounding, which one it is."""
    ours = [_polygon(coin) for coin in coins]
    tree = shapely.STRtree(ours)
    found: dict[int, int] = {}
    for at, (outline, shape) in enumerate(zip(drawn, shapes, strict=True)):
        is_coarse = not np.any(outline.pieces[0] * 2 % 1)
        size = np.ptp(outline.pieces[0], axis=0).max()
        slack = 1.5 * TOLERANCE * size + (GRID_PX if is_coarse else ROUNDING_PX)
        near = sorted(tree.query(shape).tolist())
        for own in near:
            above = [ours[other] for other in near if other > own]
            if own not in found.values() and _is_near(shape, ours[own], above, slack):
                found[at] = own
                break
    return found


def _is_near(
    shape: BaseGeometry, own: BaseGeometry, above: list[BaseGeometry], slack: float
) -> bool:
    if not own.intersects(shape.representative_point()):
        return False
    if shapely.hausdorff_distance(shape, own) <= slack:
        return True
    # Where our own outlines overlap, the later has been cut from the earlier on the way back.
    differences = shape.symmetric_difference(own).difference(shapely.union_all(above))
    return bool(differences.buffer(-slack / 2).is_empty)


def _merged(
    old: list[Json], kept: dict[int, int], drawn: Sequence[Outline], shapes: Sequence[BaseGeometry]
) -> list[Json]:
    """Untouched coins keep all their values, and a redrawn one its id and any chosen name."""
    spare = {at: _polygon(coin) for at, coin in enumerate(old) if at not in kept.values()}
    coins = []
    for at, (outline, shape) in enumerate(zip(drawn, shapes, strict=True)):
        if at in kept:
            coins.append(old[kept[at]])
            continue
        first, *others = (ring.round(2).tolist() for ring in outline.pieces)
        holes = [ring.round(2).tolist() for ring in outline.holes]
        coin: Json = {"outline": first, "other_pieces": others, "holes": holes}
        for own, before in spare.items():
            if (shape & before).area > SAME_COIN_IOU * (shape | before).area:
                coin |= {k: v for k, v in old[own].items() if k in ("id", "name", "name_chosen")}
                del spare[own]
                break
        coins.append(coin)
    return coins
