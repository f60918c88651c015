"""The checking network: the encoder's first stages, taught to judge what a U-Net proposes."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import onnx
import tensorflow as tf
from onnxruntime.quantization.shape_inference import quant_pre_process

from segmentation.datasets.formats import read_dataset
from segmentation.datasets.sampling.crops import Crops
from segmentation.datasets.sampling.proposals import SCENE_SIDE, batches, proposals, scenes
from segmentation.datasets.synthetic.materials import Materials
from segmentation.errors import ModelError
from segmentation.files import replacing, require_empty
from segmentation.finding.check import SIDE, VERDICTS, verdicts
from segmentation.finding.network import Network
from segmentation.geometry.patches import Array
from segmentation.model_info import PIXEL_MEAN, PIXEL_SPREAD
from segmentation.train_settings import TrainSettings
from segmentation.training import classifier
from segmentation.training.export import convert, on_the_cpu
from segmentation.training.fit import split_photos
from segmentation.training.int8 import to_int8
from segmentation.training.unet import mobile_encoder

REAL_SHARE, SCAN_SHARE, SMOOTHING = 0.42, 0.1, 0.01
AGREEMENT = 0.9  # of the int8 network's verdicts with the float one's


class Recipe(classifier.Recipe):
    val_share: float = 0.04
    held_back_scenes: int = 400


def train(
    data: Path | None, materials: Path | None, proposer: Path | None, recipe: Recipe, out: Path
) -> dict[str, float]:
    """Write checks.onnx, and return its scores on photos and materials that were held back."""
    require_empty(out)
    rng, network = np.random.default_rng(recipe.seed), Network(proposer, "cpu", 1)
    keras.utils.set_random_seed(recipe.seed)
    photos = read_dataset(data) if data else []
    split = TrainSettings(seed=recipe.seed, val_share=recipe.val_share)
    held = split_photos(photos, split) if photos else []
    taught = [photo for photo in photos if all(photo.path != each.path for each in held)]

    model, seen = build(), Materials(rng, materials)
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=SMOOTHING)
    with closing(Crops(taught, seen, SCENE_SIDE, REAL_SHARE, SCAN_SHARE)) as crops:
        stream = batches(rng, network, crops, seen, recipe.batch_size)
        classifier.teach(model, loss, stream, recipe, out / "checks.weights.h5")
        export(model, stream, out / "checks.onnx")

    unseen = Materials(rng, materials, drawn=100, held_back=True)
    with closing(Crops(held, unseen, SCENE_SIDE, REAL_SHARE, SCAN_SHARE)) as crops:
        trials = islice(scenes(rng, crops, unseen), recipe.held_back_scenes)
        examples = [each for scene in trials for each in proposals(rng, network, scene)]
    said = np.array([verdicts(each[None], out / "checks.onnx").argmax() for each, *_ in examples])
    true = np.array([truth.argmax() for _, truth, _ in examples])
    marks = {name: said[true == n] == n for n, name in enumerate(VERDICTS)}
    return {f"Right on {len(m)} of '{v}'": float(m.mean()) for v, m in marks.items() if len(m)}


def build() -> keras.Model:
    crops = keras.Input((SIDE, SIDE, 4))
    x = keras.layers.Rescaling(1 / PIXEL_SPREAD, -PIXEL_MEAN / PIXEL_SPREAD)(crops)
    return classifier.with_head(crops, mobile_encoder(x)[-2], len(VERDICTS))


def export(model: keras.Model, stream: Iterator[tuple[Array, Array]], path: Path) -> None:
    graph = convert(
        lambda crops: model(tf.cast(crops, tf.float32), training=False),
        [tf.TensorSpec((None, SIDE, SIDE, 4), tf.uint8, name="crops")],
    )
    with replacing(path) as scratch, on_the_cpu():
        onnx.save(graph, scratch)
        quant_pre_process(scratch, scratch, skip_symbolic_shape=True)
        feeds = ({"crops": crops[:8]} for crops, _ in islice(stream, 16))
        to_int8(scratch, feeds, CalibMovingAverage=True)
        crops = np.concatenate([crops for crops, _ in islice(stream, 8)])
        agreement = np.mean(verdicts(crops, scratch).argmax(1) == np.argmax(model(crops), 1))
        if agreement < AGREEMENT:
            raise ModelError(f"In int8, the network keeps only {agreement:.1%} of its verdicts.")
