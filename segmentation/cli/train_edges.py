from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from segmentation.cli.recipes import combine, report_scores
from segmentation.network_settings import EdgeSettings

app = App()


@app.default
def train_edges(
    *,
    out: Path,
    config: Path | None = None,
    flags: Annotated[EdgeSettings, Parameter(name="*")] = EdgeSettings(),
) -> None:
    """Train the network that finds a coin's true edge, leaving OUT/edges.onnx.

    Args:
        out: The run's folder. The same command goes on with a run that was stopped.
        config: A TOML file of these settings; flags override it.
    """
    settings = combine(config, flags)
    from segmentation.training import edges, process

    process.prepare_to_train()
    report_scores(edges.train_edges(settings, out), out / "edges.onnx")
