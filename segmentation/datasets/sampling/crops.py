"""The endless stream of training crops: real, pasted over real, synthetic and empty."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.random import Generator
from tqdm import tqdm

from segmentation.datasets.formats import read_dataset
from segmentation.datasets.photo import LabelledPhoto, Scene, coin_size, rescale
from segmentation.datasets.sampling.augment import Augmenter, Example
from segmentation.datasets.sampling.feed import Stream
from segmentation.datasets.sampling.store import Store, shrink
from segmentation.datasets.sampling.targets import make_targets
from segmentation.datasets.synthetic.canvas import rotation, squash
from segmentation.datasets.synthetic.lookalikes import draw_lookalikes
from segmentation.datasets.synthetic.materials import DRAWN_FACES, Materials, is_whole, pick
from segmentation.datasets.synthetic.scenes import add_coins, draw_decoy, draw_scan, draw_scene
from segmentation.datasets.synthetic.sprites import Sprite, cut_out
from segmentation.geometry.patches import Array, split_labels
from segmentation.model_info import STRIDE
from segmentation.train_settings import TrainSettings

Mined = list[tuple[Array, list[Sprite]]]  # coinless crops that fooled a model, and what did in each
Batch = tuple[Array, dict[str, Array]]
# Coin diameters in pixels, and how often each range is drawn. The ends serve the first look at
# a photo, which only has to find the coins and their size.
SIZE_RANGES = ((5, 14), (14, 28), (28, 72), (72, 235))
SIZE_SHARES = (0.06, 0.23, 0.53, 0.18)
EMPTY_SHARE = 0.13  # of the crops that are not real
PASTED_OVER_REAL_SHARE = 0.3
ENLARGED_SHARE = 0.1  # of the synthetic crops: small coins as a close look shows them
POOL = 384
SMALLEST_LURE_PX, MOST_LURES = 36, 2  # of one crop


class Crops:
    def __init__(
        self,
        photos: Sequence[LabelledPhoto],
        materials: Materials,
        side: int,
        real_share: float,
        scan_share: float = 0,
    ) -> None:
        """Reads every photo now, so that a bad one stops the run before it trains."""
        self._materials, self._side, self._scan_share = materials, side, scan_share
        self._real_share = real_share if photos else 0.0
        self._store = Store()
        self._photos = []
        scenes = _read_ahead(photos)
        for scene in tqdm(scenes, "Reading photos", len(photos), disable=None if photos else True):
            self._store.add(scene)
            centres = [
                np.array([coin.left, coin.top]) + np.array(coin.mask.shape[::-1]) / 2
                for coin in split_labels(scene.labels).values()
            ]
            self._photos.append((coin_size(scene), centres, materials.collect(scene)))
        # Large sources must not drown small ones, and crowded photos have more to teach.
        in_source = Counter(photo.source for photo in photos)
        weights = [
            math.sqrt((1 + len(centres)) / in_source[photo.source])
            for photo, (_, centres, _) in zip(photos, self._photos, strict=True)
        ]
        self._odds = np.cumsum(weights)

    def close(self) -> None:
        self._store.close()

    def scene(self, rng: Generator, zoom: float = 1) -> Scene:
        low, high = SIZE_RANGES[rng.choice(len(SIZE_RANGES), p=SIZE_SHARES)]
        size = min(zoom * math.exp(rng.uniform(math.log(low), math.log(high))), 0.92 * self._side)
        kind, mined = rng.random(), self._materials.mined
        if kind < self._real_share:
            return self._real(rng, size, paste=rng.random() < PASTED_OVER_REAL_SHARE)
        if self._materials.decoys and kind > 1 - EMPTY_SHARE * (1 - self._real_share):
            is_mined = mined and rng.random() < 0.6
            rgb = pick(rng, mined) if is_mined else self._coinless(rng)
            return Scene(rgb, np.zeros(rgb.shape[:2], np.int32))
        if self._scan_share and rng.random() < self._scan_share:
            if size < 45 and rng.random() < 0.5:
                return rescale(draw_scan(rng, self._side // 2, max(12, size / 2)), 2)
            return draw_scan(rng, self._side, size)
        if rng.random() < ENLARGED_SHARE:
            small = draw_scene(rng, self._materials, self._side // 2, rng.uniform(13, 26))
            return rescale(small, 2)
        return draw_scene(rng, self._materials, self._side, size)

    def mine(self, rng: Generator, count: int, find: Callable[[Array], Sequence[Array]]) -> Mined:
        """Keep the fifth of some coinless crops in which `find` labels most, and cut that out."""
        decoys = np.stack([self._coinless(rng) for _ in range(count)])
        found = [
            (rgb, split_labels(labels)) for rgb, labels in zip(decoys, find(decoys), strict=True)
        ]
        found.sort(key=lambda crop: -sum(math.sqrt(lure.area) for lure in crop[1].values()))
        mined = []
        for rgb, lures in found[: count // 5]:
            whole = [
                lure for lure in lures.values() if is_whole(lure, rgb.shape[:2], SMALLEST_LURE_PX)
            ]
            mined.append((rgb.copy(), [cut_out(rgb, lure) for lure in whole[:MOST_LURES]]))
        self._remember(mined)
        return mined

    def validation(self, rng: Generator, count: int) -> list[Scene]:
        """Unaltered crops at the sizes that coins are judged at; real ones if there are any."""
        return [
            self._real(rng, size, paste=False)
            if self._photos
            else draw_scene(rng, self._materials, self._side, size)
            for size in np.minimum(rng.uniform(*SIZE_RANGES[2], count), self._side / 2)
        ]

    def batches(self, rng: Generator, size: int, reuse: int) -> Stream:
        """Three at a time. The second has half the side, so that small views work as well.

        Each crop is used about `reuse` times, turned and lit anew, which spares the CPU.
        """
        augment = Augmenter(rng)
        wholes, halves = deque[Example](maxlen=POOL), deque[Example](maxlen=POOL)

        def batch(pool: deque[Example], count: int) -> Batch:
            return stack([augment(pool[n]) for n in rng.choice(len(pool), count, count > POOL)])

        while True:
            for _ in range(math.ceil(2 * size / (reuse if wholes else 1))):
                wholes.append(_example(scene := self.scene(rng)))
                halves.append(_example(_halved(rng, scene)))
            three = batch(wholes, size), batch(halves, 2 * size), batch(wholes, size)
            for mined in (yield three) or []:
                self._remember(mined)

    def _coinless(self, rng: Generator) -> Array:
        draw = draw_lookalikes if rng.random() < 0.1 else draw_decoy
        return draw(rng, self._materials, self._side)

    def _remember(self, mined: Mined) -> None:
        for rgb, lures in mined:
            self._materials.mined.append(rgb)
            self._materials.lures.extend(lures)

    def _real(self, rng: Generator, size: float, *, paste: bool) -> Scene:
        index = int(np.searchsorted(self._odds, rng.uniform(0, self._odds[-1])))
        photo, (true_size, centres, purse) = self._store[index], self._photos[index]
        scale = min(2.5, size / (true_size or 80))
        extent = np.array(photo.labels.shape[::-1])
        middle = rng.uniform(0, extent)
        if not paste and rng.random() < 0.1:
            scale = rng.uniform(1, 5)  # a close look at whatever else is in the photo
        elif centres:
            middle = pick(rng, centres) + rng.uniform(-0.35, 0.35, 2) * self._side / scale
        slack = np.minimum(extent / 2, 0.4 * self._side / scale)
        middle = middle.clip(slack, extent - slack)
        linear = scale * rotation(rng.uniform(0, 7) if rng.random() < 0.6 else 0)
        if rng.random() < 0.25:
            linear = squash(rng.uniform(0, 7), rng.uniform(0.5, 1)) @ linear
        scene = _warp(photo, linear, middle, self._materials.background(rng, self._side))
        if purse and true_size and paste:
            add_coins(rng, self._materials, scene, true_size * scale, purse)
        return scene


def photos_of(settings: TrainSettings) -> Sequence[LabelledPhoto]:
    return read_dataset(settings.data, settings.categories) if settings.data else []


def training_crops(
    settings: TrainSettings,
    photos: Sequence[LabelledPhoto],
    held_out: Collection[str],
    rng: Generator,
) -> Crops:
    taught = [photo for photo in photos if photo.name not in held_out]
    drawn = min(DRAWN_FACES, settings.epochs * settings.steps_per_epoch * settings.batch_size)
    materials = Materials(rng, settings.materials, drawn, settings.decoys)
    return Crops(taught, materials, settings.crop, settings.real_share, settings.scan_share)


def stream(settings: TrainSettings, held_out: Collection[str], rng: Generator) -> Stream:
    """For a worker, which has crops of its own."""
    with closing(training_crops(settings, photos_of(settings), held_out, rng)) as crops:
        yield from crops.batches(rng, settings.batch_size, settings.reuse)


def _read_ahead(photos: Sequence[LabelledPhoto]) -> Iterator[Scene]:
    """A few at a time: joblib's own generator would read them all, however slowly they go."""
    read, step = delayed(lambda photo: shrink(photo.load())), 4 * cpu_count()
    with Parallel(n_jobs=-1, prefer="threads") as pool:
        for start in range(0, len(photos), step):
            yield from pool(read(photo) for photo in photos[start : start + step])


def as_batch(scenes: Sequence[Scene]) -> Batch:
    return stack([_example(scene) for scene in scenes])


def stack(examples: Sequence[Example]) -> Batch:
    rgb, classes, votes = (np.stack(part) for part in zip(*examples, strict=True))
    return rgb, {"logits": classes, "votes": votes}


def _example(scene: Scene) -> Example:
    return scene.rgb, *make_targets(scene.labels)


def _halved(rng: Generator, scene: Scene) -> Scene:
    """A window on the scene, or all of it from further off where its coins would not fit one."""
    whole = len(scene.rgb)
    side = math.ceil(whole / 2 / STRIDE) * STRIDE
    if (coin_size(scene) or 0) > 0.6 * side:
        return rescale(scene, side / whole)
    top, left = rng.integers(whole - side + 1, size=2)
    window = np.s_[top : top + side, left : left + side]
    return Scene(scene.rgb[window].copy(), scene.labels[window].copy())


def _warp(photo: Scene, linear: Array, middle: Array, surround: Array) -> Scene:
    """The photo around `middle`, laid over `surround`; drawn larger, then shrunk, as it aliases."""
    side = len(surround)
    over = 2 if np.linalg.norm(linear, 2) < 0.75 else 1

    def matrix(zoom: int) -> Array:
        return np.column_stack([linear * zoom, (side / 2 - linear @ (middle - 0.5)) * zoom - 0.5])

    rgb = photo.rgb
    if (blur := round(1 / (over * np.linalg.norm(linear, 2))) | 1) > 1:
        rgb = cv2.blur(rgb, (blur, blur))
    large = cv2.resize(surround, None, fx=over, fy=over)
    cv2.warpAffine(rgb, matrix(over), large.shape[:2], large, borderMode=cv2.BORDER_TRANSPARENT)
    labels = cv2.warpAffine(photo.labels, matrix(1), (side, side), flags=cv2.INTER_NEAREST)
    return Scene(
        cv2.resize(large, (side, side), interpolation=cv2.INTER_AREA), labels.astype(np.int32)
    )
