"""The naming network: the U-Net's encoder, taught to tell an unrolled coin's face and metal."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import keras
import numpy as np
import onnx
from keras import ops

from segmentation.datasets.named import EURO, Example, read_examples, stream
from segmentation.errors import ModelError
from segmentation.files import replacing
from segmentation.geometry.patches import Array
from segmentation.measuring.faces import (
    LOOK_OF_CLASS,
    RINGS,
    class_logs,
    standardise,
    unroll,
)
from segmentation.network_settings import NameSettings
from segmentation.training.classifier import classifier
from segmentation.training.export import FLOAT_TOLERANCE, convert, on_the_cpu
from segmentation.training.imagenet import load_imagenet
from segmentation.training.layers import Tensor, register
from segmentation.training.teaching import open_run, teach
from segmentation.training.unet import mobile_encoder

SMOOTHING = 0.03


def train_names(settings: NameSettings, out: Path) -> dict[str, float]:
    """Write names.onnx, and return its scores on what was held back."""
    run = open_run(settings, out)
    taught, held = read_examples(settings)
    source = partial(stream, taught, settings.batch_size)
    model = teach(partial(_build, settings), NameLoss(), source, settings, run)
    _export(model, next(source(np.random.default_rng(settings.seed)))[0], out / "names.onnx")
    return _scores(held, out / "names.onnx") if held else {}


def _build(settings: NameSettings) -> keras.Model:
    strips = keras.Input((RINGS, None, 3))
    features = mobile_encoder(strips)[-1]
    model = classifier(strips, features, len(LOOK_OF_CLASS))
    if settings.imagenet:
        load_imagenet(model)
    return model


@register
class NameLoss(keras.losses.Loss):
    """Cross-entropy for a coin that is any of some classes, or that could as well be each."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        logs, any_of, each_of = ops.log_softmax(y_pred), y_true[:, 0], y_true[:, 1]
        within = ops.max(any_of, 1) * ops.logsumexp(logs - 30 * (1 - any_of), 1)
        spread = ops.sum(each_of * logs, 1) / ops.maximum(ops.sum(each_of, 1), 1)
        return -(within + spread + SMOOTHING * ops.mean(logs, 1))


def _export(model: keras.Model, strips: Array, path: Path) -> None:
    """In float32: int8 is only a quarter faster here, and moves a sixth of the probability."""
    with replacing(path) as scratch, on_the_cpu():
        onnx.save(convert(model, strips=((RINGS, None, 3), "float32")), scratch)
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
