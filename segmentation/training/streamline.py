"""A float export cut down to its convolutions, and given the quick ends of model format 2.

TensorFlow's graph spends a quarter of an int8 pass on rescaling, padding, working out sizes and
interleaving the logits.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from segmentation.geometry.classes import CLASS_NAMES
from segmentation.geometry.patches import Array
from segmentation.model_info import PIXEL_MEAN, PIXEL_SPREAD, VOTE_STRIDE

GROUP = 4  # pixels; onnxruntime's fast int8 kernels need channels in fours
CLASSES = len(CLASS_NAMES)
TO_PLANES, FROM_PLANES = [0, 3, 1, 2], [0, 2, 3, 1]


def as_core_input(rgb: Array) -> Array:
    """An (H, W, 3) image as the core takes it."""
    groups = rgb.reshape(1, len(rgb), -1, 3 * GROUP).transpose(TO_PLANES)
    return (groups.astype(np.float32) - PIXEL_MEAN) / PIXEL_SPREAD


def core_of(model: onnx.ModelProto) -> onnx.ModelProto:
    """From `groups` of pixels to `logit_cells` and `vote_cells`, all with channels first."""
    graph = _Graph(model)
    _take_groups(graph, next(node for node in model.graph.node if node.op_type == "Conv"))
    for node in model.graph.node:
        if node.op_type == "Resize":
            node.input[1:] = ["", graph.constant(np.array([1, 1, 2, 2], np.float32))]
    logits, votes = graph.last_convolution("logits"), graph.last_convolution("votes")
    order = np.arange(VOTE_STRIDE**2 * CLASSES).reshape(VOTE_STRIDE, VOTE_STRIDE, CLASSES)
    for name in logits.input[1:]:
        graph.store(name, graph.weights(name)[order.swapaxes(1, 2).ravel()])
    logits.output[0], votes.output[0] = "logit_cells", "vote_cells"
    return graph.between("groups", TensorProto.FLOAT, ["logit_cells", "vote_cells"])


def with_ends(core: onnx.ModelProto) -> onnx.ModelProto:
    """A quantised core as a whole model. All reordering is done on bytes."""
    graph = _Graph(core)
    entry = next(node for node in core.graph.node if "groups" in node.input)
    groups = graph.reshape("image", 0, 0, -1, 3 * GROUP)
    graph.add("Transpose", groups, entry.output[0], perm=TO_PLANES)

    logits, votes = graph.makers["logit_cells"], graph.makers["vote_cells"]
    cells = graph.add("Transpose", logits.input[0], perm=FROM_PLANES)
    strips = graph.reshape(cells, 0, 0, 0, -1, VOTE_STRIDE)
    rows = graph.add("Transpose", strips, perm=[0, 1, 3, 2, 4])
    by_cell = graph.reshape(rows, 0, 0, VOTE_STRIDE * CLASSES, -1)
    logits.input[0], logits.output[0] = by_cell, "logits"
    votes.input[0] = graph.add("Transpose", votes.input[0], perm=FROM_PLANES)
    votes.output[0] = "votes"
    return graph.between("image", TensorProto.UINT8, ["logits", "votes"])


def _take_groups(graph: "_Graph", stem: onnx.NodeProto) -> None:
    """Have the 3 x 3 stem of stride 2 read four pixels a step, and give two results."""
    kernel, bias = map(graph.weights, stem.input[1:])
    filters = len(kernel)
    wide = np.concatenate([np.pad(kernel, [(0, 0)] * 3 + [(at, 5 - at)]) for at in (0, 2)])
    grouped = wide.reshape(-1, 3, 3, 2, GROUP).transpose(0, 4, 1, 2, 3).reshape(-1, 3 * GROUP, 3, 2)
    inputs = ["groups", graph.constant(grouped), graph.constant(np.tile(bias, 2))]
    pairs = graph.add("Conv", inputs, strides=[2, 1], pads=[0, 0, 1, 1])
    pairs = graph.add("Transpose", graph.add("Relu", pairs), perm=FROM_PLANES)
    relu = next(node for node in graph.model.graph.node if stem.output[0] in node.input)
    graph.add("Transpose", graph.reshape(pairs, 0, 0, -1, filters), relu.output[0], perm=TO_PLANES)


class _Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.makers = {name: node for node in model.graph.node for name in node.output}
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}

    def weights(self, name: str) -> Array:
        return numpy_helper.to_array(self._stored[name])

    def store(self, name: str, value: Array) -> None:
        self._stored[name] = numpy_helper.from_array(value, name)

    def constant(self, value: Array) -> str:
        self.store(name := f"constant_{len(self._stored)}", value)
        return name

    def add(self, kind: str, inputs: str | list[str], output: str = "", **attributes: Any) -> str:
        """Add a node; it takes the place of any other that makes `output`."""
        output = output or f"{kind}_{len(self.makers)}"
        names = [inputs] if isinstance(inputs, str) else inputs
        self.makers[output] = helper.make_node(kind, names, [output], output, **attributes)
        return output

    def reshape(self, name: str, *shape: int) -> str:
        return self.add("Reshape", [name, self.constant(np.array(shape, np.int64))])

    def last_convolution(self, name: str) -> onnx.NodeProto:
        node = self.makers[name]
        return node if node.op_type == "Conv" else self.last_convolution(node.input[0])

    def between(self, start: str, kind: int, ends: list[str]) -> onnx.ModelProto:
        """A model of only what leads to `ends`."""
        makers = {name: node for node in self.makers.values() for name in node.output}
        nodes: dict[str, onnx.NodeProto] = {}

        def visit(name: str) -> None:
            if name in makers and name not in nodes:
                for source in makers[name].input:
                    visit(source)
                nodes[name] = makers[name]

        for name in ends:
            visit(name)
        used = {name for node in nodes.values() for name in node.input}
        graph = helper.make_graph(
            list(nodes.values()),
            "coinseg",
            [helper.make_tensor_value_info(start, kind, [None] * 4)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in ends],
            [tensor for name, tensor in self._stored.items() if name in used],
        )
        part = onnx.ModelProto()
        part.CopyFrom(self.model)
        part.graph.CopyFrom(graph)
        return part
