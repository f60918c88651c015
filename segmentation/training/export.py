"""Keras to ONNX. An export that disagrees with its source is an error.

TensorFlow is imported late, so that a machine with only JAX can train.
"""
# ruff: noqa: PLC0415

from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import onnxruntime

from segmentation.errors import ModelError
from segmentation.geometry.patches import Array
from segmentation.model_info import METADATA_KEY, ModelInfo

OUTPUTS = ["logits", "votes"]
CHECK_SIZES = ((96, 128), (157, 75))
FLOAT_TOLERANCE = 1e-3


def convert(model: keras.Model, **inputs: tuple[tuple[int | None, ...], str]) -> onnx.ModelProto:
    """Each input is a shape, without the batch, and a type."""
    import tensorflow as tf
    import tf2onnx

    def run(*tensors: Any) -> Any:
        floats = {n: tf.cast(t, tf.float32) for n, t in zip(inputs, tensors, strict=True)}
        return model(floats if len(floats) > 1 else floats.popitem()[1], training=False)

    signature = [tf.TensorSpec((None, *shape), kind, n) for n, (shape, kind) in inputs.items()]
    traced = tf.function(run, input_signature=signature)
    graph: onnx.ModelProto = tf2onnx.convert.from_function(traced, signature, opset=17)[0]
    return graph


def on_the_cpu() -> Any:
    """For checks. Newer GPUs round to TF32, which strays further than an export may."""
    return keras.device("cpu:0")


def export_onnx(model: keras.Model, info: ModelInfo, path: Path) -> None:
    save_model(convert(model, image=((None, None, 3), "float32")), info, path)
    with on_the_cpu():
        check_export(model, path)


def check_export(model: keras.Model, path: Path) -> None:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    for height, width in CHECK_SIZES:
        blocks = rng.uniform(0, 255, (1, height, width, 3)).astype(np.float32)
        image = blocks.repeat(8, axis=1).repeat(8, axis=2)[:, :height, :width]
        ours, (logits, votes) = model(image), session.run(OUTPUTS, {"image": image})
        if logits.shape != tuple(ours["logits"].shape):
            raise ModelError(f"The export gives {logits.shape} at {width} x {height}.")
        gap = max(
            np.abs(_softmax(logits) - _softmax(ours["logits"])).max(),
            np.abs(votes - np.asarray(ours["votes"])).max(),
        )
        if not gap <= FLOAT_TOLERANCE:
            raise ModelError(f"The export differs from Keras by {gap:.2g} at {width} x {height}.")


def _softmax(logits: Array) -> Array:
    return np.asarray(keras.ops.softmax(logits))


def save_model(graph: onnx.ModelProto, info: ModelInfo, path: Path) -> None:
    onnx.helper.set_model_props(graph, {METADATA_KEY: info.model_dump_json()})
    onnx.save(graph, path)
