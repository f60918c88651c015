from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from segmentation.cli.folder_job import JobFlags, close, request_for
from segmentation.options import OUTPUTS_HELP, Options

app = App()


@app.default
def segment(
    paths: list[Path],
    /,
    *,
    out: Path,
    outputs: Annotated[str, Parameter(help=OUTPUTS_HELP)] = "mask,overlay,crops,json",
    options: Annotated[Options, Parameter(name="*")] = Options(),
    flags: Annotated[JobFlags, Parameter(name="*")] = JobFlags(),  # noqa: B008 (frozen)
) -> int:
    """Turn photos and folders into masks, overlays, cut-outs and one coins.csv.

    Run it again to finish an interrupted job. The exit status is 1 if any file was skipped, or if
    --names or --outlines do not fit the photos.

    Args:
        paths: Files and folders.
        out: The folder for the results.
    """
    from segmentation.batch.job import segment_photos

    with request_for(out, outputs, options, flags) as request:
        outcome = segment_photos(paths, request)
    return close(outcome, options, f"See {out / 'coins.csv'} and {out / 'review.html'}.")
