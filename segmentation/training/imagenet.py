"""Start the encoder from timm's ImageNet weights (Apache-2.0), fetched from Hugging Face."""

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
REVISION = "331fb803779522b685cf942e15f914fb6741c1eb"
NORM_EPSILON = 1e-5


def load_imagenet(model: keras.Model) -> None:
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    used = {layer.name: layer for layer in model.layers}
    for key, kernel in weights.items():
        path = key.removesuffix(".weight").removesuffix(".conv")
        if kernel.ndim != 4 or (layer := used.get(path.replace(".", "_"))) is None:
            continue
        norm = next(n for n in (f"{path}.bn", f"{path}.bn1", "bn1") if f"{n}.bias" in weights)
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + NORM_EPSILON)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        # Keras pads a strided convolution at the far edge and torch at the near one: mirroring
        # every kernel makes the two the same network.
        folded = kernel.transpose(2, 3, 1, 0)[::-1, ::-1] * scale
        length = np.sqrt(np.square(folded).sum(axis=(0, 1, 2))) + 1e-8
        unit = np.zeros(layer.kernel.shape, np.float32)  # channels past RGB begin unheeded
        unit.reshape(*folded.shape[:2], -1, len(bias))[:, :, : folded.shape[2]] = folded / length
        layer.set_weights([unit, np.log(length / layer.first_gain), bias])
