"""Synthetic scenes as whole photos, and as a data folder with one mask value a coin."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from segmentation.datasets.photo import UNKNOWN, Scene
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.scenes import draw_scene
from segmentation.files import require_empty
from segmentation.geometry.classes import IGNORE

COIN_SHARES = (0.1, 0.24)  # of the scene's side


def draw_photos(count: int, side: int, seed: int, folder: Path | None = None) -> Iterator[Scene]:
    rng = np.random.default_rng(seed)
    materials = Materials(rng, folder, drawn=min(300, 20 + 5 * count))
    for _ in range(count):
        yield draw_scene(rng, materials, side, side * rng.uniform(*COIN_SHARES))


def write_scenes(out: Path, count: int, side: int, seed: int, folder: Path | None = None) -> None:
    write_dataset(out, tqdm(draw_photos(count, side, seed, folder), "Drawing", count, disable=None))


def write_dataset(out: Path, scenes: Iterable[Scene]) -> None:
    require_empty(out)
    for name in ("images", "masks"):
        (out / name).mkdir(parents=True)
    for number, scene in enumerate(scenes):
        Image.fromarray(scene.rgb).save(out / "images" / f"scene-{number:04d}.jpg", quality=92)
        values = np.where(scene.labels == UNKNOWN, IGNORE, scene.labels).astype(np.uint8)
        Image.fromarray(values).save(out / "masks" / f"scene-{number:04d}.png")
