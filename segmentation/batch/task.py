"""One file's share of a job. Its results appear whole or not at all, so it is safe to repeat."""

import contextlib
import os
import shutil
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from segmentation.batch.corrections import corrected_regions
from segmentation.datasets.formats.coco import Entry
from segmentation.errors import CoinsegError, OptionError
from segmentation.files import RECORD, RESULTS_SUFFIX, is_results
from segmentation.imaging.decoding import Picture, read_file
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.describe import describe
from segmentation.options import Device, Options
from segmentation.outputs import coco, dump_json, render, tables
from segmentation.result import Result
from segmentation.segmenter import Segmenter
from segmentation.tuning import tune_process

SCRATCH = ".scratch"
RECORD_VERSION = 1


@dataclass(frozen=True)
class Job:
    out: Path
    outputs: tuple[str, ...]
    options: Options
    model: Path | None
    device: Device
    fingerprint: str  # of everything above that changes a result


@dataclass(frozen=True)
class Task:
    source: Path
    name: str
    stamp: str  # changes when the file does
    corrections: list[Entry]
    corrections_stamp: str


@cache
def _segmenter(model: Path | None, device: Device, _fingerprint: str) -> Segmenter:
    tune_process()
    return Segmenter(model, device)


def results_folder(out: Path, name: str) -> Path:
    return out / f"{name}{RESULTS_SUFFIX}"


def run_task(job: Job, task: Task) -> tuple[str, str | None]:
    """The file's name, and why it failed if it did."""
    segmenter = _segmenter(job.model, job.device, job.fingerprint)
    new, old = (job.out / SCRATCH / uuid.uuid4().hex for _ in range(2))
    try:
        _write(segmenter, job, task, new)
        _publish(new, results_folder(job.out, task.name), old)
    except (CoinsegError, OSError) as error:
        return task.name, str(error)
    finally:
        for folder in (new, old):
            shutil.rmtree(folder, ignore_errors=True)
    return task.name, None


def _write(segmenter: Segmenter, job: Job, task: Task, folder: Path) -> None:
    data = read_file(task.source)
    first = Picture(data, job.options.page or 1)
    pages: list[dict[str, Any]] = []
    for page in [job.options.page] if job.options.page else range(1, first.pages + 1):
        picture = Picture(data, page) if pages else first
        options = job.options.model_copy(update={"page": page})
        regions = (
            corrected_regions(task.corrections, task.source, page, first.pages, picture.shape)
            if task.corrections
            else None
        )
        inner = Path(f"page-{page}" if first.pages > 1 else "")
        (folder / inner).mkdir(parents=True)
        with picture.keeping_pixels():
            result = (
                segmenter.segment(picture, options)
                if regions is None
                else describe(Pyramid(picture), regions, options)
            )
            for name, content in render(result, job.outputs, task.name):
                (folder / inner / name).write_bytes(content)
        pages.append(
            _summary(result, task, inner, with_coco="coco" in job.outputs)
            | {"corrected": regions is not None}
        )
    record = {
        "format_version": RECORD_VERSION,
        "fingerprint": job.fingerprint,
        "name": task.name,
        "source": quote(os.fsencode(task.source)),
        "stamp": task.stamp,
        "corrections": task.corrections_stamp,
        "pages": pages,
    }
    record["files"] = [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")]
    (folder / RECORD).write_bytes(dump_json(record))


def _summary(result: Result, task: Task, inner: Path, *, with_coco: bool) -> dict[str, Any]:
    return {
        "file": task.name,
        "page": result.options.page,
        "folder": inner.as_posix(),
        "count": result.count,
        "total": result.total,
        "unnamed": result.unnamed,
        "px_per_mm": round(result.scale.px_per_mm, 4) if result.scale else None,
        "scale_source": result.scale.source if result.scale else None,
        **{
            flag: sum(getattr(c, flag) for c in result.coins)
            for flag in ("doubtful", "covered", "cut_off")
        },
        "lowest_score": min((coin.score for coin in result.coins), default=None),
        "rows": tables.rows(result, task.name),
        "coco": coco.entry(result, task.name) if with_coco else None,
    }


def _publish(new: Path, target: Path, old: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if is_results(target):
        with contextlib.suppress(FileNotFoundError):
            target.rename(old)
    elif target.exists() and any(target.iterdir()):
        raise OptionError(f"{target} is in the way and is not coinseg's. Move it.")
    new.replace(target)
