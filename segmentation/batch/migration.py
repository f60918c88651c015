"""Records of format 1, which hold no checksums, and kept corrections only in their outputs."""

import os
from contextlib import suppress
from pathlib import Path

import cv2
import orjson

from segmentation.batch import layout
from segmentation.batch.layout import Json
from segmentation.batch.photos import Photo
from segmentation.batch.results import Results
from segmentation.batch.versions import Version, as_given
from segmentation.datasets.formats import coco_file
from segmentation.datasets.formats.outlines import Entry
from segmentation.errors import CoinsegError
from segmentation.geometry.patches import Array
from segmentation.given import read_coins
from segmentation.imaging.decoding import open_image
from segmentation.outputs import coco

RESCANNED = "Changed since they were corrected, so those corrections do not apply"
SAMPLE_PX, SAMPLE_PLAY_PX, SAME_PIXELS = 6, 2, 2.0


def carry_over(results: Results, photo: Photo) -> None:
    """Store the photo's outlines and corrections as format 2 does, before it is done again."""
    record = layout.read(layout.record_of(results.out, photo.name))
    assert record
    has_corrections = (photo.name, photo.know_picture()) in results.corrections.headings
    for page in record["pages"]:
        folder = results.out / layout.folder_of(photo.name) / page["folder"]
        coins = _outlines(page, folder)
        is_same = _is_same_picture(record, page, folder, photo.source)
        if coins is not None:
            picture = photo.picture if is_same else "an earlier scan"
            Version(picture, page["page"], coins, page["corrected"]).save(results.out, photo.name)
        if not page["corrected"] or has_corrections or not photo.picture:
            continue
        if not is_same:
            results.notes.add(RESCANNED, photo.name)
            continue
        if coins is None:
            results.notes.add(
                "Corrections of which only places and sizes were stored; pass their --outlines "
                "once more",
                photo.name,
            )
            coins = [
                {
                    "id": r["id"],
                    "center": [r["center_x"], r["center_y"]],
                    "diameter_px": r["diameter_px"],
                }
                for r in page["rows"]
            ]
        results.corrections.save(photo.name, photo.picture, page["page"], coins)


def _outlines(page: Json, folder: Path) -> list[Json] | None:
    with suppress(OSError, ValueError, LookupError, TypeError, CoinsegError):
        return as_given(read_coins(orjson.loads((folder / "coins.json").read_bytes())["coins"]))
    if not page["coco"]:
        return None
    image = page["coco"]["image"]
    [entry] = coco_file.entries(folder, coco.document([page["coco"]]))
    drawn = Entry(entry).coins((image["height"], image["width"]))
    rows = page["rows"] if len(page["rows"]) == len(drawn) else [{}] * len(drawn)
    coins = [
        {key: row[key] for key in ("id", "score", "doubtful") if row}
        | {
            "outline": outline.pieces[0].tolist(),
            "other_pieces": [ring.tolist() for ring in outline.pieces[1:]],
            "holes": [ring.tolist() for ring in outline.holes],
        }
        for row, outline in zip(rows, drawn, strict=True)
    ]
    return as_given(read_coins(coins))


def _is_same_picture(record: Json, page: Json, folder: Path, source: str) -> bool:
    """By size and date. Copying can change the date, and then the old cut-outs must fit."""
    status = os.stat(source)
    if record["stamp"] == f"{status.st_size} bytes, changed {status.st_mtime_ns}":
        return True
    if layout.size_in(record["stamp"]) != str(status.st_size):
        return False
    fits = []
    with suppress(CoinsegError, cv2.error):
        rgb = open_image(source, page["page"]).rgb()
        for row in page["rows"]:
            if row["covered"] or row["cut_off"]:
                continue
            for path in folder.glob(f"coin-{row['id']:03d}.png"):
                cut = open_image(path).rgb()
                sample = _around(cut, cut.shape[1] / 2, cut.shape[0] / 2, SAMPLE_PX)
                play = (
                    SAMPLE_PX + SAMPLE_PLAY_PX + round(row["diameter_px"] * (1 - row["roundness"]))
                )
                window = _around(rgb, row["center_x"], row["center_y"], play)
                misfit = cv2.matchTemplate(window, sample, cv2.TM_SQDIFF).min() / sample.size
                fits.append(misfit < SAME_PIXELS)
    return 2 * sum(fits) >= len(fits)


def _around(rgb: Array, x: float, y: float, reach: int) -> Array:
    left, top = round(x), round(y)
    return rgb[max(0, top - reach) : top + reach, max(0, left - reach) : left + reach]
