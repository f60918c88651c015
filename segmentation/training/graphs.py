"""An ONNX model whose nodes and weights can be changed."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from segmentation.geometry.patches import Array

TO_PLANES, FROM_PLANES = [0, 3, 1, 2], [0, 2, 3, 1]


class Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.makers: dict[str, onnx.NodeProto] = {
            name: node for node in model.graph.node for name in node.output
        }
        self._stored = {tensor.name: tensor for tensor in model.graph.initializer}

    def weights(self, name: str) -> Array:
        return numpy_helper.to_array(self._stored[name])

    def store(self, name: str, value: Array) -> None:
        self._stored[name] = numpy_helper.from_array(value, name)

    def constant(self, value: Array) -> str:
        self.store(name := self._new_name("constant"), value)
        return name

    def add(self, kind: str, inputs: str | list[str], output: str = "", **attributes: Any) -> str:
        """Add a node; it takes the place of any other that makes `output`."""
        output = output or self._new_name(kind)
        names = [inputs] if isinstance(inputs, str) else inputs
        self.makers[output] = helper.make_node(kind, names, [output], output, **attributes)
        return output

    def reshape(self, name: str, *shape: int) -> str:
        return self.add("Reshape", [name, self.constant(np.array(shape, np.int64))])

    def last_convolution(self, name: str) -> onnx.NodeProto:
        node = self.makers[name]
        return node if node.op_type == "Conv" else self.last_convolution(node.input[0])

    def reader(self, name: str) -> onnx.NodeProto:
        return next(node for node in self.makers.values() if name in node.input)

    def first_convolution(self, name: str) -> onnx.NodeProto:
        node = self.reader(name)
        return node if node.op_type == "Conv" else self.first_convolution(node.output[0])

    def built(self, *outputs: str) -> onnx.ModelProto:
        """A model of only what leads to these outputs, or else to its own."""
        makers = {name: node for node in self.makers.values() for name in node.output}
        nodes: dict[str, onnx.NodeProto] = {}

        def visit(name: str) -> None:
            if name in makers and name not in nodes:
                for source in makers[name].input:
                    visit(source)
                nodes[name] = makers[name]

        ends = [
            helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [None] * 4) for n in outputs
        ]
        for end in (ends := ends or list(self.model.graph.output)):
            visit(end.name)
        used = {name for node in nodes.values() for name in node.input}
        stored = [tensor for name, tensor in self._stored.items() if name in used]
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.graph.CopyFrom(
            helper.make_graph([*nodes.values()], "coinseg", self.model.graph.input, ends, stored)
        )
        return model

    def _new_name(self, kind: str) -> str:
        names = (f"{kind}_{number}" for number in itertools.count())
        return next(name for name in names if name not in self.makers and name not in self._stored)
