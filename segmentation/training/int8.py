"""The one way in which networks are quantised."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from segmentation.geometry.patches import Array
from segmentation.training.graphs import TO_PLANES, Graph
from segmentation.training.rounding import round_weights

OPERATIONS = ["Conv", "Add", "Relu", "Resize", "Reshape", "Transpose", "GlobalAveragePool"]


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[dict[str, Array]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def to_int8(
    path: Path, feeds: Sequence[dict[str, Array]], mean: int, spread: int, **extra_options: Any
) -> None:
    """In place, calibrated on these inputs. The first input is pixels, brought to this scale."""
    graph = Graph(round_weights(onnx.load(path), feeds))
    pixels = graph.model.graph.input[0].name
    stem = graph.first_convolution(pixels)
    planes, channels = stem.input[0], graph.weights(stem.input[1]).shape[1]
    # With this scale, the pixels' own bytes are their quantised form.
    own = {"scale": np.array(1 / spread, np.float32), "zero_point": np.array(mean, np.uint8)}
    extra_options.setdefault("TensorQuantOverrides", {})[planes] = [own]
    quantization.quantize_static(
        graph.model,
        path,
        _Reader(feeds),
        op_types_to_quantize=OPERATIONS,
        extra_options=extra_options,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        reduce_range=True,  # 7-bit weights cannot saturate on processors without VNNI
    )
    graph = Graph(onnx.load(path))
    groups = graph.reshape(pixels, 0, 0, -1, channels)
    graph.add("Transpose", groups, graph.reader(planes).output[0], perm=TO_PLANES)
    onnx.save(graph.built(), path)
