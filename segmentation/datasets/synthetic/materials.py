"""The faces, props and backgrounds that scenes are made from: drawn, plus any photographed ones."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from segmentation.datasets.photo import Scene
from segmentation.datasets.synthetic import faces, props, surfaces
from segmentation.datasets.synthetic.sprites import SIDE, Sprite, cut_out
from segmentation.errors import DatasetError
from segmentation.files import find_images
from segmentation.geometry.patches import Array, Patch, split_labels, widen
from segmentation.imaging.decoding import open_image

T = TypeVar("T")
MOST_PURSES = 700
MOST_MINED = 600
MOST_COINS_A_PURSE = 8
BACKGROUND_SIDE_PX = 640


def pick(rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


class Materials:
    def __init__(
        self, rng: Generator, folder: Path | None = None, drawn: int = 300, decoys: bool = True
    ) -> None:
        """`folder` may hold `faces/` (cut-outs with alpha), `backgrounds/` and `no-coins/`."""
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
        if folder:
            self._read(rng, folder)

    def _read(self, rng: Generator, folder: Path) -> None:
        for path in find_images(folder / "faces"):
            rgba = np.asarray(open_image(path).decode().convert("RGBA"))
            shown = split_labels((rgba[..., 3] > 127).astype(np.uint8)).values()
            self.faces += [cut_out(np.ascontiguousarray(rgba[..., :3]), coin) for coin in shown]
        self.faces *= 3  # half stay as photographed
        self.faces += [
            faces.restrike(rng, pick(rng, self.faces), pick(rng, self.faces)) for _ in self.faces
        ]
        self.backgrounds = [_read_small(path) for path in find_images(folder / "backgrounds")]
        self.negatives = [_read_small(path) for path in find_images(folder / "no-coins")]
        for photo in self.negatives * 2:
            view = random_view(rng, photo, SIDE)
            # A dull disc is just what a worn coin looks like, so only colourful ones are decoys.
            if np.ptp(view, axis=2).std() > 25:
                self.props.append(props.badge(rng, view))
        if not (self.faces or self.backgrounds or self.negatives):
            raise DatasetError(f"{folder} has no images in faces/, backgrounds/ or no-coins/.")

    def collect(self, scene: Scene) -> list[Sprite]:
        """Keep a labelled photo's whole coins as a purse, and return it."""
        if len(self.purses) >= MOST_PURSES:
            return []
        whole = [coin for coin in split_labels(scene.labels).values() if _is_whole(coin, scene)]
        purse = [cut_out(scene.rgb, coin) for coin in whole[:MOST_COINS_A_PURSE]]
        if purse:
            self.purses.append(purse)
        return purse

    def purse(self, rng: Generator) -> Sequence[Sprite]:
        kind = rng.random()
        if self.purses and kind < 0.5:
            return [face for _ in range(rng.choice([1, 1, 4])) for face in pick(rng, self.purses)]
        return self.faces if self.faces and kind < 0.9 else self.drawn_faces

    def background(self, rng: Generator, side: int) -> Array:
        kind = rng.random()
        photos = self.negatives if kind < 0.2 else self.backgrounds if kind < 0.6 else []
        return (
            random_view(rng, pick(rng, photos), side)
            if photos
            else surfaces.draw_surface(rng, side)
        )


def random_view(rng: Generator, rgb: Array, side: int) -> Array:
    """A square part of a picture at a random zoom, as (side, side, 3)."""
    span = max(1, round(min(rgb.shape[:2]) * 0.07 ** rng.random() ** 1.5))
    top, left = (rng.integers(length - span + 1) for length in rgb.shape[:2])
    part = cv2.resize(
        rgb[top : top + span, left : left + span],
        (2 * side, 2 * side),
        interpolation=cv2.INTER_CUBIC,
    )
    return cv2.resize(part, (side, side), interpolation=cv2.INTER_AREA)


def _read_small(path: Path) -> Array:
    picture = Image.fromarray(open_image(path).rgb())
    picture.thumbnail((BACKGROUND_SIDE_PX, BACKGROUND_SIDE_PX))
    return np.asarray(picture)


def _is_whole(coin: Patch, scene: Scene) -> bool:
    """Large enough, clear of the frame, and round, so that nothing covers it."""
    height, width = coin.mask.shape
    around = scene.labels[widen(coin.window, 1, scene.labels.shape)]
    if min(height, width) < max(40, 0.88 * max(height, width)) or around.shape != (
        height + 2,
        width + 2,
    ):
        return False
    _, radius = cv2.minEnclosingCircle(coin.rings()[0].astype(np.float32))
    return bool(coin.area > 0.87 * np.pi * radius**2)
