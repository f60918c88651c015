from pathlib import Path

from cyclopts import App
from pydantic import PositiveInt

from segmentation.cli.recipes import Flags, combine
from segmentation.train_settings import TrainSettings

app = App()


@app.default
def compare(
    variants: list[str],
    /,
    *,
    out: Path,
    seeds: PositiveInt = 3,
    test: Path | None = None,
    config: Path | None = None,
    flags: Flags = TrainSettings(),
) -> None:
    """Train several losses or weights over several seeds, and tabulate them.

    Run it again to finish, or to add variants.

    Args:
        variants: Each a loss and what else differs, such as ce or focal,alpha=0.1,gamma=3,seeds=1.
        out: The folder for the runs, the table and the plot.
        seeds: How many seeds each variant trains on.
        test: Labelled photos to score on; by default each run's held-out ones.
        config: A TOML file of the settings that all share; flags override it.
    """
    settings = combine(config, flags)
    from segmentation.training import compare as comparing
    from segmentation.training import process

    process.prepare_to_train()
    print(comparing.compare(settings, variants, seeds, out, test))
