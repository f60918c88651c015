from pathlib import Path

from cyclopts import App

from segmentation.cli.recipes import combine

app = App()


@app.default
def train_names(*, data: Path, config: Path, out: Path) -> None:
    """Train the network that reads coins' faces and metals, leaving OUT/names.onnx.

    Args:
        data: A folder with named/CURRENCY/CENTS/, and optionally train/ and faces/.
        config: The recipe, such as data/names.toml.
        out: A new folder for the run.
    """
    from segmentation.training import names, process

    process.prepare_to_train()
    for name, share in names.train(data, combine(config, names.Recipe()), out).items():
        print(f"{name}: {share:.3f}")
    print(f"Done. To ship it, copy {out / 'names.onnx'} into segmentation/pretrained.")
