"""What the naming and checking networks share: the U-Net's encoder, made to sort crops."""

import keras

from segmentation.training.imagenet import load_imagenet
from segmentation.training.layers import Conv, Tensor


def classifier(inputs: Tensor, features: Tensor, classes: int, *, imagenet: bool) -> keras.Model:
    x = keras.layers.GlobalAveragePooling2D(keepdims=True)(Conv(256)(features))
    x = Conv(classes, relu=False, gain=0.3)(keras.layers.Dropout(0.1)(x))
    model = keras.Model(inputs, keras.layers.Flatten()(x))
    if imagenet:
        load_imagenet(model)
    return model
