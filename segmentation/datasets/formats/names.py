"""Which photo a label names, and which of its labels are coins."""

import itertools
import operator
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from segmentation.errors import DatasetError

PHOTO_FOLDERS = ("images", "image", "img", "imgs", "photos", "jpegimages")
SPLITS = ("default", "test", "train", "trainval", "val", "valid", "validation")
TOOL_FOLDERS = frozenset({*PHOTO_FOLDERS, *SPLITS, "data"})

# Label Studio puts eight hex digits before an upload's name, and eight more before a download's.
# Eight that spell a date are the user's own.
LABEL_STUDIO = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)(?P<name>.+)")
ROBOFLOW = re.compile(r"(?P<name>.+)\.rf\.[0-9a-z]{16,}(\.\w+)?")  # tray_jpg.rf.<hash>.jpg
ELSEWHERE = re.compile(r"/|\.\./|\w+:/")  # a path or URL from the tool's own machine


def plain(name: str) -> str:
    """A name as any system might spell it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def choose_categories(present: Iterable[str], wanted: Sequence[str], where: Path) -> set[str]:
    labels = set(present)
    listed = ", ".join(sorted(labels))
    if not wanted and len({_as_meant(label) for label in labels}) > 1:
        raise DatasetError(
            f"{where} has several labels: {listed}. Name the coins with --categories, or use "
            "--categories all."
        )
    if not wanted or not labels or list(wanted) == ["all"]:
        return labels
    known = {_as_meant(label) for label in labels}
    names = {
        _as_meant(part)
        for name in wanted
        for part in ([name] if _as_meant(name) in known else name.split(","))
    }
    if missing := names - known:
        raise DatasetError(f"{where} has no label {min(missing)!r}. Its labels are {listed}.")
    return {label for label in labels if _as_meant(label) in names}


def _as_meant(label: str) -> str:
    """Labels are typed by hand, in some tools once for each coin."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".,;")


class Names:
    """Finds the photo that a label names, however a tool moved or renamed it."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = set(paths)
        self._by_name: dict[str, set[Path]] = defaultdict(set)
        self._by_words: dict[str, set[Path]] = defaultdict(set)
        for path in self._paths:
            for name in (plain(path.name).strip(), plain(path.stem).strip()):
                self._by_name[name].add(path)
                # Roboflow turns odd characters into dashes, and Label Studio drops them.
                for spelling in (name, re.sub(r"[^-\w. ]", "", name)):
                    self._by_words[_words(spelling)].add(path)

    def find(self, name: str, label: Path, *, any_folder: bool = False) -> Path | None:
        """Unless `any_folder`, `box-1/a.jpg` is not taken for `box-2/a.jpg`."""
        exact = Path(os.path.normpath(label.parent / name.replace("\\", "/")))
        if exact in self._paths:
            return exact
        for wanted in _earlier_names(plain(name)):
            candidates = self._by_name.get(wanted.name, set())
            if not candidates and wanted.name != PurePosixPath(plain(name)).name:
                candidates = self._by_words.get(_words(wanted.name), set())
            if not (any_folder or ELSEWHERE.match(plain(name))):
                own = _own_folders(wanted)
                candidates = {p for p in candidates if _own_folders(p)[: len(own)] == own}
            if candidates:
                break

        def closeness(path: Path) -> tuple[int, ...]:
            folders = PurePosixPath(plain(str(path))).parent.parts
            split = label.stem.rpartition("_")[2]  # as in instances_train.json
            return (
                plain(path.name) == wanted.name,  # tray.jpg, and not tray.jpg.xmp
                _shared(folders[::-1], wanted.parent.parts[::-1]),
                _shared(_own_folders(path), _own_folders(wanted)),
                _shared(path.parts, label.parts) + (split in path.parts),
            )

        ranked = sorted(sorted(candidates), key=closeness, reverse=True)
        if len(ranked) > 1 and closeness(ranked[0]) == closeness(ranked[1]):
            raise DatasetError(
                f"{label} names the image {name}, which could be {ranked[0]} or {ranked[1]}. "
                "Give the photos names that differ."
            )
        return ranked[0] if ranked else None


def _earlier_names(name: str) -> Iterator[PurePosixPath]:
    """The name, then what the file was called before each tool that it went through."""
    name = name.strip()
    if "?" in name:  # perhaps an address: Label Studio's for a local file, or a signed one
        if "?d=" not in name:
            yield PurePosixPath(name)
        name = plain(unquote(name.rpartition("?d=")[2].partition("?")[0]))
    yield (path := PurePosixPath(name))
    while renamed := ROBOFLOW.fullmatch(path.name) or LABEL_STUDIO.fullmatch(path.name):
        yield (path := path.parent / renamed["name"])
    yield PurePosixPath(plain(unquote(str(path))))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name))


def _own_folders(path: Path | PurePosixPath) -> list[str]:
    """The folders that the user named, innermost first."""
    return [part for part in map(plain, path.parent.parts[::-1]) if part not in TOOL_FOLDERS]


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many leading parts two paths have in common."""
    return len(list(itertools.takewhile(bool, map(operator.eq, one, other))))
