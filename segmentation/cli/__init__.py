"""The `coinseg` command. Each module is one command, and imports what is slow only once it runs."""

import os
import sys
from importlib.metadata import version

from cyclopts import App, CycloptsError, Parameter
from pydantic import ValidationError

from segmentation.errors import CoinsegError
from segmentation.options import explain

COMMANDS = {
    "serve": "Serve the HTTP API and the web page.",
    "segment": "Turn photos and folders into masks, overlays, cut-outs and one coins.csv.",
    "review": "Check and correct a results folder on the web page.",
    "pair": "Put both sides of each coin side by side, from two scans of one tray.",
    "train": "Train or fine-tune a model.",
    "train-checks": "Train the network that checks what the U-Net proposes.",
    "train-edges": "Train the network that finds the true edge.",
    "train-names": "Train the network that reads a coin's face and metal.",
    "evaluate": "Score a model on labelled photos.",
    "compare": "Train several losses or weights over several seeds, and tabulate them.",
    "export": "Turn a checkpoint into an ONNX model.",
    "synth": "Write synthetic scenes with their labels.",
}
TRAINING_MODULES = {
    "albumentations", "cachetools", "huggingface_hub", "keras", "matplotlib", "onnx",
    "safetensors", "tensorflow", "tf2onnx", "tomli_w",
}  # fmt: skip


def _in_plain_words(error: CycloptsError) -> object:
    from rich.text import Text

    cause = error.__cause__
    return Text(
        f"coinseg: {explain(cause.errors()) if isinstance(cause, ValidationError) else error}"
    )


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices here are tiny
    app = App(
        name="coinseg",
        help="Find and outline the coins in photos and scans.",
        help_format="plaintext",
        error_formatter=_in_plain_words,
        version=lambda: version("coinseg"),
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(
            f"{__name__}.{name.replace('-', '_')}:app", name=name, help=summary, sort_key=order
        )
    try:
        app()
    except (CoinsegError, OSError) as error:
        sys.exit(f"coinseg: {error}")
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_MODULES:
            raise
        sys.exit(
            f"coinseg: this command needs {error.name}. In the coinseg folder, run: pip "
            'install ".[train]"'
        )
