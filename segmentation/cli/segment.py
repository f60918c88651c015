import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from pydantic import NonNegativeInt, PositiveInt

from segmentation.measuring.currencies import total
from segmentation.options import Device, Options, parse_outputs

app = App()


@app.default
def segment(
    paths: list[Path],
    /,
    *,
    out: Path,
    outputs: str = "mask,overlay,crops,json",
    options: Annotated[Options, Parameter(name="*")] = Options(),
    expect: NonNegativeInt | None = None,
    outlines: Path | None = None,
    categories: tuple[str, ...] = (),
    model: Path | None = None,
    device: Device = "auto",
    workers: PositiveInt | None = None,
    ray: str | None = None,
) -> int:
    """Turn photos and folders into masks, overlays, cut-outs and one coins.csv.

    Run it again to finish an interrupted job. The exit status is 1 if any file was skipped.

    Args:
        paths: Files and folders.
        out: The folder for the results.
        outputs: Any of mask, labels, overlay, preview, json, csv, coco and crops.
        expect: How many coins each photo should show; others lead the review page.
        outlines: Corrected COCO, used in place of the model for the photos that it lists.
        categories: The labels in --outlines that are coins, if it has several.
        model: An ONNX file from `coinseg train`, in place of the shipped model.
        device: Where the network runs.
        workers: Processes to use; by default one for each core.
        ray: The address of a Ray cluster to run on. Every node must see the same paths.
    """
    from segmentation.batch import runners
    from segmentation.batch.job import make_job, run_job

    job = make_job(out, parse_outputs(outputs), options, model, device)
    runner = (
        partial(runners.on_ray, address=ray)
        if ray
        else partial(runners.on_this_machine, workers=workers)
    )
    outcome = run_job(job, paths, runner, expect=expect, outlines=outlines, categories=categories)
    photos = outcome.photos
    print(
        f"{sum(p['count'] for p in photos)} coins in {len(photos)} photos ({outcome.reused} "
        "files were already done)."
    )
    if options.currency:
        value, unnamed = total([p["total"] for p in photos]), sum(p["unnamed"] for p in photos)
        print(f"Total value {value:.2f}, leaving out {unnamed} unnamed coins.")
    if outcome.outdated:
        print(
            f"{outcome.outdated} older results (other settings, or a changed photo) are left "
            "out of the tables."
        )
    print(f"See {out / 'coins.csv'} and {out / 'review.html'}.")
    if outcome.failures:
        print(f"{len(outcome.failures)} files were skipped; photos.csv says why.", file=sys.stderr)
    return int(bool(outcome.failures))
