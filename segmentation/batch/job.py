"""Plan a job, run what is not done yet, and gather the results."""

import hashlib
import itertools
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson
from natsort import natsorted
from tqdm import tqdm

from segmentation import pretrained
from segmentation.batch import summaries
from segmentation.batch.corrections import read_corrections
from segmentation.batch.inputs import find_inputs, printable
from segmentation.batch.task import SCRATCH, Job, Task, results_folder
from segmentation.errors import ModelError
from segmentation.files import RECORD, RESULTS_SUFFIX
from segmentation.options import Device, Options
from segmentation.outputs import dump_json

Record = dict[str, Any]
Runner = Callable[[Job, Sequence[Task]], Iterator[tuple[str, str | None]]]


@dataclass(frozen=True)
class Outcome:
    photos: list[Record]  # a summary of each page, with those of earlier runs that still hold
    failures: dict[str, str]
    reused: int
    outdated: int  # results that lie in the folder but are left out of its tables


def make_job(
    out: Path, outputs: tuple[str, ...], options: Options, model: Path | None, device: Device
) -> Job:
    try:
        weights = hashlib.sha256((model or pretrained.FLOAT_MODEL).read_bytes()).hexdigest()
    except OSError as error:
        raise ModelError(f"Cannot read the model {model}: {error.strerror}.") from error
    fingerprint = _digest(
        [version("coinseg"), weights, bool(model), device, sorted(outputs), options.model_dump()]
    )
    return Job(out.resolve(), outputs, options, model and model.resolve(), device, fingerprint)


def run_job(
    job: Job,
    paths: Sequence[Path],
    runner: Runner,
    *,
    expect: int | None = None,
    outlines: Path | None = None,
    categories: Sequence[str] = (),
) -> Outcome:
    inputs = find_inputs(paths)
    corrections = read_corrections(outlines.resolve(), inputs, categories) if outlines else {}
    summaries.claim(job.out, keep=outlines)
    shutil.rmtree(job.out / SCRATCH, ignore_errors=True)
    (job.out / SCRATCH).mkdir(exist_ok=True)

    earlier = {record["name"]: record for record in _records(job.out)}
    tasks = [
        Task(
            source,
            name,
            _stamp(source),
            corrections.get(source, []),
            _digest(corrections.get(source)),
        )
        for source, name in _unique_names(inputs, earlier).items()
    ]
    waiting = [task for task in tasks if not _is_done(job, task, earlier.get(task.name))]
    failures = {}
    for name, error in tqdm(
        runner(job, waiting), "Segmenting", len(waiting), unit="photo", disable=None
    ):
        if error:
            failures[name] = error
            tqdm.write(f"Skipped {name}: {error}", file=sys.stderr)
    shutil.rmtree(job.out / SCRATCH, ignore_errors=True)

    records = natsorted(_records(job.out), key=lambda record: record["name"])
    current = [
        record for record in records if record["name"] not in failures and _still_holds(job, record)
    ]
    photos = [page for record in current for page in record["pages"]]
    summaries.write(job, photos, failures, expect, keep=outlines)
    return Outcome(photos, failures, len(tasks) - len(waiting), len(records) - len(current))


def _records(out: Path) -> Iterator[Record]:
    for path in out.rglob(f"*{RESULTS_SUFFIX}/{RECORD}"):
        try:
            record = orjson.loads(path.read_bytes())
        except orjson.JSONDecodeError:
            continue  # a power cut can leave a renamed file empty; the photo is done again
        if results_folder(out, record["name"]) == path.parent:
            yield record


def _unique_names(inputs: dict[Path, str], earlier: dict[str, Record]) -> dict[Path, str]:
    """A photo keeps the name it had here, and does not take that of another that still exists."""
    had = {_source(record): name for name, record in earlier.items()}
    taken = {name for source, name in had.items() if source in inputs or source.exists()}
    names = {}
    for source, wanted in inputs.items():
        longer = (printable(Path(*source.parts[-depth:])) for depth in range(2, len(source.parts)))
        numbered = (f"{number}/{wanted}" for number in itertools.count(2))
        names[source] = had.get(source) or next(
            n for n in itertools.chain([wanted], longer, numbered) if n not in taken
        )
        taken.add(names[source])
    return names


def _is_done(job: Job, task: Task, record: Record | None) -> bool:
    return (
        record is not None
        and _source(record) == task.source
        and _still_holds(job, record)
        and record["corrections"] == task.corrections_stamp
        and all((results_folder(job.out, task.name) / name).exists() for name in record["files"])
    )


def _still_holds(job: Job, record: Record) -> bool:
    return bool(
        record["fingerprint"] == job.fingerprint and record["stamp"] == _stamp(_source(record))
    )


def _source(record: Record) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(record["source"])))


def _stamp(source: Path) -> str:
    try:
        status = source.stat()
    except OSError:
        return "unreadable"
    return f"{status.st_size} bytes, changed {status.st_mtime_ns}"


def _digest(value: object) -> str:
    return hashlib.sha256(dump_json(value)).hexdigest()[:16]
