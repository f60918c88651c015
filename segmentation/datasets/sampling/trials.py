"""Whole photos that a model has not trained on, for fitting its scorer."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from segmentation.datasets.photo import LabelledPhoto, Scene
from segmentation.datasets.sampling.augment import Augmenter
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.scenes import draw_decoy, draw_scene
from segmentation.geometry.patches import Array

SEED = 2**20  # apart from those of training runs
SIDE = 640
COIN_SHARES = (0.035, 0.6)  # of the side
COINLESS_EVERY = 6


def trial_photos(
    count: int, real: Sequence[LabelledPhoto] = (), materials: Path | None = None
) -> Iterator[Scene]:
    """`count` drawn photos, and up to as many real ones with coins and without."""
    rng = np.random.default_rng(SEED)
    unseen, camera = Materials(rng, materials, min(100, count + 1), held_back=True), Augmenter(rng)
    yield from (photo.load() for photo in real[:count])
    yield from map(_coinless, unseen.negatives[:count])
    for number in range(1, count + 1):
        if number % COINLESS_EVERY:
            size = SIDE * np.exp(rng.triangular(*np.log([COIN_SHARES[0], 0.12, COIN_SHARES[1]])))
            scene = draw_scene(rng, unseen, SIDE, size)
        else:
            scene = _coinless(cv2.resize(draw_decoy(rng, unseen, SIDE * 2 // 3), (SIDE, SIDE)))
        yield Scene(camera.photograph(scene.rgb), scene.labels)


def _coinless(rgb: Array) -> Scene:
    return Scene(rgb, np.zeros(rgb.shape[:2], np.int32))
