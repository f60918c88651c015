from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from segmentation.evaluation.matching import match_patches
from segmentation.evaluation.verdict import verdict
from segmentation.geometry.patches import Patch, join_labels
from segmentation.geometry.polygons import circle
from segmentation.training.logistic import fit_logistic


def photos(*errors):
    return [SimpleNamespace(missed=count, extra=0) for count in errors]


@pytest.mark.parametrize(
    ("shipped", "ours", "words"),
    [
        ([1] * 6, [0] * 6, "is better. Use it: coinseg serve --model m.onnx"),
        ([0] * 6, [1] * 6, "is worse. Keep to the shipped"),
        ([40, 0, 0], [0, 0, 0], "Too few photos"),
        ([0] * 9, [0] * 9, "Too few photos"),
        ([1] * 9 + [0], [0] * 9 + [50], "Too few photos"),
    ],
)
def test_the_verdict_says_which_model_to_use(shipped, ours, words):
    assert words in verdict(photos(*shipped), photos(*ours), Path("m.onnx"))


def test_the_edge_error_sees_a_bite_that_iou_hardly_does():
    whole = Patch.from_rings([circle(120, 120, 200)], (240, 240))
    bitten = whole.mask.copy()
    bitten[85:115, :10] = False
    found = match_patches(
        join_labels([whole], (240, 240)).astype(int), [(Patch(20, 20, bitten), 1)]
    )
    assert found.ious[0] > 0.99 and found.edge_errors == [pytest.approx(10 / 200, abs=0.003)]


def test_the_logistic_fit_finds_the_true_weights_from_a_wrong_start():
    rng, true = np.random.default_rng(0), np.array([2.0, -1.0, 0.5])
    features = np.column_stack([rng.normal(size=(20_000, 2)), np.ones(20_000)])
    truth = rng.random(20_000) < 1 / (1 + np.exp(-features @ true))
    fitted = fit_logistic(features, truth, np.ones(20_000), np.array([-5.0, 5, 0]), trust=1)
    assert fitted == pytest.approx(true, abs=0.1)
