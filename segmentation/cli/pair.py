from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from segmentation.cli.folder_job import JobFlags, close, request_for
from segmentation.options import OUTPUTS_HELP, Layout, Options, PageNumber

app = App()


@app.default
def pair(
    obverse: Path,
    reverse: Path | None = None,
    /,
    *,
    out: Path,
    layout: Layout = "auto",
    options: Annotated[Options, Parameter(name="*")] = Options(),
    reverse_page: PageNumber | None = None,
    outputs: Annotated[str, Parameter(help=f"Of each side. {OUTPUTS_HELP}")] = "coco",
    flags: Annotated[JobFlags, Parameter(name="*")] = JobFlags(),  # noqa: B008 (frozen)
) -> int:
    """Put both sides of each coin side by side, from two scans or from folders of them.

    Files are matched by name, or by endings such as -obv and -rev. The exit status is 1 if a file
    or a coin has no partner. Scale, --page and --exclude are the obverse's.

    Args:
        obverse: The scan or the folder of one side, or one folder with both.
        reverse: The scan or the folder of the other.
        out: The folder for the results.
        layout: Coins turned in-place, or the tray mirrored left to right or flipped top to bottom.
        reverse_page: The reverse's page, if its file has several.
    """
    from segmentation.batch.pair_job import pair_photos

    paths = [obverse, reverse] if reverse else [obverse]
    with request_for(out, outputs, options, flags) as request:
        outcome = pair_photos(paths, request, layout, reverse_page)
    found = ", ".join([f"{outcome.totals['pairs']} pairs", *sorted(outcome.totals["layouts"])])
    return close(outcome, options, f"{found}. See {out / 'pairs.csv'}.")
