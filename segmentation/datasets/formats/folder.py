"""A data folder's files, and which of its photos have been given labels."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from segmentation.datasets.formats.names import PHOTO_FOLDERS, SPLITS, Names, plain
from segmentation.datasets.formats.parsing import load_json, read_lines
from segmentation.errors import DatasetError
from segmentation.files import IMAGE_SUFFIXES, walk
from segmentation.geometry.patches import Array, Shape

MASK_FOLDERS = ("masks", "mask", "labels", "annotations")
VOC_FOLDERS = ("segmentationobject", "segmentationclass")  # LabelMe adds endings to these
MASK_ENDINGS = ("_mask", "-mask", ".mask")


@dataclass(frozen=True)
class Labelling:
    """What one label file says of one photo."""

    photo: Path
    file: Path
    labels: Collection[str]
    draw: Callable[[Collection[str], Shape], Array]  # from the labels that are coins
    source: str = ""
    tags: tuple[str, ...] = ()


class Folder:
    def __init__(self, *roots: Path) -> None:
        self._inner = {path: path.relative_to(root) for root in roots for path in walk(root)}
        self.files = list(self._inner)
        self.images = self.with_suffix(*IMAGE_SUFFIXES)
        self.photos = [path for path in self.images if not self.is_mask(path)]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def folders(self, path: Path) -> list[str]:
        return [plain(part) for part in self._inner[path].parent.parts]

    def is_mask(self, path: Path) -> bool:
        in_folder = any(map(_is_for_labels, self.folders(path)))
        return in_folder or plain(path.stem).endswith(MASK_ENDINGS)

    @cached_property
    def documents(self) -> dict[Path, dict[str, Any]]:
        found = {}
        for path in self.with_suffix(".json"):
            if isinstance(document := load_json(path), dict):
                document.pop("imageData", None)  # LabelMe's copy of the whole photo
                found[path] = document
        return found

    def photo_named(self, name: str, label: Path) -> Path:
        """The image that a label file names within itself."""
        stem = name.rpartition(".")[0]  # Datumaro ends every name in .jpg if it has no pixels
        photo = self._any_file.find(name, label, any_folder=True)
        if photo := photo or self._photos.find(stem, label):
            return photo
        raise DatasetError(f"{label} names the image {name}, which is missing.")

    def photo_beside(self, label: Path) -> Path | None:
        """The photo that has a mask's or a text file's own name."""
        name = self._bare(label)
        same = self._by_bare_name.get(name, [])
        if len(same) > 1:
            raise DatasetError(
                f"{same[0]} and {same[1]} have one name, so their labels are ambiguous. Rename one."
            )
        # A folder of labels with no photos of its own is an export, put beside the photos.
        apart = name.parent not in self._bare_folders
        return same[0] if same else self._photos.find(name.as_posix(), label, any_folder=apart)

    def listed(self) -> set[Path]:
        """The photos that the export lists, as VOC's ImageSets and YOLO's train.txt do."""
        lists = (
            path
            for path in self.with_suffix(".txt")
            if (folders := self.folders(path))[-2:] == ["imagesets", "segmentation"]
            or ("imagesets" not in folders and plain(path.stem) in SPLITS)
        )
        named = ((line.strip().strip('"'), path) for path in lists for line in read_lines(path))
        return {photo for name, path in named if name and (photo := self._photos.find(name, path))}

    def _bare(self, path: Path) -> PurePath:
        """What a photo and its label file have in common."""
        own = [f for f in self.folders(path) if not (f in PHOTO_FOLDERS or _is_for_labels(f))]
        stem = plain(path.stem)
        if path.suffix.lower() in IMAGE_SUFFIXES and stem.endswith(MASK_ENDINGS):
            stem = stem[: -len("_mask")]
        return PurePath(*own, stem)

    @cached_property
    def _by_bare_name(self) -> dict[PurePath, list[Path]]:
        found: dict[PurePath, list[Path]] = {}
        for photo in self.photos:
            found.setdefault(self._bare(photo), []).append(photo)
        return found

    @cached_property
    def _bare_folders(self) -> set[PurePath]:
        return {name.parent for name in self._by_bare_name}

    @cached_property
    def _photos(self) -> Names:
        return Names(self.photos)

    @cached_property
    def _any_file(self) -> Names:
        return Names(path for path in self.files if path.suffix.lower() not in (".json", ".txt"))


def once_each(labellings: Iterable[Labelling]) -> dict[Path, Labelling]:
    found: dict[Path, Labelling] = {}
    for labelling in labellings:
        if (first := found.setdefault(labelling.photo, labelling)) is not labelling:
            raise DatasetError(
                f"{first.file} and {labelling.file} both lead to {labelling.photo}: an image is "
                "missing, or is labelled twice."
                if first.file != labelling.file
                else f"Two entries of {first.file} lead to {labelling.photo}: an image is missing, "
                "or is labelled twice."
            )
    return found


def _is_for_labels(folder: str) -> bool:
    return folder in MASK_FOLDERS or folder.startswith(VOC_FOLDERS)
