"""Single coins with what is known of each, varied without end, to teach the naming network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.formats import read_dataset
from segmentation.datasets.sampling.feed import Stream
from segmentation.datasets.synthetic import sprites
from segmentation.datasets.synthetic.faces import draw_face
from segmentation.datasets.synthetic.materials import pick
from segmentation.errors import DatasetError
from segmentation.files import find_images
from segmentation.geometry.patches import Array, split_labels
from segmentation.imaging.decoding import open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.currencies import read_currency
from segmentation.measuring.discs import discs_of
from segmentation.measuring.faces import (
    DISC_RADIUS,
    DISC_SIDE,
    KNOWN,
    LOOK_OF_CLASS,
    LOOKS,
    cut_disc,
    standardise,
    unroll,
)
from segmentation.measuring.sizes import measure
from segmentation.network_settings import NameSettings
from segmentation.result import Coin, Region
from segmentation.segmenter import Segmenter

CLASSES = np.arange(len(LOOK_OF_CLASS))
EURO = len(KNOWN) > CLASSES
FOREIGN = ~EURO
# The logarithms of red, green and blue, less their mean, under white light.
TINTS = {
    "copper": (0.38, -0.03, -0.35),
    "brass": (0.25, 0.11, -0.36),
    "silver": (0.03, 0.01, -0.04),
}
SMALLEST_COIN = 36  # pixels across
DRAWN_FACES = 300
_Y, _X = (np.indices((DISC_SIDE, DISC_SIDE), np.float32) - (DISC_SIDE - 1) / 2) / DISC_RADIUS
_DISTANCE = np.hypot(_X, _Y)


@dataclass(frozen=True)
class Example:
    disc: Array
    classes: Array | None  # bool: it is one of these; None for a drawn face, which tells nothing
    path: str  # within the data folder
    group: str  # a denomination or a source; large groups are drawn from less often


def read_examples(settings: NameSettings) -> tuple[list[Example], list[Example]]:
    """Those to teach and those held back, from named/CURRENCY/CENTS/, train/ and faces/."""
    if not (folder := settings.data):
        raise DatasetError("Pass --data, a folder with named/euro/50 and the like.")
    examples = list(_named(folder))
    if missing := [c.name for i, c in enumerate(KNOWN) if all(e.group != c.name for e in examples)]:
        raise DatasetError(f"{folder / 'named/euro'} has no picture of a {missing[0]} coin.")
    for path, source, rgb, labels in _unnamed(folder):
        classes = EURO if path.name.startswith(settings.euro_prefixes) else FOREIGN
        regions = [Region(patch.rings()[:1], [], 1) for patch in split_labels(labels).values()]
        coins = [
            coin
            for coin in measure(regions, labels.shape)
            if coin.shortest_px >= SMALLEST_COIN and not (coin.covered or coin.cut_off)
        ]
        name = path.relative_to(folder).as_posix()
        examples += [Example(disc, classes, name, source) for disc in _discs(rgb, coins)]
    held = {e.path for e in examples if any(fnmatch(e.path, each) for each in settings.hold_back)}
    return [e for e in examples if e.path not in held], [e for e in examples if e.path in held]


def _named(folder: Path) -> Iterator[Example]:
    segmenter = Segmenter(device="cpu")
    for path in find_images(folder / "named"):
        key, cents = path.parts[-3:-1]
        try:
            [kind] = [c for c in read_currency(key).coins if c.value == int(cents) / 100]
        except ValueError:
            raise DatasetError(f"{path} is not in a folder such as named/euro/50.") from None
        known = kind in KNOWN
        index = KNOWN.index(kind) if known else len(KNOWN) + LOOKS.index(str(kind.metal))
        crop = open_image(path).rgb()
        rgb = np.pad(crop, [(len(crop) // 4,) * 2] * 2 + [(0, 0)], "edge")
        found = [c for c in segmenter.segment(rgb).coins if c.diameter_px > 0.6 * len(crop)]
        for disc in _discs(rgb, sorted(found, key=lambda coin: coin.area_px)[-1:]):
            name = path.relative_to(folder).as_posix()
            yield Example(disc, np.equal(CLASSES, index), name, kind.name if known else key)


def _unnamed(folder: Path) -> Iterator[tuple[Path, str, Array, Array]]:
    for photo in read_dataset(folder / "train") if (folder / "train").is_dir() else []:
        scene = photo.load()
        yield photo.path, photo.source, scene.rgb, scene.labels
    for path in find_images(folder / "faces"):
        rgba = np.pad(
            np.asarray(open_image(path).decode().convert("RGBA")), [(4, 4), (4, 4), (0, 0)]
        )
        yield path, "faces", rgba[..., :3].copy(), (rgba[..., 3] > 127).astype(np.uint8)


def _discs(rgb: Array, coins: Sequence[Coin]) -> list[Array]:
    if not coins:
        return []
    pyramid, discs = Pyramid(open_image(rgb)), discs_of(coins)
    return [cut_disc(pyramid, *each) for each in zip(discs.centres, discs.axes, strict=True)]


def _drawn_examples(rng: Generator) -> list[Example]:
    pyramids = (
        Pyramid(open_image(draw_face(rng, plain=True).sizes[0][..., :3].copy()))
        for _ in range(DRAWN_FACES)
    )
    place = np.full(2, sprites.SIDE / 2), np.eye(2) * sprites.RADIUS
    return [Example(cut_disc(pyramid, *place), None, "", "drawn") for pyramid in pyramids]


def stream(examples: Sequence[Example], size: int, rng: Generator) -> Stream:
    """Strips, and targets (size, 2, classes): where the probability goes, or is spread evenly."""
    examples = [*examples, *_drawn_examples(rng)]
    chances = _chances(examples)
    others = [e.disc for e in examples if e.classes is None or e.classes[FOREIGN].any()]
    while True:
        chosen = rng.choice(len(examples), size, p=chances)
        varied = (_vary(rng, examples[index], pick(rng, others)) for index in chosen)
        strips, targets = zip(*varied, strict=True)
        yield np.array(strips), np.array(targets, np.float32)


def _chances(examples: Sequence[Example]) -> Array:
    def kind(example: Example) -> str:
        if example.classes is None:
            return "drawn"
        return (
            "foreign"
            if example.classes[FOREIGN].any()
            else "euro"
            if example.classes.sum() > 1
            else "named"
        )

    shares = {"named": 0.63, "euro": 0.05, "foreign": 0.27, "drawn": 0.05}
    counts = Counter((kind(example), example.group) for example in examples)
    kinds = np.array([kind(example) for example in examples])
    # Denominations come about equally often; sources by the root of their size.
    powers = np.where(kinds == "named", -0.85, -0.5)
    chances: Array = np.array([counts[kind(e), e.group] for e in examples]) ** powers
    for name in set(kinds):
        chances[kinds == name] *= shares[name] / chances[kinds == name].sum()
    return np.asarray(chances / chances.sum())


def _vary(rng: Generator, example: Example, other: Array) -> tuple[Array, Array]:
    disc, classes = example.disc.astype(np.float32), example.classes
    targets = np.zeros((2, len(CLASSES)))
    if classes is not None and classes[EURO].sum() == 1 and rng.random() < 0.15:
        disc = _with_other_centre(rng, disc, other)
    # Foreign coins are recast in the euro's metals, so that only its design tells a euro. Euros
    # are recast in their own, so that the recasting tells nothing.
    if classes is None:
        look = int(rng.integers(len(LOOKS)))
        disc, targets[1] = _recast(rng, disc, look), look == LOOK_OF_CLASS
    elif classes[FOREIGN].any() and rng.random() < 0.6:
        look = int(rng.choice(len(LOOKS), p=[0.27, 0.3, 0.19, 0.12, 0.12]))
        disc, targets[0] = _recast(rng, disc, look), FOREIGN & (look == LOOK_OF_CLASS)
    elif classes.sum() == 1 and rng.random() < 0.4:
        disc, targets[0] = _recast(rng, disc, int(LOOK_OF_CLASS[classes][0])), classes
    else:
        targets[0] = classes
    disc = _relight(rng, disc, blank=classes is None and rng.random() < 0.25)
    # Other grounds and neighbours, since each source has its own.
    if rng.random() < 0.6:
        disc[rng.uniform(0.99, 1.03) < _DISTANCE] = rng.uniform(10, 240) * rng.uniform(0.8, 1.2, 3)
    if rng.random() < 0.08:
        np.copyto(disc, other, where=(np.hypot(_X - rng.uniform(1.3, 2), _Y) < 1)[..., None])
    slip = rng.normal(0, rng.choice([0.008, 0.02]), (2, 3))
    rgb = _photograph(rng, disc, shrink=0.1 if example.path.startswith("train") else 0.45)
    return standardise(unroll(rgb, rng.uniform(0, 2 * np.pi), slip)), targets


def _with_other_centre(rng: Generator, disc: Array, other: Array) -> Array:
    """Each country strikes its own design, and the pictures hold few of them."""
    centre = ((rng.uniform(0.62, 0.75) - _DISTANCE) * 12).clip(0, 1)
    relief = _relief(other.astype(np.float32))[..., None]
    return sprites.blend(
        disc, relief * cv2.mean(disc, (centre > 0.9).astype(np.uint8))[:3], centre
    ).astype(np.float32)


def _relief(disc: Array) -> Array:
    grey = cv2.cvtColor(disc, cv2.COLOR_RGB2GRAY) + 8
    return np.asarray(grey / cv2.blur(grey, (17, 17)))


def _recast(rng: Generator, disc: Array, look: int) -> Array:
    strength = rng.uniform(0.45, 1.35)
    grey = cv2.cvtColor(disc, cv2.COLOR_RGB2GRAY)
    # Glints are paler than the metal around them.
    levels = np.arange(256)[:, None, None]
    depth = strength * (1 - rng.uniform(0, 0.8) * (levels / 255) ** 2)
    ring, *centre = (
        cv2.applyColorMap(
            grey.astype(np.uint8),
            (levels * np.exp(depth * TINTS[metal] + rng.normal(0, 0.015, 3)))
            .clip(0, 255)
            .astype(np.uint8),
        ).astype(np.float32)
        for metal in LOOKS[look].split("/")
    )
    if centre:
        inside = (rng.uniform(0.68, 0.74) > _DISTANCE)[..., None]
        np.copyto(ring, centre[0] * rng.uniform(0.88, 1.12), where=inside)
    return ring


def _relight(rng: Generator, disc: Array, blank: bool) -> Array:
    """Another lamp. Relief shows bright on dark or dark on bright, by where the lamp stands."""
    power = 0 if blank else rng.uniform(0.6, 1.4) * (-0.8 if rng.random() < 0.2 else 1)
    stains = sprites.noise(rng, 3, DISC_SIDE) * rng.uniform(0, 0.25)
    stains += sprites.noise(rng, int(rng.integers(6, 30)), DISC_SIDE) * rng.uniform(0, 0.07)
    light = cv2.exp(cv2.log(_relief(disc)) * float(power - 1) + stains)
    saturation = np.exp(rng.normal(-0.05, 0.25))
    cast = np.exp(
        rng.normal(0, rng.choice([0.04, 0.11])) * np.array([1, 0, -1.3]) + rng.normal(0, 0.018, 3)
    )
    exposure = (rng.uniform(70, 200) / (disc.mean() + 8)) ** rng.random()
    mix = (np.eye(3) * saturation + (1 - saturation) / 3) * cast[:, None] * exposure
    return cv2.transform(disc * cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), mix)


def _photograph(rng: Generator, disc: Array, shrink: float) -> Array:
    """Blurred, sharpened, compressed or, by the chance `shrink`, as small as in a whole photo."""
    rgb: Array = disc.clip(0, 255).astype(np.uint8)
    if rng.random() < shrink:
        side = int(rng.integers(44, DISC_SIDE))
        rgb = cv2.resize(cv2.GaussianBlur(rgb, (3, 3), 40 / side), (side, side))
    if rng.random() < 0.3:
        sharpness = rng.uniform(-1, 1)
        soft = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.7, 1.5))
        rgb = cv2.addWeighted(rgb, 1 + sharpness, soft, -sharpness, 0)
    if rng.random() < 0.4:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 92))]
        rgb = np.asarray(cv2.imdecode(cv2.imencode(".jpg", rgb, quality)[1], cv2.IMREAD_COLOR))
    return cv2.resize(rgb, (DISC_SIDE, DISC_SIDE))
