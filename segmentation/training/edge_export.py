"""The edge network as an int8 file, with its test of roundness fitted and stored in it."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import onnx
from numpy.random import Generator
from onnxruntime.quantization.shape_inference import quant_pre_process

from segmentation.datasets.sampling.rims import batches, roughen, true_rings
from segmentation.datasets.synthetic.closeups import CloseUp
from segmentation.edges.rims import FAR
from segmentation.edges.roundness import UNFITTED, fit_ellipses
from segmentation.edges.strips import ACROSS, ARC, COARSE, GREY, SPREAD
from segmentation.edges.tracing import EdgeNetwork, trace
from segmentation.errors import ModelError
from segmentation.files import replacing
from segmentation.geometry.patches import Array
from segmentation.imaging.decoding import open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import METADATA_KEY
from segmentation.training.edge_network import EdgeLoss
from segmentation.training.export import convert, on_the_cpu
from segmentation.training.int8 import to_int8
from segmentation.training.logistic import fit_logistic

MOST_LOSS_FROM_ROUNDING = 1.08  # times the float network's


def export_edges(
    model: keras.Model, coins: Sequence[CloseUp], rng: Generator, path: Path
) -> dict[str, float]:
    """`coins` must be of materials that were not trained on. Returns the scores on them."""
    *calibration, (inputs, targets) = islice(batches(rng, iter(coins), len(coins) // 5), 6)
    graph = convert(model, strips=((2 * ARC, ACROSS, 3), "uint8"), light=((1, 1, 4), "float32"))
    with replacing(path) as scratch:
        onnx.save(graph, scratch)
        quant_pre_process(scratch, scratch, skip_symbolic_shape=True)
        to_int8(scratch, [feed for feed, _ in calibration], GREY, SPREAD)
        _store(scratch, UNFITTED)
        network = EdgeNetwork(model=scratch)
        with on_the_cpu():
            exact, rounded = (
                float(EdgeLoss()(targets, places))
                for places in (model(inputs), network.session.run(None, inputs)[0])
            )
        if not rounded <= MOST_LOSS_FROM_ROUNDING * exact:
            raise ModelError(f"In int8, the edge network's loss goes from {exact} to {rounded}.")
        features = np.concatenate([_features(network, coin, rng) for coin in coins])
        truth = np.array([coin.is_round for coin in coins])
        roundness = fit_logistic(features, truth, np.ones(len(truth)), UNFITTED, trust=0.02)
        _store(scratch, roundness)
    right = float(np.mean((features @ roundness > 0) == truth))
    return {"float loss": exact, "int8 loss": rounded, "roundness judged right": right}


def _features(network: EdgeNetwork, coin: CloseUp, rng: Generator) -> Array:
    pyramid, sizes = Pyramid(open_image(coin.rgb)), np.array([[coin.diameter]])
    rough = roughen(rng, true_rings(coin)[0], coin.diameter, COARSE, 1)
    traces = trace(network, pyramid, rough, sizes, COARSE)
    if np.abs(traces.moved).max() > FAR:  # as the stage would try again
        traces = trace(network, pyramid, traces.points, sizes, COARSE)
    return fit_ellipses(traces, sizes).features


def _store(path: Path, roundness: Array) -> None:
    graph = onnx.load(path)
    stored = json.dumps({"roundness": roundness.round(4).tolist()})
    onnx.helper.set_model_props(graph, {METADATA_KEY: stored})
    onnx.save(graph, path)
