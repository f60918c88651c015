"""The flags and the closing words that `segment` and `pair` share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt

from segmentation.options import Device, Options, parse_outputs

if TYPE_CHECKING:
    from segmentation.batch.job import Outcome, Request


class JobFlags(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    names: Path | None = None
    """XLSX or CSV that names the pictures, with the columns file, name and, for trays, id."""
    expect: NonNegativeInt | None = None
    """How many coins each photo should show; others lead the review."""
    outlines: Path | None = None
    """Corrected COCO. What differs from our outlines is imported, and holds from then on."""
    categories: tuple[str, ...] = ()
    """The labels in --outlines that are coins, if it has several."""
    forget_corrections: tuple[Path, ...] = ()
    """Return this photo to the model's outlines; repeat it for more."""
    model: Path | None = None
    """An ONNX file from `coinseg train`, in place of the shipped model."""
    device: Device = "auto"
    """Where the network runs."""
    workers: PositiveInt | None = None
    """Processes to use; by default one for each core, and at most four on a GPU."""
    memory_mb: PositiveInt = 4096
    """Memory for the photos in hand. Large ones wait their turn, and a larger one runs alone."""
    ray: str | None = None
    """The address of a Ray cluster to run on. Every node must see the same paths."""


@contextmanager
def request_for(out: Path, outputs: str, options: Options, flags: JobFlags) -> Iterator["Request"]:
    from segmentation.batch.job import Request
    from segmentation.batch.runners import open_runner

    wanted = parse_outputs(outputs)
    with open_runner(flags.ray, flags.workers, flags.memory_mb) as runner:
        own = {k: v for k, v in flags if k not in ("ray", "workers", "memory_mb")}
        yield Request(out, wanted, options, runner=runner, **own)


def close(outcome: "Outcome", options: Options, summary: str) -> int:
    """Gives the exit status."""
    from segmentation.measuring.currencies import total_in_words

    for note in outcome.notes:
        print(note, file=sys.stderr)
    for name, error in outcome.failures.items():
        print(f"Skipped {name}: {error}", file=sys.stderr)
    totals = outcome.totals
    print(
        f"{totals['count']} coins in {totals['photos']} photos ({outcome.reused} files were "
        "already done)."
    )
    if options.currency:
        parts = (totals[key] for key in ("total", "currency", "unnamed", "doubtful_names"))
        print(f"Total value {total_in_words(*parts)}.")
    print(summary)
    if outcome.failures:
        print(f"{len(outcome.failures)} files were skipped; photos.csv says why.", file=sys.stderr)
    return int(bool(outcome.failures) or outcome.notes.has_problems)
