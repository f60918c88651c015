"""Which photo is which. A photo is known by its content and by its place in the project.

A job holds one `Photo` for each, so they are kept small: paths are text, and rows stay on disk.
"""

import hashlib
import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from sys import intern
from typing import NamedTuple

from segmentation.batch import layout
from segmentation.batch.inputs import Inputs, printable
from segmentation.batch.recipes import Recipe
from segmentation.files import RECORD, RESULTS_SUFFIX, visit


class Made(NamedTuple):
    """What a photo's record says."""

    picture: str  # its checksum, which a record of format 1 lacks
    stamp: str
    settings: str  # the tables list the photos whose settings are the last job's
    recipe: Recipe | None
    pages: tuple[tuple[int, str, str | None], ...]  # page, its outlines, those it was given
    named: tuple[str, ...]  # its files outside its own folder
    is_sound: bool  # finished, and with the hidden files that the tables need
    is_whole: bool  # with all its outputs too
    version: int  # changes with the record


@dataclass(slots=True)
class Photo:
    name: str
    source: str
    made: Made | None = None
    stamp: str = ""  # as the file is now; empty if it is not there
    picture: str = ""  # its checksum now, once that is known
    is_given: bool = False

    def know_picture(self) -> str:
        with suppress(OSError):  # the photo's task reports that
            self.picture = self.picture or layout.checksum(self.source) or ""
        return self.picture


def read_photos(out: Path) -> dict[str, Photo]:
    photos: dict[str, Photo] = {}
    recipes: dict[str, Recipe] = {}
    for parent, folders, _ in visit(out, _refuse):
        inside = os.path.relpath(parent, out).replace(os.sep, "/")
        below = []
        for folder in folders:
            name = (folder if inside == "." else f"{inside}/{folder}").removesuffix(RESULTS_SUFFIX)
            if folder.endswith(RESULTS_SUFFIX) and (photo := read_photo(out, name, recipes)):
                photos[name] = photo
            else:
                below.append(folder)
        folders[:] = below
    return photos


def _refuse(error: OSError) -> None:
    if not isinstance(error, PermissionError):  # such as a drive's lost+found
        raise error


def read_photo(out: Path, name: str, recipes: dict[str, Recipe]) -> Photo | None:
    """`recipes` lets the photos of one recipe share it."""
    folder = layout.folder_of(name) + "/"
    try:
        with open(path := f"{out}/{folder}{RECORD}", "rb") as file:
            data = file.read()
    except OSError:
        return None
    if (record := layout.parse(data, path)) is None or record.get("name") != name:
        return None
    source = layout.restored_path(record["source"], out)
    if record["format_version"] == 1:
        return Photo(name, source, Made("", record["stamp"], "", None, (), (), False, False, 0))
    present = set(os.listdir(f"{out}/{folder}"))

    def exists(file: str) -> bool:
        return file.removeprefix(folder) in present or os.path.lexists(f"{out}/{file}")

    pages = tuple((page["page"], page["outlines"], page["given"]) for page in record["pages"])
    hidden = [folder + layout.ROWS, folder + layout.COCO]
    hidden += [layout.outlines_of(name, outlines) for _, outlines, _ in pages]
    files = record["files"] | record.get("replacing", {})
    is_sound = "replacing" not in record and all(map(exists, hidden))
    made = Made(
        record["picture"],
        record["stamp"],
        intern(record["settings"]),
        recipes.setdefault(layout.digest(record["recipe"]), Recipe(**record["recipe"])),
        pages,
        tuple(file for file in files if not file.startswith(folder)),
        is_sound,
        is_sound and all(map(exists, files)),
        int.from_bytes(hashlib.sha256(data).digest()[:7]),
    )
    return Photo(name, source, made)


def identify(inputs: Inputs, photos: dict[str, Photo], out: Path) -> dict[str, str]:
    """Add the inputs to `photos`, each under the name that it had. Gives the failures by name."""
    real = cache(os.path.realpath)

    def place(path: str) -> str:
        folder, name = os.path.split(path)
        return path if real(folder) == folder else os.path.join(real(folder), name)

    by_place = {place(photo.source): photo for photo in photos.values()}
    root = _outermost_root(inputs.root, photos)

    def wanted_name(source: str) -> str:
        inside = source.removeprefix(os.path.join(root, ""))
        return printable(os.path.relpath(source, root) if inside == source else inside)

    new = []
    for source, stamp in inputs.stamps.items():
        if (photo := by_place.get(place(source))) is None:
            new.append(source)
        elif not photo.is_given:
            _take(photo, source, stamp, out)
    for source in new:
        for name in _names(wanted_name(source), source):
            photo = photos.setdefault(name, Photo(name, source))
            if not photo.is_given and (photo.made is None or _has_moved(photo, source)):
                _take(photo, source, inputs.stamps[source], out)
                break

    failures = {}
    for path, reason in inputs.failures.items():
        photo = by_place.get(place(path))
        failures[photo.name if photo else wanted_name(path)] = reason
    lost = tuple(os.path.join(real(path), "") for path in inputs.failures)
    for photo in photos.values():
        if photo.is_given:
            continue
        if place(photo.source).startswith(lost):
            failures[photo.name] = "Its folder cannot be read."
        elif not by_place[place(photo.source)].is_given:  # or it is a second record of one file
            look_again(photo, out)
    return failures


def look_again(photo: Photo, out: Path) -> None:
    """See whether a photo that was not given is still in its place."""
    with suppress(OSError):
        _update(photo, photo.source, layout.stamp(os.stat(photo.source)), out)


def _take(photo: Photo, source: str, stamp: str, out: Path) -> None:
    photo.is_given = True
    _update(photo, source, stamp, out)


def _update(photo: Photo, source: str, stamp: str, out: Path) -> None:
    made, has_moved = photo.made, source != photo.source
    photo.source, photo.stamp = source, stamp
    if not made or not made.picture:
        return
    if stamp == made.stamp and not has_moved:
        photo.picture, photo.stamp = made.picture, made.stamp
    elif layout.size_in(stamp) == layout.size_in(made.stamp):
        path = layout.record_of(out, photo.name)
        if photo.know_picture() == made.picture and (record := layout.read(path)):
            layout.write(path, record | {"source": layout.stored_path(source, out), "stamp": stamp})


def _has_moved(photo: Photo, source: str) -> bool:
    """Whether a file in a new place is the photo that has its name, and not a second photo."""
    assert photo.made
    if layout.size_in(photo.made.stamp) != str(os.path.getsize(source)):
        return False
    is_there = os.path.isfile(photo.source)
    depth = photo.name.count("/") + 2  # as far as the folder that was given
    is_copy = PurePath(photo.source).parts[-depth:] == PurePath(source).parts[-depth:]
    if is_there and not is_copy and not os.path.samefile(photo.source, source):
        return False
    earlier = photo.made.picture or layout.checksum(photo.source)
    return earlier is None or earlier == Photo("", source).know_picture()


def _outermost_root(root: str, photos: dict[str, Photo]) -> str:
    """A subfolder's photos are named as they would be in a run over the whole."""
    earlier = {
        photo.source[: -len(photo.name)]
        for photo in photos.values()
        if printable(photo.source).endswith("/" + photo.name)
    }
    around = [real for real in map(os.path.realpath, earlier) if Path(root).is_relative_to(real)]
    return min([root, *around], key=len)


def _names(wanted: str, source: str) -> Iterator[str]:
    yield wanted
    parts = PurePath(source).parts
    yield from (printable("/".join(parts[-depth:])) for depth in range(2, len(parts)))
    yield from (f"{number}/{wanted}" for number in itertools.count(2))
