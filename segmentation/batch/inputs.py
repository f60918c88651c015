"""The files that a job was given: each is a photo to do, or has a reason why it is not."""

import os
import stat
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from segmentation.batch import layout
from segmentation.errors import OptionError
from segmentation.files import IMAGE_SUFFIXES, is_results, visit
from segmentation.imaging import tiffs
from segmentation.imaging.pages import FORMATS

# Pictures that cannot be read. They are reported, where notes and sidecar files are passed over.
OTHER_PICTURES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".djvu", ".dng", ".erf", ".exr", ".fff",
    ".hdr", ".iiq", ".jxl", ".jxr", ".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pcx",
    ".pdf", ".pef", ".psb", ".psd", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".tga",
    ".x3f", ".xcf",
})  # fmt: skip


@dataclass
class Inputs:
    root: str  # the real path of the folder that all the given paths share
    stamps: dict[str, str] = field(default_factory=dict)  # by path, each below `root`
    failures: dict[str, str] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)  # the given paths, as they lie below `root`

    def fail(self, error: OSError) -> None:
        path = str(error.filename)
        target = f" It leads to {printable(os.readlink(path))}." if os.path.islink(path) else ""
        self.failures[path] = f"Cannot read it: {error.strerror}.{target}"


def find_inputs(paths: Sequence[Path], out: Path) -> Inputs:
    given = [Path(os.path.abspath(path)) for path in paths]
    if not (present := [path for path in given if os.path.exists(path)]):
        raise OptionError(f"There is no {' and no '.join(map(str, paths))}.")
    # A mistyped path must not change what the other photos are called.
    shared = os.path.commonpath([path if path.is_dir() else path.parent for path in present])
    inputs = Inputs(os.path.realpath(shared))
    ours = {os.path.realpath(out / name) for name in (layout.NAMED, layout.ASIDE)}
    for path in given:
        inputs.given.append(os.path.normpath(Path(inputs.root, os.path.relpath(path, shared))))
        if any(is_results(folder) for folder in (path, *path.parents[:2])):
            continue
        is_folder = os.path.isdir(path)
        for file in _below(inputs.given[-1], inputs, ours) if is_folder else inputs.given[-1:]:
            try:
                if stat.S_ISREG((status := os.stat(file)).st_mode):
                    inputs.stamps[file] = layout.stamp(status)
                else:
                    inputs.failures[file] = "It is a pipe or a device, not a file."
            except OSError as error:
                inputs.fail(error)
    if not inputs.stamps and not inputs.failures:
        raise OptionError(f"There are no photos in {', '.join(map(str, paths))}.")
    return inputs


def printable(path: str) -> str:
    return os.fsencode(path.replace(os.sep, "/")).decode(errors="backslashreplace")


def _below(folder: str, inputs: Inputs, ours: Collection[str]) -> Iterator[str]:
    for parent, folders, names in visit(Path(folder), inputs.fail):
        paths = {name: os.path.join(parent, name) for name in folders}
        folders[:] = [n for n, path in paths.items() if not is_results(path) and path not in ours]
        yield from filter(_is_meant, (os.path.join(parent, name) for name in sorted(names)))


def _is_meant(path: str) -> bool:
    """Named like a picture, or an image whatever its name, or a link that may have led to some."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in IMAGE_SUFFIXES or suffix in OTHER_PICTURES:
        return True
    if not os.path.isfile(path):
        return not os.path.exists(path)
    try:
        with open(path, "rb") as file:
            if not file.read(4).startswith(tiffs.SIGNATURES):  # Pillow knows only some TIFFs
                Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        return False
    except Exception:  # noqa: BLE001 (the job itself will report what is wrong with it)
        return True
    return True
