"""How annotations.json names the pages, and how a corrected copy of it leads back to them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from natsort import natsorted

from segmentation.batch.notes import Notes
from segmentation.batch.photos import Photo
from segmentation.datasets.formats.names import Names
from segmentation.datasets.formats.outlines import Entry
from segmentation.errors import DatasetError

NOT_IMPORTED = "Outlines that could not be imported"
PAGE = re.compile(r"[._-]page-(\d+)(?=[._-]|$)")


def export_stems(names: Iterable[str]) -> Iterator[str]:
    """Datumaro, and so CVAT, knows an image by its name without the suffix, and refuses twins."""
    taken = set()
    for name in names:
        yield (stem := name if _stem(name) in taken else _stem(name))
        taken.add(stem)


def export_name(name: str, stem: str, page: int) -> str:
    return stem + f".page-{page}" * (page > 1) + PurePosixPath(name).suffix


def mark_of(picture: str, outlines: str) -> str:
    """Says which outlines of which picture were exported, for tools that keep unknown fields."""
    return f"{picture[:16]}-{outlines}"


def match_entries(
    entries: list[Entry], photos: Iterable[Photo], label: Path, notes: Notes
) -> dict[tuple[str, int], Entry]:
    """By the photo's name and page."""
    by_path = {Path(photo.source): photo.name for photo in photos}
    known = natsorted(by_path.values())
    by_stem = dict(zip(export_stems(known), known, strict=True))
    twins = {stem for stem, name in by_stem.items() if stem == name}
    has_twins = any(_stem(entry.file_name) in twins for entry in entries)
    names, exact = Names(by_path), set(known)

    def find(name: str) -> str | None:
        # Datumaro ends every name in .jpg, so among twins only the stem tells which is meant.
        if has_twins and _stem(name) in by_stem:
            return by_stem[_stem(name)]
        if name in exact:
            return name
        return by_path[path] if (path := names.find(name, label)) else by_stem.get(_stem(name))

    found: dict[tuple[str, int], Entry] = {}
    twice = set()
    for entry in entries:
        try:
            readings = ((find(name), page) for name, page in _readings(entry))
            key = next(((name, page) for name, page in readings if name), None)
        except DatasetError as error:
            notes.problem(NOT_IMPORTED, str(error))
            continue
        if key is None:
            notes.add(f"Listed in {label}, but not among the photos", entry.file_name)
        elif found.setdefault(key, entry) is not entry:
            notes.problem(NOT_IMPORTED, f"{key[0]}: {label} has its page {key[1]} twice.")
            twice.add(key)
    if not found:
        notes.problem(NOT_IMPORTED, f"{label} lists none of the photos.")
    return {key: entry for key, entry in found.items() if key not in twice}


def _readings(entry: Entry) -> Iterator[tuple[str, int]]:
    yield entry.file_name, entry.page or 1
    if page := PAGE.search(entry.file_name):
        yield PAGE.sub("", entry.file_name), int(page[1])


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)
