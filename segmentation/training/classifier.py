"""What the naming and checking networks share: the U-Net's encoder, made to sort crops."""

import keras

from segmentation.training.layers import Conv, Tensor


def classifier(inputs: Tensor, features: Tensor, classes: int) -> keras.Model:
    x = keras.layers.GlobalAveragePooling2D(keepdims=True)(Conv(256)(features))
    x = Conv(classes, relu=False, gain=0.3)(keras.layers.Dropout(0.1)(x))
    return keras.Model(inputs, keras.layers.Flatten()(x))
