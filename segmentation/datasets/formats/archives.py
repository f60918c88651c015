"""The ZIP that a labelling tool exported."""

import atexit
import shutil
import tempfile
import zipfile
from pathlib import Path

from segmentation.datasets.formats.parsing import reading
from segmentation.errors import DatasetError
from segmentation.files import LITTER

MAX_UNPACKED_BYTES = 20_000_000_000
MAX_MEMBERS = 500_000


def members(archive: zipfile.ZipFile, most_bytes: int, suffix: str = "") -> list[zipfile.ZipInfo]:
    """Its files, but for hidden ones and litter. None gives more bytes than it states."""
    found = []
    for member in archive.infolist():
        member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell writes them
        parts = Path(member.filename).parts
        is_litter = any(part.startswith(".") or part in LITTER for part in parts)
        if not (is_litter or member.is_dir()) and member.filename.lower().endswith(suffix):
            found.append(member)
    size = sum(member.file_size for member in found)
    if size > most_bytes or len(found) > MAX_MEMBERS:
        raise DatasetError(
            f"{archive.filename} holds {size:,} bytes in {len(found):,} files; the limits here are "
            f"{most_bytes:,} and {MAX_MEMBERS:,}. Unpack it yourself, and give the folder."
        )
    return found


def unpack(path: Path) -> Path:
    """A temporary folder with the ZIP's name and files, which lasts as long as this process."""
    scratch = Path(tempfile.mkdtemp(prefix="coinseg-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(scratch).free // 2)
    with reading(path), zipfile.ZipFile(path) as archive:
        archive.extractall(scratch / path.name, members(archive, room))
    return scratch / path.name
