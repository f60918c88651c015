"""The naming network: the U-Net's encoder, taught to tell an unrolled coin's face and metal."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

import keras
import numpy as np
import onnx
import tensorflow as tf
from keras import ops

from segmentation.datasets.named import EURO, Example, batches, drawn_examples, read_examples
from segmentation.errors import ModelError
from segmentation.files import replacing, require_empty
from segmentation.geometry.patches import Array
from segmentation.measuring.faces import (
    LOOK_OF_CLASS,
    RINGS,
    class_logs,
    standardise,
    unroll,
)
from segmentation.training import classifier
from segmentation.training.export import FLOAT_TOLERANCE, convert, on_the_cpu
from segmentation.training.layers import Tensor
from segmentation.training.unet import mobile_encoder

SMOOTHING = 0.03


class Recipe(classifier.Recipe):
    euro_prefixes: tuple[str, ...] = ()  # the files in train/ and faces/ that show euros
    hold_back: tuple[str, ...] = ()  # patterns of the paths that are scored, and not learned from


def train(data: Path, recipe: Recipe, out: Path) -> dict[str, float]:
    """Write names.onnx, and return its scores on what was held back."""
    require_empty(out)
    rng = np.random.default_rng(recipe.seed)
    keras.utils.set_random_seed(recipe.seed)
    taught, held = drawn_examples(rng), list[Example]()
    for example in read_examples(data, recipe.euro_prefixes):
        is_held = any(fnmatch(example.path, pattern) for pattern in recipe.hold_back)
        (held if is_held else taught).append(example)
    strips, stream = keras.Input((RINGS, None, 3)), batches(rng, taught, recipe.batch_size)
    model = classifier.with_head(strips, mobile_encoder(strips)[-1], len(LOOK_OF_CLASS))
    classifier.teach(model, _loss, stream, recipe, out / "names.weights.h5")
    _export(model, next(stream)[0], out / "names.onnx")
    return _scores(held, out / "names.onnx") if held else {}


def _loss(targets: Tensor, logits: Tensor) -> Tensor:
    """Cross-entropy for a coin that is any of some classes, or that could as well be each."""
    logs, any_of, each_of = ops.log_softmax(logits), targets[:, 0], targets[:, 1]
    within = ops.max(any_of, 1) * ops.logsumexp(logs - 30 * (1 - any_of), 1)
    spread = ops.sum(each_of * logs, 1) / ops.maximum(ops.sum(each_of, 1), 1)
    return -(within + spread + SMOOTHING * ops.mean(logs, 1))


def _export(model: keras.Model, strips: Array, path: Path) -> None:
    """In float32: int8 is only a quarter faster here, and moves a sixth of the probability."""
    signature = [tf.TensorSpec((None, RINGS, None, 3), tf.float32, name="strips")]
    with replacing(path) as scratch, on_the_cpu():
        onnx.save(convert(lambda batch: model(batch, training=False), signature), scratch)
        gap = np.abs(ops.softmax(model(strips)) - np.exp(class_logs(strips, scratch))).max()
        if not gap <= FLOAT_TOLERANCE:
            raise ModelError(f"The export differs from Keras by {gap:.2g}.")


def _scores(held: Sequence[Example], path: Path) -> dict[str, float]:
    strips = np.array([standardise(unroll(example.disc, 0)) for example in held])
    chances, truth = np.exp(class_logs(strips, path)), np.array([e.classes for e in held])
    is_euro, seems_euro = truth[:, EURO].any(axis=1), chances[:, EURO].sum(axis=1) > 0.5
    named = truth[:, EURO].sum(axis=1) == 1
    guess, true = chances[named][:, EURO].argmax(axis=1), truth[named].argmax(axis=1)
    marks = {
        "euro coins given their value": guess == true,
        "euro coins given their metal": LOOK_OF_CLASS[guess] == LOOK_OF_CLASS[true],
        "euro coins taken for euros": seems_euro[is_euro],
        "other coins taken for euros": seems_euro[~is_euro],
    }
    return {f"Of {len(m)} {name}": float(m.mean()) for name, m in marks.items() if len(m)}
