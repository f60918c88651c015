from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from segmentation.cli.recipes import combine, report_scores
from segmentation.network_settings import CheckSettings

app = App()


@app.default
def train_checks(
    *,
    out: Path,
    config: Path | None = None,
    flags: Annotated[CheckSettings, Parameter(name="*")] = CheckSettings(),
) -> None:
    """Train the network that checks what the U-Net proposes, leaving OUT/checks.onnx.

    Args:
        out: The run's folder. The same command goes on with a run that was stopped.
        config: A TOML file of these settings; flags override it.
    """
    settings = combine(config, flags)
    from segmentation.training import checks, process

    process.prepare_to_train()
    report_scores(checks.train_checks(settings, out), out / "checks.onnx")
