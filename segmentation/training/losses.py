"""Losses over pixels. `PixelLoss` holds the class weights and the ignore label for all of them."""

import inspect
import math
from functools import cached_property
from typing import Any

import keras
from keras import ops

from segmentation.errors import TrainingError
from segmentation.geometry.classes import BORDER, CLASS_NAMES, CONTACT, IGNORE
from segmentation.training.layers import Tensor, register
from segmentation.training.plugins import load_plugin


def one_hot(labels: Tensor) -> Tensor:
    return ops.one_hot(ops.minimum(labels, BORDER), len(CLASS_NAMES))


class PixelLoss(keras.losses.Loss):
    """(α · Σ coin + β · Σ background + Σ border) / the number of pixels not ignored.

    `y_true` is (N, H, W) labels and `y_pred` (N, H, W, 3) logits. `contact_weight` multiplies
    the border pixels that lie between coins.
    """

    logit_gain = 1.0  # what turns the outputs that this loss trains into log-probabilities

    def __init__(
        self, alpha: float = 0.3, beta: float = 0.3, contact_weight: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.alpha, self.beta, self.contact_weight = alpha, beta, contact_weight

    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = ops.cast(y_true, "int32")
        table = ops.convert_to_tensor([self.beta, self.alpha, 1.0, self.contact_weight, 0.0])
        weights = ops.take(table, ops.minimum(labels, CONTACT + 1))
        counted = ops.sum(ops.cast(labels != IGNORE, "float32"))
        return ops.sum(weights * self.per_pixel(labels, y_pred)) / ops.maximum(counted, 1.0)

    def get_config(self) -> dict[str, Any]:
        names = ["alpha", "beta", "contact_weight", *inspect.signature(type(self)).parameters]
        own = {name: getattr(self, name) for name in names if name != "kwargs"}
        return {**super().get_config(), **own}


@register
class WeightedCrossEntropy(PixelLoss):
    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        # Plane by plane: reducing over a last axis of three is several times slower on a CPU.
        background, coin, border = ops.unstack(logits, len(CLASS_NAMES), axis=-1)
        top = ops.stop_gradient(ops.maximum(background, ops.maximum(coin, border)))
        total = ops.exp(background - top) + ops.exp(coin - top) + ops.exp(border - top)
        true = ops.where(labels >= BORDER, border, ops.where(labels > 0, coin, background))
        return ops.log(total) + top - true


@register
class DiceCrossEntropy(WeightedCrossEntropy):
    def __init__(self, dice_weight: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dice_weight = dice_weight

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        labels = ops.cast(y_true, "int32")
        counted = ops.cast(labels != IGNORE, "float32")[..., None]
        dice = keras.losses.dice(
            one_hot(labels) * counted, ops.softmax(y_pred) * counted, (0, 1, 2)
        )
        weighted = ops.average(dice, weights=ops.convert_to_tensor([self.beta, self.alpha, 1.0]))
        return super().call(y_true, y_pred) + self.dice_weight * weighted


@register
class Focal(PixelLoss):
    def __init__(self, gamma: float = 2.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gamma = gamma
        self.logit_gain = 1 + 0.6 * gamma  # the loss stops pushing long before certainty

    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        return keras.losses.categorical_focal_crossentropy(
            one_hot(labels), logits, alpha=1.0, gamma=self.gamma, from_logits=True
        )


@register
class Hinge(PixelLoss):
    logit_gain = 2.5  # margins of ±1 stand for near certainty

    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        return keras.losses.hinge(2 * one_hot(labels) - 1, logits)


@register
class SquaredHinge(Hinge):
    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        return keras.losses.squared_hinge(2 * one_hot(labels) - 1, logits)


@register
class MeanSquaredError(PixelLoss):
    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        return keras.losses.mean_squared_error(one_hot(labels), ops.softmax(logits))


@register
class Huber(PixelLoss):
    def __init__(self, delta: float = 0.5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        return keras.losses.huber(one_hot(labels), ops.softmax(logits), self.delta)


@register
class UserLoss(PixelLoss):
    """A user's `module:name`. Only the name is saved, so checkpoints load without the module."""

    def __init__(
        self,
        source: str,
        activation: str = "softmax",
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.source, self.activation, self.arguments = source, activation, arguments or {}

    @cached_property
    def _function(self) -> Any:
        loss = load_plugin(self.source, self.arguments)
        return loss.call if isinstance(loss, keras.losses.Loss) else loss

    def per_pixel(self, labels: Tensor, logits: Tensor) -> Tensor:
        truth, output = one_hot(labels), keras.activations.get(self.activation)(logits)
        # Ignored pixels count as right, for losses that pool over the whole batch.
        values = self._function(truth, ops.where((labels == IGNORE)[..., None], truth, output))
        if len(values.shape) == len(logits.shape):
            return ops.mean(values, axis=-1)
        return values if len(values.shape) == len(labels.shape) else ops.mean(values)

    def is_per_pixel(self) -> bool:
        return bool(self.per_pixel(ops.zeros((1, 2, 2), "int32"), ops.ones((1, 2, 2, 3))).shape)


@register
class VoteLoss(keras.losses.Loss):
    """The absolute error of the votes; `y_true` has each cell's weight as a fourth channel."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        error = ops.abs(y_true[..., :3] - y_pred) * ops.convert_to_tensor([1.0, 1.0, 0.3])
        return 3 * ops.mean(error * y_true[..., 3:])


LOSSES: dict[str, type[PixelLoss]] = {
    "weighted_ce": WeightedCrossEntropy,
    "ce": WeightedCrossEntropy,
    "focal": Focal,
    "dice_ce": DiceCrossEntropy,
    "hinge": Hinge,
    "squared_hinge": SquaredHinge,
    "mse": MeanSquaredError,
    "huber": Huber,
}


def make_loss(name: str, alpha: float, beta: float, **parameters: Any) -> PixelLoss:
    if name == "ce":
        alpha = beta = 1.0
    if ":" in name:
        own = {
            key: parameters.pop(key)
            for key in ("activation", "contact_weight")
            if key in parameters
        }
        loss = UserLoss(name, arguments=parameters, alpha=alpha, beta=beta, **own)
        if not loss.is_per_pixel():
            loss.alpha = loss.beta = 1.0  # one number for all pixels cannot be weighted by class
        return loss
    if name not in LOSSES:
        raise TrainingError(f"Unknown loss {name!r}. Use {', '.join(LOSSES)} or module:name.")
    try:
        return LOSSES[name](alpha=alpha, beta=beta, **parameters)
    except TypeError as error:
        raise TrainingError(f"The loss {name} does not take {parameters}: {error}") from error


def weights_from_frequencies(labels: Tensor) -> tuple[float, float]:
    """α and β as the square root of inverse frequency; the plain inverse ruins precision."""
    background, coin = (max(1, int((labels == value).sum())) for value in range(BORDER))
    border = max(1, int(((labels >= BORDER) & (labels != IGNORE)).sum()))
    return round(math.sqrt(border / coin), 3), round(math.sqrt(border / background), 3)
