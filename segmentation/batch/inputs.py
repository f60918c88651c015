"""The photos of a job, each under a name that no other has."""

import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from segmentation.errors import OptionError
from segmentation.files import IMAGE_SUFFIXES, is_results, walk
from segmentation.imaging.pages import FORMATS


def find_inputs(paths: Sequence[Path]) -> dict[Path, str]:
    """Absolute paths, each with its name below the folder that all the given paths share."""
    given = [Path(os.path.abspath(path)) for path in paths]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))
    found = [
        file
        for path in given
        if not any(is_results(folder) for folder in (path, *path.parents[:2]))
        for file in (filter(_is_meant, walk(path)) if path.is_dir() else [path])
    ]
    if not found:
        raise OptionError(f"There are no photos in {', '.join(map(str, paths))}.")
    return {file: printable(file.relative_to(root)) for file in found}


def printable(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _is_meant(path: Path) -> bool:
    """Named like a scan, or an image whatever its name; notes and sidecar files are not."""
    if path.suffix.lower() in (*IMAGE_SUFFIXES, ".pdf"):
        return True
    if not path.is_file():
        return False
    try:
        Image.open(path, formats=FORMATS).close()
    except UnidentifiedImageError:
        return False
    except Exception:  # noqa: BLE001 (the job itself will report what is wrong with it)
        return True
    return True
