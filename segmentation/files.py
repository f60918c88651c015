"""Finding images in folders, and writing files that are never seen half-written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from natsort import natsorted

from segmentation.errors import OptionError

IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo",
    ".png", ".tif", ".tiff", ".webp",
})  # fmt: skip
RESULTS_SUFFIX = ".coins"  # ends the name of each folder that `coinseg segment` writes
RECORD = "record.json"
LITTER = frozenset({"__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini"})


def walk(folder: Path) -> list[Path]:
    """Every file below a folder in natural order, but for hidden files, litter and our results."""
    found = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            name for name in folders if _is_wanted(name) and not is_results(Path(parent, name))
        )
        found += [Path(parent, name) for name in names if _is_wanted(name)]
    return natsorted(found, key=str)


def find_images(folder: Path) -> list[Path]:
    return [path for path in walk(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def is_results(folder: Path) -> bool:
    return folder.name.endswith(RESULTS_SUFFIX) and (folder / RECORD).exists()


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in LITTER


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".part-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def require_empty(folder: Path, otherwise: str = "") -> None:
    if folder.is_file() or (folder.is_dir() and any(_is_wanted(p.name) for p in folder.iterdir())):
        raise OptionError(f"{folder} is not empty. Choose another --out{otherwise}.")
