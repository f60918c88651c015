"""The one rule for changing a results folder: replace only what we wrote and is unchanged since.

A record lists its files with their checksums. While they are being replaced it also lists, as
`replacing`, what each held before, so a job killed at any moment still knows which are its own.
"""

import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from segmentation.batch import layout
from segmentation.batch.layout import Json
from segmentation.files import replacing

UNKNOWN = ""  # in place of a checksum, where the file that is there may be anyone's


@dataclass
class Keeper:
    """Puts files in place, and notes each file of someone else's that it met."""

    out: Path
    aside: str  # this run's folder for what is in the way
    moved: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    def set_aside(self, name: str) -> None:
        places = (self.out / f"{self.aside}{f'-{n}' * (n > 1)}" / name for n in itertools.count(1))
        place = next(place for place in places if not os.path.lexists(place))
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.out / name, place)
        self.moved.append(name)

    def clear(self, name: str, ours: Collection[str]) -> None:
        if layout.checksum(self.out / name) in ours:
            (self.out / name).unlink()
        elif os.path.lexists(self.out / name):
            self.set_aside(name)

    def put(self, staged: Path, name: str, checksum: str, ours: Collection[str]) -> None:
        """`ours` are the checksums of what we wrote there before."""
        with replacing(self.out / name) as beside:
            shutil.move(staged, beside)  # a linked folder may lie on another drive
            if layout.checksum(self.out / name) not in (checksum, *ours):
                self.clear(name, ())

    @contextmanager
    def staging(self) -> Iterator["Staged"]:
        (self.out / layout.SCRATCH).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.out / layout.SCRATCH) as folder:
            yield Staged(Path(folder))

    def publish(self, staged: "Staged", path: Path, record: Json) -> None:
        """Make `staged` the files of the record at `path`, in place of its earlier ones."""
        earlier = layout.read(path)
        ours = _owned(earlier)
        if (earlier is None or earlier["format_version"] == 1) and os.path.lexists(path):
            self.set_aside(path.relative_to(self.out).as_posix())
        record = record | {"files": staged.checksums}
        layout.write(path, record | {"replacing": {n: [UNKNOWN] for n in staged.checksums} | ours})
        for name, checksum in staged.checksums.items():
            if ours.get(name) == [checksum] and os.path.isfile(self.out / name):
                # Ours would come out as before, so a retouched one is no more stale than ours.
                if layout.checksum(self.out / name) != checksum:
                    self.kept.append(name)
            else:
                self.put(staged.path(name), name, checksum, ours.get(name, ()))
        for name in sorted(ours.keys() - staged.checksums.keys()):
            self.clear(name, ours[name])
            with suppress(OSError):
                (self.out / name).parent.rmdir()  # of a page that is no longer there
        layout.write(path, record)

    def release(self, path: Path, names: Collection[str]) -> None:
        """Give up some of a record's files, before another record takes their names."""
        if names and (record := layout.read(path)):
            ours = _owned(record)
            for name in names:
                self.clear(name, ours.pop(name, ()))
            layout.write(path, record | {"files": {}, "replacing": ours})


@dataclass
class Staged:
    """Files that wait in scratch until all of a photo's are made."""

    folder: Path
    checksums: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, data: bytes) -> None:
        self.path(name).write_bytes(data)
        self.checksums[name] = hashlib.sha256(data).hexdigest()

    def path(self, name: str) -> Path:
        return self.folder / layout.digest(name)


def _owned(record: Json | None) -> dict[str, list[str]]:
    if record is None:
        return {}
    ours: dict[str, list[str]]
    if record["format_version"] == 1:  # it holds no checksums, so any file may have been edited
        ours = {f"{layout.folder_of(record['name'])}/{name}": [UNKNOWN] for name in record["files"]}
    else:
        ours = dict(record.get("replacing", {}))
        for name, checksum in record["files"].items():
            ours[name] = sorted({*ours.get(name, ()), checksum})
    # A folder may come from someone else, and its records must not reach outside it.
    return {name: ours[name] for name in ours if not {"", ".."} & {*name.split("/")}}
