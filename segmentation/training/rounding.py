"""Kernels rounded so that their outputs change least, which is not each weight to its nearest."""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from segmentation.geometry.patches import Array
from segmentation.sessions import open_session
from segmentation.training.graphs import Graph

WEIGHT_STEPS = 64  # to each side of 0, as onnxruntime's reduced range has
SAMPLES = 8000  # of each convolution's inputs
DAMPING = 0.02  # of their mean variance, so that a rare input is not thought harmless


def round_weights(source: onnx.ModelProto, feeds: Sequence[dict[str, Array]]) -> onnx.ModelProto:
    """The model with its kernels on the quantiser's steps, but still as floats."""
    graph = Graph(source)
    nodes = [node for node in source.graph.node if node.op_type == "Conv"]
    names = list({node.input[0]: None for node in nodes})
    session = open_session(graph.built(*names).SerializeToString(), 1)
    rng, samples = np.random.default_rng(0), [list[Array]() for _ in nodes]
    for feed in feeds:
        tensors = dict(zip(names, session.run(names, feed), strict=True))
        for node, taken in zip(nodes, samples, strict=True):
            size = graph.weights(node.input[1]).shape[2:]
            windows = sliding_window_view(tensors[node.input[0]], size, (2, 3))
            images, rows, columns = (
                rng.integers(windows.shape[axis], size=SAMPLES // len(feeds)) for axis in (0, 2, 3)
            )
            taken.append(windows[images, :, rows, columns])
    for node, taken in zip(nodes, samples, strict=True):
        kernel, bias = map(graph.weights, node.input[1:])
        rounded = _rounded(kernel, bias, np.concatenate(taken))
        for name, weights in zip(node.input[1:], rounded, strict=True):
            graph.store(name, weights.astype(np.float32))
    return graph.built()


def _rounded(kernel: Array, bias: Array, windows: Array) -> tuple[Array, Array]:
    """Weight by weight, with those that are left making up for each error, as GPTQ does."""
    groups = windows.shape[1] // kernel.shape[1]
    exact = kernel.reshape(groups, len(kernel) // groups, -1).astype(np.float64)
    inputs = windows.reshape(len(windows), groups, -1).transpose(1, 2, 0).astype(np.float64)
    mean = inputs.mean(axis=2, keepdims=True)
    spread = (inputs - mean) @ (inputs - mean).swapaxes(1, 2)
    damping = DAMPING * np.einsum("gii", spread) / spread.shape[1] + 1e-6
    inverse = np.linalg.inv(spread + np.multiply.outer(damping, np.eye(spread.shape[1])))
    shares = np.linalg.cholesky(inverse, upper=True)
    largest = np.abs(exact).max(axis=2) + 1e-20
    step, weights = largest / WEIGHT_STEPS, exact.copy()
    for n in range(exact.shape[2]):
        whole = (np.rint(weights[..., n] / step) * step).clip(-largest, largest)
        # The quantiser takes its step from the largest weight, which must therefore stay.
        whole = np.where(np.abs(exact[..., n]) >= largest, exact[..., n], whole)
        errors = (weights[..., n] - whole) / shares[:, n, n, None]
        weights[..., n:] -= errors[..., None] * shares[:, None, n, n:]
    return weights.reshape(kernel.shape), bias + ((exact - weights) @ mean).ravel()
