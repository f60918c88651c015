"""The files that sum a folder up. They are streamed, so memory does not follow the coins."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import orjson
from natsort import natsorted

from segmentation.batch import catalogue, layout
from segmentation.batch.exports import export_name, export_stems, mark_of
from segmentation.batch.layout import Json
from segmentation.batch.photos import Photo
from segmentation.batch.report import Report, as_card
from segmentation.batch.results import Results
from segmentation.errors import OptionError
from segmentation.measuring.currencies import total
from segmentation.outputs import coco, dump_json, tables

COINS, PHOTOS, REPORT = "coins.csv", "photos.csv", "review.html"
COCO, PAIRS = "annotations.json", "pairs.csv"
PHOTO_COLUMNS = (
    "file", "page", "count", "total", "unnamed", "doubtful", "covered", "cut_off", "lowest_score",
    "px_per_mm", "scale_source", "error", "currency", "doubtful_names", "corrected", "accepted",
)  # fmt: skip
SUMMED = ("count", "unnamed", "doubtful_names")


def claim(results: Results, names: Iterable[str], imported: Path | None) -> None:
    """Refuse, before any work, a folder in which a person's file has the name of a table."""
    ours = {*_ledger(results.out), results.state.get("imported")}
    for name in names:
        path = results.out / name
        if imported and path == imported.resolve():
            results.remember(imported=layout.checksum(path))
        elif path.exists() and layout.checksum(path) not in ours:
            raise OptionError(
                f"{results.shown / name} was edited, or is not coinseg's, and would be replaced. "
                "Move it, or choose another --out."
            )


def is_ours(results: Results, name: str) -> bool:
    """Whether an earlier job wrote this table, which must then be kept up to date."""
    return name in results.state.get("tables", ()) or (
        layout.checksum(results.out / name) in _ledger(results.out)
    )


def write(results: Results, spared: Path | None = None) -> Json:
    """Gives the totals. A `spared` file that a person edited stays where it is."""
    listed = [photo for photo in results.photos.values() if results.is_listed(photo)]
    skipped = left_out(results)
    basis = layout.digest([
        sum(photo.made.version for photo in listed if photo.made) % 2**63,
        sorted(results.corrections.headings.copy().items()),
        skipped,
        results.state["expect"],
        results.state["coco"],
    ])  # fmt: skip
    names = [COINS, PHOTOS, REPORT, *[COCO] * results.state["coco"]]
    written = results.state.get("tables", {})
    if basis != results.state.get("basis") or any(
        layout.checksum(results.out / name) != written.get(name, "") for name in names
    ):
        with staged_tables(results, names, spared) as files:
            listed = natsorted(listed, key=lambda photo: photo.name)
            totals = _write_photos(results, listed, skipped, files)
            _write_coins(results.out, listed, files[COINS])
            if COCO in files:
                _write_coco(results.out, listed, files[COCO])
        results.remember(basis=basis, totals=totals)
    return dict(results.state["totals"])


def left_out(results: Results) -> dict[str, str]:
    """Why each photo that is still in its place is not in the tables."""
    reasons = {name: reason for name, (_, reason) in results.state["skipped"].items()}
    for photo in results.photos.values():
        if photo.stamp and photo.made and not results.is_current(photo):
            reasons.setdefault(
                photo.name,
                "It has changed, or was done with other settings or another coinseg. "
                "Run the job on it again.",
            )
    return dict(natsorted((reasons | results.failures).items()))


@contextmanager
def staged_tables(
    results: Results, names: list[str], spared: Path | None = None
) -> Iterator[dict[str, BinaryIO]]:
    keeper, ours = results.keeper, _ledger(results.out)
    with keeper.staging() as staged:
        with ExitStack() as stack:
            yield {name: stack.enter_context(staged.path(name).open("wb")) for name in names}
        checksums = {name: layout.checksum(staged.path(name)) or "" for name in names}
        with (results.out / layout.LEDGER).open("a") as ledger:
            ledger.writelines(f"{new}\n" for new in checksums.values() if new not in ours)
        for name, checksum in checksums.items():
            path = results.out / name
            if not (spared and path == spared.resolve() and layout.checksum(path) not in ours):
                keeper.put(staged.path(name), name, checksum, ours)
    results.remember(tables=results.state.get("tables", {}) | checksums)


def _write_coins(out: Path, photos: list[Photo], file: BinaryIO) -> None:
    extra = catalogue.columns(p.made.recipe.catalogue for p in photos if p.made and p.made.recipe)
    rows = (row for photo in photos for row in _share(out, photo, layout.ROWS))
    tables.write_csv(file, rows, (*tables.COIN_COLUMNS, *["picture"] * bool(extra), *extra))


def _write_photos(
    results: Results, photos: list[Photo], skipped: dict[str, str], files: dict[str, BinaryIO]
) -> Json:
    """The table and the report, in one pass over the records. Gives the totals."""
    totals: Json = dict.fromkeys((*SUMMED, "photos", "total"), 0) | {"currency": None}
    report = Report()

    def rows() -> Iterator[Json]:
        for photo in photos:
            record = layout.read(layout.record_of(results.out, photo.name)) or {"pages": []}
            marks = results.corrections.pages(photo.name, photo.picture)
            for page in record["pages"]:
                own = marks.get(str(page["page"]), {})
                yield (card := as_card(photo.name, page, own, results.state["expect"]))
                report.add(card, "overlay" in record["recipe"]["outputs"])
                totals.update({key: totals[key] + (page[key] or 0) for key in SUMMED})
                totals["photos"] += 1
                if page["total"] is not None:
                    totals["total"] = total([totals["total"], page["total"]])
                    totals["currency"] = page["currency"]
        yield from ({"file": name, "error": reason} for name, reason in skipped.items())

    tables.write_csv(files[PHOTOS], rows(), PHOTO_COLUMNS)
    files[REPORT].write(report.page(skipped))
    return totals


def _write_coco(out: Path, photos: list[Photo], file: BinaryIO) -> None:
    images = annotations = 0
    file.write(dump_json(coco.HEADING)[:-1] + b',"images":[')
    with tempfile.TemporaryFile(dir=out / layout.SCRATCH) as later:
        for photo, stem in zip(photos, export_stems(p.name for p in photos), strict=True):
            assert photo.made
            entries = _share(out, photo, layout.COCO)
            for (page, outlines, _), entry in zip(photo.made.pages, entries, strict=False):
                image, own = coco.numbered(entry, images + 1, annotations)
                image["file_name"] = export_name(photo.name, stem, page)
                image["coinseg"] = mark_of(photo.picture, outlines)
                file.write(b"," * (images > 0) + dump_json(image))
                later.write(b"," * bool(annotations and own) + dump_json(own)[1:-1])
                images, annotations = images + 1, annotations + len(own)
        file.write(b'],"annotations":[')
        later.seek(0)
        shutil.copyfileobj(later, file)
    file.write(b"]}")


def _share(out: Path, photo: Photo, name: str) -> list[Json]:
    folder = layout.folder_of(photo.name)
    try:
        with open(f"{out}/{folder}/{name}", "rb") as file:
            return list(orjson.loads(file.read()))
    except (OSError, orjson.JSONDecodeError):
        raise OptionError(
            f"{folder}/{name} in {out} is damaged or gone. Delete it, and run the job again."
        ) from None


def _ledger(out: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((out / layout.LEDGER).read_text().split())
    return set()
