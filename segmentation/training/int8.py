"""The one way in which networks are quantised."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from onnxruntime import quantization

from segmentation.geometry.patches import Array

OPERATIONS = ["Conv", "Add", "Relu", "Resize", "Reshape", "Transpose", "GlobalAveragePool"]


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[dict[str, Array]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def to_int8(path: Path, feeds: Iterable[dict[str, Array]], **extra_options: Any) -> None:
    """In place, calibrated on these inputs."""
    quantization.quantize_static(
        path,
        path,
        _Reader(feeds),
        op_types_to_quantize=OPERATIONS,
        extra_options=extra_options,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # 7-bit weights cannot saturate on processors without VNNI
    )
