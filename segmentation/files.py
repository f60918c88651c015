"""Finding images in folders, and writing files that are never seen half-written."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from natsort import natsorted

from segmentation.errors import OptionError

IMAGE_SUFFIXES = frozenset({
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo",
    ".png", ".tif", ".tiff", ".webp", ".btf", ".ptif", ".j2c", ".j2k", ".jp2", ".jpc", ".jpf",
    ".jpx", ".pbm", ".pgm", ".pnm", ".ppm",
})  # fmt: skip
RESULTS_SUFFIX = ".coins"  # ends the name of each folder that `coinseg segment` writes
RECORD = "record.json"
LITTER = frozenset({"__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini"})


def visit(
    folder: Path, on_error: Callable[[OSError], None] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, through links, but each folder once, and without hidden files and litter."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_wanted, folders))
        yield parent, folders, list(filter(_is_wanted, names))


def walk(folder: Path) -> list[Path]:
    """Every file below a folder in natural order, but for hidden files, litter and our results."""
    found = []
    for parent, folders, names in visit(folder):
        folders[:] = [name for name in folders if not is_results(os.path.join(parent, name))]
        found += [Path(parent, name) for name in names]
    return natsorted(found, key=str)


def find_images(folder: Path) -> list[Path]:
    return [path for path in walk(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def is_results(folder: str | Path) -> bool:
    return str(folder).endswith(RESULTS_SUFFIX) and os.path.exists(os.path.join(folder, RECORD))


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


def write_whole(path: Path, data: bytes, *, durable: bool = False) -> None:
    """`durable` waits for the disk, for what could not be made again after a power cut."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def require_empty(folder: Path, otherwise: str = "") -> None:
    if folder.is_file() or (folder.is_dir() and any(_is_wanted(p.name) for p in folder.iterdir())):
        raise OptionError(f"{folder} is not empty. Choose another --out{otherwise}.")
