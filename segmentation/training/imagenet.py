"""Start the encoder from timm's ImageNet weights (Apache-2.0), fetched from Hugging Face."""

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.scenes import draw_scene
from segmentation.training.narrowing import narrow
from segmentation.training.unet import mobile_encoder, standardised

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
REVISION = "331fb803779522b685cf942e15f914fb6741c1eb"
NORM_EPSILON = 1e-5
SCENES, SIDE = 64, 192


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
        layer.unfold(kernel.transpose(2, 3, 1, 0)[::-1, ::-1] * scale, bias)


def start_lean(model: keras.Model) -> None:
    """For an encoder that is leaner than ImageNet's. It keeps what matters in drawn scenes."""
    rng = np.random.default_rng(0)
    materials, image = Materials(rng, drawn=20), keras.Input((None, None, 3))
    load_imagenet(wide := keras.Model(image, mobile_encoder(standardised(image))))
    scenes = [draw_scene(rng, materials, SIDE, size) for size in np.geomspace(16, 150, SCENES)]
    narrow(model, wide, np.stack([scene.rgb for scene in scenes]))
