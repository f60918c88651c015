"""Whole photos, for fitting a model's scorer."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.photo import LabelledPhoto, Scene
from segmentation.datasets.sampling.augment import Augmenter
from segmentation.datasets.synthetic.lookalikes import draw_lookalikes
from segmentation.datasets.synthetic.materials import (
    Materials,
    pick,
    random_view,
)
from segmentation.datasets.synthetic.scenes import (
    add_coins,
    draw_decoy,
    draw_scene,
    marked_background,
)
from segmentation.datasets.synthetic.sprites import Sprite
from segmentation.geometry.ellipses import unlike_an_ellipse
from segmentation.geometry.patches import Array

SEED = 2**20  # apart from those of training runs
SIDE = 640
COIN_SHARES = (0.035, 0.6)  # of the side
HARD_SHARE, COINLESS_SHARE, TILTED_SHARE = 0.15, 0.25, 0.2
MOST_COINS = 12


def trial_photos(
    count: int, real: Sequence[LabelledPhoto] = (), materials: Path | None = None
) -> Iterator[Scene]:
    """`count` drawn photos, and up to as many real ones with coins, and some without.

    Probabilities follow the mix of photos that they are fitted on. So most of these are what people
    usually bring, a few round coins on a table, and not the hard cases that training dwells on.
    """
    rng = np.random.default_rng(SEED)
    unseen, camera = Materials(rng, materials, min(100, count + 1), held_back=True), Augmenter(rng)
    for photo in real[:count]:
        unseen.collect(scene := photo.load())
        yield scene
    # Only those that were held back, since the networks know the others by heart.
    for rgb in unseen.negatives[:count]:
        yield from map(_coinless, (rgb, random_view(rng, rgb, SIDE, closest=0.4)))
    for _ in range(count):
        scene = _draw(rng, unseen)
        yield Scene(camera.photograph(scene.rgb), scene.labels)


def _draw(rng: Generator, unseen: Materials) -> Scene:
    kind = rng.random()
    size = SIDE * np.exp(rng.triangular(*np.log([COIN_SHARES[0], 0.12, COIN_SHARES[1]])))
    if kind < HARD_SHARE:
        return draw_scene(rng, unseen, SIDE, size)
    if kind < HARD_SHARE + COINLESS_SHARE:
        draw = pick(rng, (draw_decoy, draw_lookalikes, draw_lookalikes))
        return _coinless(cv2.resize(draw(rng, unseen, SIDE * 2 // 3), (SIDE, SIDE)))
    table = _coinless(marked_background(rng, unseen, SIDE, size, rng.integers(3)))
    if unseen.negatives and rng.random() < 0.4:
        table = _coinless(random_view(rng, pick(rng, unseen.negatives), SIDE, closest=0.6))
    purse = unseen.purse(rng)
    purse = [face for face in purse if _is_round(face)] or purse
    return add_coins(rng, unseen, table, size, purse, rng.random() < TILTED_SHARE, MOST_COINS)


def _is_round(face: Sprite) -> bool:
    return unlike_an_ellipse(cv2.moments(face.sizes[0][..., 3] // 128, binaryImage=True)) < 0.001


def _coinless(rgb: Array) -> Scene:
    return Scene(rgb, np.zeros(rgb.shape[:2], np.int32))
