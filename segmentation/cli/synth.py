from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators
from pydantic import NonNegativeInt, PositiveInt

app = App()


@app.default
def synth(
    *,
    out: Path,
    count: PositiveInt = 30,
    size: Annotated[int, Parameter(validator=validators.Number(gte=128, lte=6000))] = 640,
    seed: NonNegativeInt = 0,
    materials: Path | None = None,
) -> None:
    """Write synthetic scenes with their labels, in a layout that `train` reads.

    Args:
        out: A new folder for images/ and masks/.
        count: How many scenes.
        size: The side of each scene in pixels.
        seed: The same seed gives the same scenes.
        materials: A folder of faces/, backgrounds/ and no-coins/; without it all is drawn.
    """
    from segmentation.datasets.synthetic.folders import write_scenes

    write_scenes(out, count, size, seed, materials)
    print(f"Wrote {count} scenes to {out}.")
