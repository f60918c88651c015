from pathlib import Path

from cyclopts import App

from segmentation.cli.recipes import Flags, combine
from segmentation.train_settings import TrainSettings

app = App()


@app.default
def train(
    *, out: Path, config: Path | None = None, resume: bool = False, flags: Flags = TrainSettings()
) -> int:
    """Train or fine-tune a model, leaving OUT/model.onnx.

    Args:
        out: A new folder for the run.
        config: A TOML file of these settings; flags override it.
        resume: Go on with the run in --out, with its own settings.
    """
    settings = combine(config, flags)
    from segmentation.training import fit, process

    process.prepare_to_train()
    try:
        if resume:
            fit.resume(out, settings)
        else:
            fit.train(settings, out)
    except KeyboardInterrupt:
        print(f"\nStopped. Go on with: coinseg train --out {out} --resume")
        return 130
    return 0
