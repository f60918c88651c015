from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from segmentation.cli.recipes import combine, report_scores
from segmentation.network_settings import NameSettings

app = App()


@app.default
def train_names(
    *,
    out: Path,
    config: Path | None = None,
    flags: Annotated[NameSettings, Parameter(name="*")] = NameSettings(),
) -> None:
    """Train the network that reads coins' faces and metals, leaving OUT/names.onnx.

    Args:
        out: The run's folder. The same command goes on with a run that was stopped.
        config: A TOML file of these settings; flags override it.
    """
    settings = combine(config, flags)
    from segmentation.training import names, process

    process.prepare_to_train()
    report_scores(names.train_names(settings, out), out / "names.onnx")
