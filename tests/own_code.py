"""A user's own losses and metric."""

import keras
from keras import ops


def cubed_error(y_true, y_pred, scale=1.0):
    return scale * ops.sum(ops.abs(y_true - y_pred) ** 3, axis=-1)


class AbsoluteError(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return ops.sum(ops.abs(y_true - y_pred), axis=-1)


def not_a_number(y_true, y_pred):
    return ops.log(-y_pred[..., 0] - 1)


def confidence(y_true, y_pred):
    return ops.sum(y_true * y_pred, axis=-1)
