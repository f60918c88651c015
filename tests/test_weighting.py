"""The claim at the heart of coinseg: weighting the loss makes the network find more border."""

import os

import numpy as np
import pytest

from segmentation import Segmenter
from segmentation.datasets.sampling.targets import make_targets
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.scenes import draw_scene
from segmentation.evaluation.pixels import count_pixels, pixel_scores
from segmentation.train_settings import TrainSettings
from segmentation.training.fit import train

SEED = int(os.environ.get("COINSEG_TEST_SEED", "0"))
UNSEEN_SEED = 10_000 + SEED


@pytest.mark.trains
def test_the_weighted_loss_recalls_more_border_than_plain_cross_entropy(tmp_path):
    rng = np.random.default_rng(UNSEEN_SEED)
    # Borders are the subject here; telling coins from decoys takes a far longer training.
    materials = Materials(rng, drawn=100, decoys=False)
    scenes = [draw_scene(rng, materials, 128, rng.uniform(30, 60)) for _ in range(200)]
    weighted = TrainSettings(
        network="small",
        crop=96,
        epochs=1,
        steps_per_epoch=1300,
        learning_rate=0.006,
        seed=SEED,
        decoys=False,
        trials=0,
    )

    def scores(settings, name):
        network = Segmenter(train(settings, tmp_path / name), "cpu").network
        counts = (count_pixels(make_targets(s.labels)[0], network.classes(s.rgb)) for s in scenes)
        figures = pixel_scores(sum(counts))
        print(name, {key: round(float(value), 3) for key, value in figures.items()})
        return figures

    ours, plain = scores(weighted, "weighted"), scores(weighted.changed(alpha=1, beta=1), "plain")
    assert ours["border_recall"] >= plain["border_recall"] + 0.10
    assert ours["contact_recall"] >= plain["contact_recall"] + 0.10
    assert min(ours["iou_silhouette"], plain["iou_silhouette"]) >= 0.85
    assert ours["border_precision"] > 0.3
