"""The U-Net: an encoder down to stride 32, and a decoder that adds its skips back in."""

import keras

from segmentation.geometry.classes import CLASS_NAMES
from segmentation.model_info import PIXEL_MEAN, PIXEL_SPREAD, VOTE_STRIDE
from segmentation.training.layers import CellsToPixels, Conv, PadToStride, Tensor

# MobileNetV4-conv-small's last two stages, without its last two blocks:
# (first kernel, middle kernel, expanded, expanded in the lean encoder, channels).
# The layers take timm's names, with "_" for ".", so that its ImageNet weights find them.
STAGES = {
    "blocks_2": [(5, 5, 192, 128, 96), *[(0, 3, 192, 96, 96)] * 4, (3, 0, 384, 192, 96)],
    "blocks_3": [
        (3, 3, 576, 224, 128),
        (5, 5, 512, 192, 128),
        (0, 5, 512, 128, 128),
        (0, 5, 384, 128, 128),
    ],
}
# For each level: the channels of its sum with the skip, within its 3 x 3, and of its result.
DECODERS = {
    "mobile": [(32, 32, 64), (48, 32, 64), (16, 16, 32)],
    "small": [(32, 0, 32), (24, 0, 24)],
}
QUIET = 0.3  # the first gain of a branch that is added to another


def build_unet(network: str = "mobile") -> keras.Model:
    """`mobile` is the shipped network; `small` is a plain one that learns drawn scenes quickly."""
    image = keras.Input((None, None, 3), name="image")
    x = PadToStride()(standardised(image))
    mobile = network == "mobile"
    *skips, x = mobile_encoder(x, lean=True) if mobile else _small_encoder(x)
    for skip, (summed, between, width) in zip(skips[::-1], DECODERS[network], strict=True):
        x = keras.layers.UpSampling2D(interpolation="bilinear")(
            Conv(summed, relu=False, gain=0.5)(x)
        )
        x = _three_by_three(x + Conv(summed, relu=False, gain=0.5)(skip), between, width)
        if mobile and skip is skips[1]:
            x = x + _three_by_three(x, between, width, QUIET)
    # Each cell predicts its own 4 x 4 pixels: as sharp as two more levels, and nearly free.
    hidden = Conv(32 if mobile else 36)(x)
    cells = Conv(len(CLASS_NAMES) * VOTE_STRIDE**2, relu=False, gain=0.7)(hidden)
    logits = CellsToPixels(VOTE_STRIDE, name="logits")(cells, image)
    votes = Conv(3, relu=False, gain=0.1, name="votes")(x)
    return keras.Model(image, {"logits": logits, "votes": votes}, name=f"unet_{network}")


def standardised(pixels: Tensor) -> Tensor:
    return keras.layers.Rescaling(1 / PIXEL_SPREAD, -PIXEL_MEAN / PIXEL_SPREAD)(pixels)


def _three_by_three(x: Tensor, between: int, width: int, gain: float | None = None) -> Tensor:
    """Down and then across, through few channels, is a third of the work of a full kernel."""
    if not between:
        return Conv(width, 3, gain=gain)(x)
    return Conv(width, (1, 3), gain=gain)(Conv(between, (3, 1), relu=False)(x))


def _small_encoder(x: Tensor) -> list[Tensor]:
    x = Conv(12, 3, 2)(x)
    levels = []
    for width in (24, 32, 48):
        x = Conv(width, 3, 2)(x)
        x = x + Conv(width, 3, gain=QUIET)(x)
        levels.append(x)
    return levels


def mobile_encoder(x: Tensor, *, lean: bool = False, at_stride_8: int = 96) -> list[Tensor]:
    """The lean one has half the stem, and fewer channels within its blocks."""
    x = Conv(16 if lean else 32, 3, 2, name="conv_stem")(x)
    levels = []
    for stage, (wide, narrow) in enumerate([(32, 32), (at_stride_8, 64)]):
        x = Conv(wide, 3, 2, name=f"blocks_{stage}_0")(x)
        x = Conv(narrow, name=f"blocks_{stage}_1")(x)
        levels.append(x)
    for name, blocks in STAGES.items():
        for index, (first, middle, wide, narrow, channels) in enumerate(blocks):
            block = first, middle, narrow if lean else wide, channels
            x = _inverted_bottleneck(x, f"{name}_{index}", block, stride=1 if index else 2)
        levels.append(x)
    return levels


def _inverted_bottleneck(x: Tensor, name: str, block: tuple[int, ...], stride: int) -> Tensor:
    first, middle, expanded, channels = block
    y = Conv(None, first, relu=False, name=f"{name}_dw_start")(x) if first else x
    y = Conv(expanded, name=f"{name}_pw_exp")(y)
    if middle:
        y = Conv(None, middle, stride, name=f"{name}_dw_mid")(y)
    y = Conv(channels, relu=False, gain=QUIET if stride == 1 else 1, name=f"{name}_pw_proj")(y)
    return x + y if stride == 1 else y
