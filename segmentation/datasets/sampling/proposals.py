"""What a U-Net proposes in training scenes, with the true verdict on each, to teach the check."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import count

import numpy as np
from numpy.random import Generator

from segmentation.datasets.formats import read_dataset
from segmentation.datasets.photo import UNKNOWN, Scene
from segmentation.datasets.sampling.augment import Augmenter
from segmentation.datasets.sampling.crops import Crops
from segmentation.datasets.sampling.feed import Stream
from segmentation.datasets.split import split_photos
from segmentation.datasets.synthetic.lookalikes import draw_lookalikes
from segmentation.datasets.synthetic.materials import Materials, pick, random_view
from segmentation.datasets.synthetic.scenes import draw_decoy
from segmentation.finding.candidates import TINY_PX, Candidate, View
from segmentation.finding.check import crop
from segmentation.finding.detect import detect
from segmentation.finding.instances import find_instances
from segmentation.finding.network import Network
from segmentation.geometry.patches import Array, Patch
from segmentation.imaging.decoding import open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.network_settings import CheckSettings

SCENE_SIDE, ZOOM = 416, 1.6  # a photo has more pixels than the U-Net is shown
VIEW_SIDES = (160, 192, 224, 288)
REAL_SHARE, SCAN_SHARE, COINLESS_SHARE, RELIT_SHARE = 0.42, 0.1, 0.45, 0.65
# By kind: the three verdicts, and apart from them the faint false ones, which are many and easy.
SHARES, MOST_OF_A_SCENE = (0.35, 0.47, 0.1, 0.08), (8, 5, 2, 1)
FAINT = 3
POOL, SCENES_A_BATCH, BATCHES_A_MINING = 12_000, 1 / 20, 125
WELL_OUTLINED = (0.55, 0.75)  # the IoU at which a candidate begins to be one coin, and surely is


def coverage(candidate: Candidate, labels: Array, areas: Array) -> tuple[Array, float, float]:
    """Its IoU with each label's coin, and the shares of it that are on coins and unlabelled."""
    pieces, holes = candidate.rings()
    patch = Patch.from_rings(pieces + holes, labels.shape)
    under = labels[patch.window][patch.mask]
    shared, area = np.bincount(under[under > 0], minlength=len(areas)), max(1, under.size)
    return shared / (areas + area - shared), shared.sum() / area, (under == UNKNOWN).sum() / area


def proposals(rng: Generator, network: Network, scene: Scene) -> Iterator[tuple[Array, Array, int]]:
    """Each one's crop, the probabilities of its verdicts, and its kind."""
    pyramid, areas = Pyramid(open_image(scene.rgb)), np.bincount(scene.labels.clip(0).ravel())
    view = View((0, 0, SCENE_SIDE, SCENE_SIDE), pick(rng, VIEW_SIDES) / SCENE_SIDE)
    found, taken = detect(network, pyramid, view), np.zeros(len(SHARES))
    for candidate in (found[index] for index in rng.permutation(len(found))[:40]):
        ious, on_coins, unlabelled = coverage(candidate, scene.labels, areas)
        second, best = np.sort([0, *ious])[-2:]
        metal = np.interp(on_coins, (0.2, 0.5), (0, 1))
        one = np.interp(best - second, WELL_OUTLINED, (0, 1))
        truth = np.array([1 - metal, metal * one, metal * (1 - one)], np.float32)
        is_faint = not metal and (candidate.certainty < 0 or candidate.seen_px < TINY_PX)
        kind = FAINT if is_faint else int(truth.argmax())
        if unlabelled < 0.3 and taken[kind] < MOST_OF_A_SCENE[kind]:
            taken[kind] += 1
            yield crop(pyramid, candidate), truth, kind


def scenes(rng: Generator, crops: Crops, materials: Materials) -> Iterator[Scene]:
    while True:
        kind = rng.random() / COINLESS_SHARE
        if kind > 1:
            yield crops.scene(rng, ZOOM)
            continue
        if materials.negatives and kind < 0.55:
            rgb = random_view(rng, pick(rng, materials.negatives), SCENE_SIDE, closest=0.3)
        else:
            rgb = (draw_lookalikes if kind < 0.9 else draw_decoy)(rng, materials, SCENE_SIDE)
        yield Scene(rgb, np.zeros(rgb.shape[:2], np.int32))


def crops_for(settings: CheckSettings, materials: Materials, *, held_out: bool) -> Crops:
    photos = read_dataset(settings.data) if settings.data else []
    unseen = {photo.name for photo in split_photos(photos, settings.val_share, settings.seed)}
    chosen = [photo for photo in photos if (photo.name in unseen) == held_out]
    return Crops(chosen, materials, SCENE_SIDE, REAL_SHARE, SCAN_SHARE)


def stream(settings: CheckSettings, rng: Generator) -> Stream:
    network, materials = Network(settings.model, "cpu", 1), Materials(rng, settings.materials)
    with closing(crops_for(settings, materials, held_out=False)) as crops:
        yield from _batches(rng, network, crops, materials, settings.batch_size)


def _batches(
    rng: Generator, network: Network, crops: Crops, materials: Materials, size: int
) -> Iterator[tuple[Array, Array]]:
    """Each crop is used a few times, turned and lit anew."""
    camera, source = Augmenter(rng), scenes(rng, crops, materials)
    pools = [deque[tuple[Array, Array]](maxlen=POOL) for _ in SHARES]

    def find(decoys: Array) -> list[Array]:
        return [find_instances(*network(rgb), network.info).labels for rgb in decoys]

    def vary(example: Array) -> Array:
        turned = np.rot90(example[:: pick(rng, (1, -1))], int(rng.integers(4))).copy()
        if rng.random() < RELIT_SHARE:
            turned[..., :3] = camera.photograph(turned[..., :3].copy())
        return turned

    for step in count():
        if step % BATCHES_A_MINING == 0:
            crops.mine(rng, size, find)
        wanted = round(size * SCENES_A_BATCH)
        while wanted > 0 or not all(pools):
            wanted -= 1
            for example, truth, kind in proposals(rng, network, next(source)):
                pools[kind].append((example, truth))
        chosen = [pick(rng, pools[v]) for v in rng.choice(len(SHARES), size, p=SHARES)]
        yield np.array([vary(each) for each, _ in chosen]), np.array([truth for _, truth in chosen])
