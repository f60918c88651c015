"""Find and outline the coins in a photo: `Segmenter().segment("tray.jpg")`."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# Both libraries call home unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")

if TYPE_CHECKING:
    from segmentation.errors import CoinsegError
    from segmentation.options import Options
    from segmentation.outputs import render
    from segmentation.result import Coin, Result
    from segmentation.segmenter import Segmenter

__all__ = ["Coin", "CoinsegError", "Options", "Result", "Segmenter", "render"]

# Imported on first use, so that `coinseg --help` does not wait for OpenCV and onnxruntime.
_HOMES = {
    "Coin": "result",
    "CoinsegError": "errors",
    "Options": "options",
    "Result": "result",
    "Segmenter": "segmenter",
    "render": "outputs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
