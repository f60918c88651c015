from pathlib import Path

from cyclopts import App

from segmentation.cli.recipes import combine

app = App()


@app.default
def train_checks(
    *,
    config: Path,
    out: Path,
    data: Path | None = None,
    materials: Path | None = None,
    model: Path | None = None,
) -> None:
    """Train the network that checks what the U-Net proposes, leaving OUT/checks.onnx.

    Args:
        config: The recipe, such as data/checks.toml.
        out: A new folder for the run.
        data: Labelled photos. Without them, all scenes are drawn.
        materials: A folder of faces/, backgrounds/ and no-coins/ for the drawn scenes.
        model: The U-Net whose proposals it learns from; by default the shipped one.
    """
    from segmentation.training import checks, process

    process.prepare_to_train()
    recipe = combine(config, checks.Recipe())
    for name, share in checks.train(data, materials, model, recipe, out).items():
        print(f"{name}: {share:.3f}")
    print(f"Done. To ship it, copy {out / 'checks.onnx'} into segmentation/pretrained.")
