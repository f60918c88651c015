"""An int8 copy of a model, for CPUs. One that strays from the float model is never written."""

from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization.shape_inference import quant_pre_process

from segmentation.datasets.formats import read_dataset
from segmentation.datasets.sampling.augment import Augmenter
from segmentation.datasets.sampling.crops import Crops, as_batch
from segmentation.datasets.synthetic.materials import Materials
from segmentation.errors import ModelError
from segmentation.files import replacing
from segmentation.finding.network import Network
from segmentation.model_info import BYTE_FORMAT, PIXEL_MEAN, PIXEL_SPREAD
from segmentation.training.export import save_model
from segmentation.training.int8 import to_int8
from segmentation.training.streamline import core_of, with_ends

AGREEMENT = 0.995
CROPS, CROPS_A_RANGE, SIDE = 128, 4, 192
# Coins of 6 to 260 px, though few crops show the extremes.
VOTES = {"rmin": np.array(-2.1, np.float32), "rmax": np.array(1.7, np.float32)}


def quantise(source: Path, path: Path, data: Path) -> float:
    """Calibrate on crops of `data`, and return the share of other crops' pixels that agree."""
    rng = np.random.default_rng(0)
    photos, photograph = read_dataset(data, ["all"]), Augmenter(rng).photograph
    chosen = [photos[index] for index in rng.permutation(len(photos))[:CROPS]]
    with closing(Crops(chosen, Materials(rng, drawn=50), SIDE, 0.6)) as crops:
        calibration = np.stack([photograph(crops.scene(rng).rgb) for _ in range(CROPS)])
        check = as_batch(crops.validation(rng, CROPS))[0]
    exact = Network(source, "cpu", 1)
    with replacing(path) as scratch:
        quant_pre_process(source, scratch, skip_symbolic_shape=True)
        onnx.save(core_of(onnx.load(scratch)), scratch)
        # The usual extremes of a few crops leave finer steps than the extremes of all would.
        parts = calibration.reshape(-1, 1, CROPS_A_RANGE * SIDE, SIDE, 3)
        options = {"CalibMovingAverage": True, "TensorQuantOverrides": {"vote_cells": [VOTES]}}
        to_int8(scratch, [{"image": part} for part in parts], PIXEL_MEAN, PIXEL_SPREAD, **options)
        info = exact.info.model_copy(update={"precision": "int8", "format_version": BYTE_FORMAT})
        save_model(with_ends(onnx.load(scratch)), info, scratch)
        small = Network(scratch, "cpu", 1)
        agreement = float(
            np.mean([exact.classes(image) == small.classes(image) for image in check])
        )
        if agreement < AGREEMENT:
            raise ModelError(
                f"The int8 model agrees on {agreement:.2%} of pixels, under the {AGREEMENT:.1%} "
                "needed. Keep to the float model."
            )
    return agreement
