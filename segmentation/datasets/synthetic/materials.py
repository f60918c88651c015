"""The faces, props and backgrounds that scenes are made from: drawn, plus any photographed ones."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from segmentation.datasets.photo import Scene
from segmentation.datasets.synthetic import faces, props, surfaces
from segmentation.datasets.synthetic.sprites import SIDE, Sprite, cut_out
from segmentation.errors import DatasetError
from segmentation.files import find_images
from segmentation.geometry.patches import Array, Patch, Shape, split_labels
from segmentation.imaging.decoding import open_image

DRAWN_FACES = 300
MOST_PURSES = 700
MOST_MINED = 600
MOST_COINS_A_PURSE = 8
BACKGROUND_SIDE_PX = 640


def pick[T](rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


class Materials:
    def __init__(
        self,
        rng: Generator,
        folder: Path | None = None,
        drawn: int = DRAWN_FACES,
        decoys: bool = True,
        held_back: bool = False,
    ) -> None:
        """`folder` may hold `faces/` (cut-outs with alpha), `backgrounds/` and `no-coins/`.

        Every tenth file of each is never trained on; with `held_back`, only those are used.
        """
        self.decoys = decoys
        self.drawn_faces = [faces.draw_face(rng) for _ in range(drawn)]
        self.props = [pick(rng, props.ROUND)(rng) for _ in range(2 * drawn)]
        self.sticks = [props.stick(rng) for _ in range(20)]
        self.holders = [props.holder(rng) for _ in range(drawn // 3 + 1)]
        self.faces: list[Sprite] = []
        self.purses: list[list[Sprite]] = []  # each holds one photo's coins, under one light
        self.backgrounds: list[Array] = []
        self.negatives: list[Array] = []
        self.mined: deque[Array] = deque(maxlen=MOST_MINED)  # coinless crops that fooled the model
        self.lures: deque[Sprite] = deque(maxlen=MOST_MINED)  # the things in them that did
        if folder:
            self._read(rng, folder, held_back)

    def _read(self, rng: Generator, folder: Path, held_back: bool) -> None:
        for path in material_files(folder / "faces", held_back):
            rgba = read_cut_out(path)
            shown = split_labels((rgba[..., 3] > 127).astype(np.uint8)).values()
            self.faces += [cut_out(np.ascontiguousarray(rgba[..., :3]), coin) for coin in shown]
        self.faces *= 3  # half stay as photographed
        self.faces += [
            faces.restrike(rng, pick(rng, self.faces), pick(rng, self.faces)) for _ in self.faces
        ]
        self.backgrounds, self.negatives = (
            [read_small(path) for path in material_files(folder / name, held_back)]
            for name in ("backgrounds", "no-coins")
        )
        for photo in self.negatives[::2]:
            view = random_view(rng, photo, SIDE)
            # A dull disc is just what a worn coin looks like, so only colourful ones are decoys.
            if np.ptp(view, axis=2).std() > 25:
                self.props.append(props.badge(rng, view))
        if not (self.faces or self.backgrounds or self.negatives or held_back):
            raise DatasetError(f"{folder} has no images in faces/, backgrounds/ or no-coins/.")

    def collect(self, scene: Scene) -> list[Sprite]:
        """Keep a labelled photo's whole coins as a purse, and return it."""
        if len(self.purses) >= MOST_PURSES:
            return []
        whole = [
            c for c in split_labels(scene.labels).values() if is_whole(c, scene.labels.shape, 40)
        ]
        purse = [cut_out(scene.rgb, coin) for coin in whole[:MOST_COINS_A_PURSE]]
        if purse:
            self.purses.append(purse)
        return purse

    def purse(self, rng: Generator) -> Sequence[Sprite]:
        kind = rng.random()
        if self.purses and kind < 0.4:
            return [face for _ in range(rng.choice([1, 1, 4])) for face in pick(rng, self.purses)]
        return self.faces if self.faces and kind < 0.9 else self.drawn_faces

    def prop(self, rng: Generator) -> Sprite:
        return pick(rng, self.lures if self.lures and rng.random() < 0.3 else self.props)

    def background(self, rng: Generator, side: int) -> Array:
        kind = rng.random()
        photos = self.negatives if kind < 0.2 else self.backgrounds if kind < 0.6 else []
        return (
            random_view(rng, pick(rng, photos), side)
            if photos
            else surfaces.draw_surface(rng, side)
        )


def random_view(rng: Generator, rgb: Array, side: int, closest: float = 0.07) -> Array:
    """A square part of a picture at a random zoom, and sometimes in other colours."""
    span = max(1, round(min(rgb.shape[:2]) * closest ** rng.random() ** 1.5))
    top, left = (rng.integers(length - span + 1) for length in rgb.shape[:2])
    part = cv2.resize(
        rgb[top : top + span, left : left + span],
        (2 * side, 2 * side),
        interpolation=cv2.INTER_CUBIC,
    )
    view = cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA)
    return view.take(rng.permutation(3), axis=2) if rng.random() < 0.25 else view


def material_files(folder: Path, held_back: bool) -> list[Path]:
    return [path for n, path in enumerate(find_images(folder), 1) if (n % 10 == 0) == held_back]


def read_cut_out(path: Path) -> Array:
    """(H, W, 4) uint8."""
    with Image.open(path) as image:
        return np.asarray(image.convert("RGBA"))


def read_small(path: Path) -> Array:
    picture = Image.fromarray(open_image(path).rgb())
    picture.thumbnail((BACKGROUND_SIDE_PX, BACKGROUND_SIDE_PX))
    return np.asarray(picture)


def is_whole(coin: Patch, shape: Shape, least_px: int) -> bool:
    """Large enough, clear of the frame, and round, so that nothing covers it."""
    height, width = coin.mask.shape
    is_inside = 0 < coin.top < shape[0] - height and 0 < coin.left < shape[1] - width
    if min(height, width) < max(least_px, 0.88 * max(height, width)) or not is_inside:
        return False
    _, radius = cv2.minEnclosingCircle(coin.rings()[0].astype(np.float32))
    return bool(coin.area > 0.87 * np.pi * radius**2)
