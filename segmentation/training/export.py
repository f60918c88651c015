"""Keras to ONNX. An export that disagrees with its source is never written."""

from pathlib import Path

import keras
import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx

from segmentation.errors import ModelError
from segmentation.files import replacing
from segmentation.geometry.patches import Array
from segmentation.model_info import METADATA_KEY, ModelInfo

OUTPUTS = ["logits", "votes"]
CHECK_SIZES = ((96, 128), (157, 75))
FLOAT_TOLERANCE = 1e-3


def export_onnx(model: keras.Model, info: ModelInfo, path: Path) -> None:
    signature = [tf.TensorSpec((None, None, None, 3), tf.float32, name="image")]
    function = tf.function(lambda image: model(image, training=False), input_signature=signature)
    graph, _ = tf2onnx.convert.from_function(function, signature, opset=17)
    with replacing(path) as scratch:
        save_model(graph, info, scratch)
        check_export(model, scratch)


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
