"""The files that sum a job up: two tables, the review page and, if asked for, COCO."""

import hashlib
from pathlib import Path
from typing import Any

from segmentation.batch.review import review_page
from segmentation.batch.task import Job
from segmentation.errors import OptionError
from segmentation.files import write_whole
from segmentation.outputs import coco, dump_json, tables

LEDGER = ".coinseg-wrote"  # checksums of every summary written here
NAMES = ("coins.csv", "photos.csv", "review.html", "annotations.json")
PHOTO_COLUMNS = (
    "file", "page", "count", "total", "unnamed", "doubtful", "covered", "cut_off", "lowest_score",
    "px_per_mm", "scale_source", "error",
)  # fmt: skip


def claim(out: Path, keep: Path | None) -> None:
    """Refuse a folder in which a summary would replace a person's own or edited file."""
    out.mkdir(parents=True, exist_ok=True)
    ours = (out / LEDGER).read_text().split() if (out / LEDGER).exists() else []
    for path in (out / name for name in NAMES):
        if path.exists() and not _is(path, keep) and _checksum(path.read_bytes()) not in ours:
            raise OptionError(
                f"{path} was edited, or is not coinseg's, and would be replaced. "
                "Move it, or choose another --out."
            )


def write(
    job: Job,
    photos: list[dict[str, Any]],
    failures: dict[str, str],
    expect: int | None,
    keep: Path | None,
) -> None:
    failed = [{"file": name, "error": error} for name, error in sorted(failures.items())]
    files = {
        "coins.csv": tables.coins_csv(row for photo in photos for row in photo["rows"]),
        "photos.csv": tables.as_csv(photos + failed, PHOTO_COLUMNS),
        "review.html": review_page(photos, failed, expect, "overlay" in job.outputs).encode(
            errors="backslashreplace"
        ),
    }
    if "coco" in job.outputs:
        files["annotations.json"] = dump_json(coco.document(photo["coco"] for photo in photos))
    with (job.out / LEDGER).open("a") as ledger:
        ledger.writelines(f"{_checksum(data)}\n" for data in files.values())
    for name in NAMES:
        if _is(job.out / name, keep):
            continue
        if name in files:
            write_whole(job.out / name, files[name])
        else:
            (job.out / name).unlink(missing_ok=True)


def _is(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
