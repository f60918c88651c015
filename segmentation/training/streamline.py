"""A float export cut down to its convolutions, and given the quick ends of model format 2.

TensorFlow's graph spends a quarter of an int8 pass on rescaling, padding, working out sizes and
interleaving the logits.
"""

import numpy as np
import onnx
from onnx import TensorProto

from segmentation.geometry.classes import CLASS_NAMES
from segmentation.model_info import PIXEL_MEAN, PIXEL_SPREAD, VOTE_STRIDE
from segmentation.training.graphs import FROM_PLANES, TO_PLANES, Graph

GROUP = 4  # pixels; onnxruntime's fast int8 kernels need channels in fours
CLASSES = len(CLASS_NAMES)


def core_of(model: onnx.ModelProto) -> onnx.ModelProto:
    """From the bytes of `image` to `logit_cells` and `vote_cells`, which have channels first."""
    graph = Graph(model)
    _take_groups(graph, next(node for node in model.graph.node if node.op_type == "Conv"))
    for node in model.graph.node:
        if node.op_type == "Resize":
            node.input[1:] = ["", graph.constant(np.array([1, 1, 2, 2], np.float32))]
    logits, votes = graph.last_convolution("logits"), graph.last_convolution("votes")
    order = np.arange(VOTE_STRIDE**2 * CLASSES).reshape(VOTE_STRIDE, VOTE_STRIDE, CLASSES)
    for name in logits.input[1:]:
        graph.store(name, graph.weights(name)[order.swapaxes(1, 2).ravel()])
    logits.output[0], votes.output[0] = "logit_cells", "vote_cells"
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    return graph.built("logit_cells", "vote_cells")


def with_ends(core: onnx.ModelProto) -> onnx.ModelProto:
    """A quantised core as a whole model. All reordering is done on bytes."""
    graph = Graph(core)
    logits, votes = graph.makers["logit_cells"], graph.makers["vote_cells"]
    cells = graph.add("Transpose", logits.input[0], perm=FROM_PLANES)
    strips = graph.reshape(cells, 0, 0, 0, -1, VOTE_STRIDE)
    rows = graph.add("Transpose", strips, perm=[0, 1, 3, 2, 4])
    by_cell = graph.reshape(rows, 0, 0, VOTE_STRIDE * CLASSES, -1)
    logits.input[0], logits.output[0] = by_cell, "logits"
    votes.input[0] = graph.add("Transpose", votes.input[0], perm=FROM_PLANES)
    votes.output[0] = "votes"
    return graph.built("logits", "votes")


def _take_groups(graph: Graph, stem: onnx.NodeProto) -> None:
    """Have the 3 x 3 stem of stride 2 read four pixels a step, and give two results."""
    kernel, bias = map(graph.weights, stem.input[1:])
    filters = len(kernel)
    wide = np.concatenate([np.pad(kernel, [(0, 0)] * 3 + [(at, 5 - at)]) for at in (0, 2)])
    grouped = wide.reshape(-1, 3, 3, 2, GROUP).transpose(0, 4, 1, 2, 3).reshape(-1, 3 * GROUP, 3, 2)
    pixels = graph.add("Cast", "image", to=TensorProto.FLOAT)
    for kind, number in (("Sub", PIXEL_MEAN), ("Div", PIXEL_SPREAD)):
        pixels = graph.add(kind, [pixels, graph.constant(np.array(number, np.float32))])
    groups = graph.add("Transpose", graph.reshape(pixels, 0, 0, -1, 3 * GROUP), perm=TO_PLANES)
    inputs = [groups, graph.constant(grouped), graph.constant(np.tile(bias, 2))]
    pairs = graph.add("Conv", inputs, strides=[2, 1], pads=[0, 0, 1, 1])
    pairs = graph.add("Transpose", graph.add("Relu", pairs), perm=FROM_PLANES)
    relu = graph.reader(stem.output[0])
    graph.add("Transpose", graph.reshape(pairs, 0, 0, -1, filters), relu.output[0], perm=TO_PLANES)
