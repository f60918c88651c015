"""What the label readers share: finding a label's image, and choosing the coin categories."""

import itertools
import json
import operator
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from segmentation.errors import DatasetError
from segmentation.files import IMAGE_SUFFIXES, walk
from segmentation.geometry.patches import Shape

BOXES_ONLY = (
    "has a box where an outline is needed. Boxes would teach square coins: export polygons or "
    "masks."
)


def plain(name: str) -> str:
    """A name as any system might spell it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise DatasetError(f"{path} is damaged or not in the expected form: {error!r}") from error


def load_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def require_shape(label: Path, photo: Path, stated: Sequence[Any], shape: Shape) -> None:
    if all(stated) and tuple(stated) != shape:
        turned = (
            " Its labels ignore the photo's EXIF rotation: label it upright."
            if tuple(stated) == shape[::-1]
            else ""
        )
        raise DatasetError(
            f"{label} is for {stated[1]} x {stated[0]} pixels, but {photo} is {shape[1]} x "
            f"{shape[0]}.{turned}"
        )


def choose_categories(present: Iterable[str], wanted: Sequence[str], where: Path) -> set[str]:
    labels = set(present)
    listed = ", ".join(sorted(labels))
    if not wanted and len({plain(label) for label in labels}) > 1:
        raise DatasetError(
            f"{where} has several labels: {listed}. Name the coins with --categories, or use "
            "--categories all."
        )
    if not wanted or list(wanted) == ["all"]:
        return labels
    known = {plain(label) for label in labels}
    names = {
        plain(part.strip())
        for name in wanted
        for part in ([name] if plain(name) in known else name.split(","))
    }
    if missing := names - known:
        raise DatasetError(f"{where} has no label {min(missing)!r}. Its labels are {listed}.")
    return {label for label in labels if plain(label) in names}


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """How many leading parts two paths have in common."""
    return len(list(itertools.takewhile(bool, map(operator.eq, one, other))))


class Names:
    """Finds the file that a label names, however its tool spelled the folders."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_name[plain(path.name)].append(path)

    def find(self, name: str, label: Path) -> Path:
        wanted = PurePosixPath(plain(name)).parts
        exact = Path(os.path.normpath(label.parent / name.replace("\\", "/")))

        def closeness(path: Path) -> tuple[bool, int, int]:
            parts = PurePosixPath(plain(str(path))).parts
            tail = _shared(parts[::-1], wanted[::-1])
            return (
                path == exact,
                tail,
                _shared(path.parts, label.parts) + (label.stem.rpartition("_")[2] in path.parts),
            )

        ranked = sorted(self._by_name.get(wanted[-1], []), key=closeness, reverse=True)
        if not ranked:
            raise DatasetError(f"{label} names the image {name}, which is missing.")
        if len(ranked) > 1 and closeness(ranked[0]) == closeness(ranked[1]):
            raise DatasetError(
                f"{label} names the image {name}, which could be {ranked[0]} or {ranked[1]}."
            )
        return ranked[0]


class Folder:
    def __init__(self, root: Path, categories: Sequence[str]) -> None:
        self.root, self.categories = root, categories
        self.files = walk(root)
        self._names = Names(self.files)
        self._claims: dict[Path, str] = {}
        self.images = [path for path in self.files if path.suffix.lower() in IMAGE_SUFFIXES]

    def claim(self, name: str, label: Path) -> Path:
        """The image that a label names, which no other label may name too."""
        image = self._names.find(name, label)
        if image in self._claims:
            raise DatasetError(
                f"{self._claims[image]} and {name} in {label} both lead to {image}: "
                "an image is missing, or is labelled twice."
            )
        self._claims[image] = f"{name} in {label}"
        return image

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    @cached_property
    def documents(self) -> dict[Path, dict[str, Any]]:
        loaded = {path: load_json(path) for path in self.with_suffix(".json")}
        return {path: document for path, document in loaded.items() if isinstance(document, dict)}

    def coin_labels(self, present: Iterable[str]) -> set[str]:
        return choose_categories(present, self.categories, self.root)

    def key(self, path: Path, *folders: str) -> tuple[str, ...]:
        """What an image and its label file have in common: all but suffix and `folders`."""
        parts = (plain(part) for part in path.relative_to(self.root).with_suffix("").parts)
        return tuple(
            part
            for part in parts
            if part not in ("images", "image", "img", "imgs", "photos", "jpegimages", *folders)
        )

    def index(self, paths: Iterable[Path], *folders: str) -> dict[tuple[str, ...], Path]:
        found: dict[tuple[str, ...], Path] = {}
        for path in paths:
            if (other := found.setdefault(self.key(path, *folders), path)) != path:
                raise DatasetError(
                    f"{path} and {other} have one name, so their labels are ambiguous. Rename one."
                )
        return found
