"""Where things lie in a results folder, and the form of the files that coinseg keeps there.

a/1.tif.coins/            a photo's outputs, and its record.json
    .rows.json            its share of coins.csv
    .coco.json            its share of annotations.json
    .outlines-*.json      each set of outlines that it has had
corrections/              people's corrections and ticks, which nothing could make again
named/                    cut-outs that --names named
set-aside/TIME/           files that were in the way, and were not provably coinseg's
.coinseg/                 the last job's settings, the records of pairs, the lock, scratch
.coinseg-wrote            checksums of every table written here
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import filelock
import orjson

from segmentation.errors import OptionError
from segmentation.files import RECORD, RESULTS_SUFFIX, write_whole
from segmentation.outputs import dump_json

Json = dict[str, Any]

FORMAT_VERSION = 2
CORRECTIONS, NAMED, ASIDE, LEDGER = "corrections", "named", "set-aside", ".coinseg-wrote"
STATE, PAIRS = ".coinseg/job.json", ".coinseg/pairs"
LOCK, SCRATCH = ".coinseg/lock", ".coinseg/scratch"
ROWS, COCO, THUMBNAIL = ".rows.json", ".coco.json", "thumbnail.jpg"


def folder_of(name: str) -> str:
    return name + RESULTS_SUFFIX


def record_of(out: Path, name: str) -> Path:
    return out / f"{folder_of(name)}/{RECORD}"


def outlines_of(name: str, outlines: str) -> str:
    return f"{folder_of(name)}/.outlines-{outlines}.json"


@contextmanager
def holding(out: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that happens."""
    (out / LOCK).parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(out / LOCK, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise OptionError(
            f"Another coinseg job or review is using {out}. Let it end, or choose another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def parse(data: bytes, path: str | Path) -> Json | None:
    """None for what is not ours, or was left empty by a power cut."""
    try:
        found = orjson.loads(data)
    except orjson.JSONDecodeError:
        return None
    if not isinstance(found, dict) or "format_version" not in found:
        return None
    if found["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise OptionError(f"{path} comes from a newer coinseg. Upgrade coinseg to use it.")
    return found


def read(path: str | Path) -> Json | None:
    try:
        with open(path, "rb") as file:
            return parse(file.read(), path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def write(path: Path, fields: Json) -> None:
    write_whole(path, dump_json({"format_version": FORMAT_VERSION} | fields))


def digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def checksum(path: str | Path) -> str | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(status: os.stat_result) -> str:
    """While this stays, the file need not be read to know its checksum."""
    return f"{status.st_size} bytes, changed {status.st_mtime_ns} {status.st_ctime_ns}"


def size_in(stamp: str) -> str:
    return stamp.partition(" ")[0]


def stored_path(path: str | Path, out: Path) -> str:
    """From the results folder, so that a project can be moved; quoted, as it may not be text."""
    return quote(os.fsencode(os.path.relpath(path, out)))


def restored_path(stored: str, out: Path) -> str:
    return os.path.normpath(os.path.join(out, os.fsdecode(unquote_to_bytes(stored))))
