"""Metrics during training, accumulated over the epoch."""

import math
from typing import Any

import keras
from keras import ops

from segmentation.evaluation.pixels import TABLE_SHAPE, pixel_scores
from segmentation.geometry.classes import BACKGROUND, BORDER, CLASS_NAMES, COIN, IGNORE
from segmentation.training.layers import Tensor, register
from segmentation.training.losses import one_hot
from segmentation.training.plugins import load_plugin


@register
class PixelScores(keras.metrics.Metric):
    """Border recall and precision, contact recall and IoUs, all from one table of counts."""

    def __init__(self, name: str = "pixel_scores", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.table = self.add_variable(TABLE_SHAPE, "zeros", name="table")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        background, coin, border = ops.unstack(y_pred, len(CLASS_NAMES), axis=-1)
        inside = ops.where(coin > background, COIN, BACKGROUND)
        called = ops.where(border > ops.maximum(background, coin), BORDER, inside)
        size = math.prod(TABLE_SHAPE)
        cells = ops.minimum(ops.cast(y_true, "int32") * len(CLASS_NAMES) + called, size)
        cells = ops.reshape(cells, (-1,))
        counts = ops.segment_sum(ops.ones_like(cells), cells, num_segments=size + 1)[:size]
        self.table.assign_add(ops.reshape(ops.cast(counts, self.dtype), TABLE_SHAPE))

    def result(self) -> dict[str, Tensor]:
        return pixel_scores(ops.convert_to_tensor(self.table))


@register
class UserMetric(keras.metrics.Metric):
    """A user's `module:name`, given one-hot truth and probabilities of the pixels not ignored."""

    def __init__(self, source: str, **kwargs: Any) -> None:
        super().__init__(**{"name": source.rpartition(":")[2], **kwargs})
        self.source = source
        found = load_plugin(source, {})
        is_metric = isinstance(found, keras.metrics.Metric)
        self.inner = found if is_metric else keras.metrics.MeanMetricWrapper(found)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        labels = ops.cast(y_true, "int32")
        counted = ops.cast(labels != IGNORE, "float32")
        truth = one_hot(labels) * counted[..., None]
        self.inner.update_state(truth, ops.softmax(y_pred) * counted[..., None], counted)

    def result(self) -> Tensor:
        return self.inner.result()

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "source": self.source}
