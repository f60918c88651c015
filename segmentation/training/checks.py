"""The checking network: the encoder's first stages, taught to judge what a U-Net proposes."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import onnx
from onnxruntime.quantization.shape_inference import quant_pre_process

from segmentation.datasets.sampling.proposals import crops_for, proposals, scenes, stream
from segmentation.datasets.synthetic.materials import Materials
from segmentation.errors import ModelError
from segmentation.files import replacing
from segmentation.finding.check import SIDE, VERDICTS, verdicts
from segmentation.finding.network import Network
from segmentation.geometry.patches import Array
from segmentation.model_info import PIXEL_MEAN, PIXEL_SPREAD
from segmentation.network_settings import CheckSettings
from segmentation.training.classifier import classifier
from segmentation.training.export import convert, on_the_cpu
from segmentation.training.imagenet import start_lean
from segmentation.training.int8 import to_int8
from segmentation.training.teaching import open_run, teach
from segmentation.training.unet import mobile_encoder, standardised

SMOOTHING = 0.01
AGREEMENT = 0.9  # of the int8 network's verdicts with the float one's


def train_checks(settings: CheckSettings, out: Path) -> dict[str, float]:
    """Write checks.onnx, and return its scores on photos and materials that were held back."""
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=SMOOTHING)
    run = open_run(settings, out)
    model = teach(partial(_build, settings), loss, partial(stream, settings), settings, run)
    rng, network = np.random.default_rng(settings.seed), Network(settings.model, "cpu", 1)
    with closing(stream(settings, rng)) as batches:
        _export(model, batches, out / "checks.onnx")

    unseen = Materials(rng, settings.materials, drawn=100, held_back=True)
    with closing(crops_for(settings, unseen, held_out=True)) as crops:
        trials = islice(scenes(rng, crops, unseen), settings.held_back_scenes)
        examples = [each for scene in trials for each in proposals(rng, network, scene)]
    said = np.array([verdicts(each[None], out / "checks.onnx").argmax() for each, *_ in examples])
    true = np.array([truth.argmax() for _, truth, _ in examples])
    marks = {name: said[true == n] == n for n, name in enumerate(VERDICTS)}
    return {f"Right on {len(m)} of '{v}'": float(m.mean()) for v, m in marks.items() if len(m)}


def _build(settings: CheckSettings) -> keras.Model:
    crops = keras.Input((SIDE, SIDE, 4))
    features = mobile_encoder(standardised(crops), lean=True, at_stride_8=64)[-2]
    model = classifier(crops, features, len(VERDICTS))
    if settings.imagenet:
        start_lean(model)
    return model


def _export(model: keras.Model, batches: Iterator[tuple[Array, Array]], path: Path) -> None:
    graph = convert(model, crops=((SIDE, SIDE, 4), "uint8"))
    with replacing(path) as scratch, on_the_cpu():
        onnx.save(graph, scratch)
        quant_pre_process(scratch, scratch, skip_symbolic_shape=True)
        feeds = [{"crops": crops[:8]} for crops, _ in islice(batches, 16)]
        to_int8(scratch, feeds, PIXEL_MEAN, PIXEL_SPREAD, CalibMovingAverage=True)
        crops = np.concatenate([crops for crops, _ in islice(batches, 8)])
        agreement = np.mean(verdicts(crops, scratch).argmax(1) == np.argmax(model(crops), 1))
        if agreement < AGREEMENT:
            raise ModelError(f"In int8, the network keeps only {agreement:.1%} of its verdicts.")
