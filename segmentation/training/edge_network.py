"""The edge network and its loss. `edges/strips.py` says what it takes and gives."""

import keras
from keras import layers, ops

from segmentation.edges.strips import ACROSS, ARC, GREY, OWN, ROUND, SPREAD
from segmentation.training.layers import Conv, Tensor, register
from segmentation.training.unet import QUIET


def build_edge_network() -> keras.Model:
    """A few 2D layers read the pixels; a 1D U-Net along the rim then weighs what they saw."""
    strips = keras.Input((2 * ARC, ACROSS, 3), name="strips")
    light = keras.Input((1, 1, 4), name="light")
    # Four pixels in and two places out at each step, since three channels alone are slow.
    groups = _as(strips, 2 * ARC, ACROSS // 4, 12)
    pairs = Conv(32, (2, 3), (2, 1))(layers.Rescaling(1 / SPREAD, -GREY / SPREAD)(groups))
    near = Conv(16, 3)(_as(pairs, ARC, ACROSS // 2, 16))
    levels = [Conv(64)(_as(Conv(32, 3, (1, 2))(near), ARC, 1, 8 * ACROSS))]
    for width in (80, 96):
        levels.append(Conv(width, (3, 1), (2, 1))(levels[-1]))
    *skips, x = levels
    x = x + Conv(96, (5, 1), gain=QUIET)(x)
    whole = layers.GlobalAveragePooling2D(keepdims=True)(Conv(96)(x))
    whole = Conv(96)(whole + Conv(96, relu=False, gain=0.5)(light))
    x = x + Conv(96, (3, 1), gain=QUIET)(x + whole)
    for skip in skips[::-1]:
        doubled = _as(Conv(2 * skip.shape[-1], relu=False, gain=0.7)(x), *skip.shape[1:])
        x = Conv(skip.shape[-1], (3, 1))(doubled + skip)
    # The rim as a whole says which step in brightness to heed, and the pixels say just where it is.
    heeded = _as(Conv(4 * ACROSS, relu=False, gain=0.7)(x), ARC, ACROSS // 2, 8)
    steps = _as(layers.ReLU()(heeded + Conv(8, relu=False)(near)), ARC, 1, 4 * ACROSS)
    places = Conv(ACROSS + 2, relu=False)(steps) + Conv(ACROSS + 2, relu=False, gain=0.5)(x)
    inputs = {"strips": strips, "light": light}
    return keras.Model(inputs, _as(places, ARC, ACROSS + 2), name="edges")


def _as(x: Tensor, *shape: int) -> Tensor:
    """The Reshape layer asks for the batch's size, and an export then keeps a float copy for it."""
    return ops.reshape(x, (-1, *shape))


@register
class EdgeLoss(keras.losses.Loss):
    """`y_true` is each place's column, if that edge is the coin's, and if that is round, or -1."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        column, is_own, is_round = ops.unstack(y_true, 3, axis=2)
        gaps = ops.abs(ops.arange(ACROSS, dtype="float32") - column[..., None])
        logs = ops.log_softmax(y_pred[..., :ACROSS])
        # The second term makes a far guess cost more than a near one.
        where = ops.sum(0.15 * ops.exp(logs) * gaps - ops.relu(1 - gaps) * logs, axis=2)
        own = ops.binary_crossentropy(is_own, y_pred[..., OWN], from_logits=True)
        shape = ops.binary_crossentropy(ops.relu(is_round), y_pred[..., ROUND], from_logits=True)
        return ops.mean(where + own + 0.5 * shape * ops.cast(is_round >= 0, "float32"))
