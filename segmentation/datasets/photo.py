"""What every label format is read into."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from segmentation.errors import CoinsegError, DatasetError
from segmentation.geometry.patches import Array, Shape, split_labels
from segmentation.imaging.decoding import open_image

UNKNOWN = -1


@dataclass(frozen=True)
class Scene:
    rgb: Array  # (H, W, 3) uint8
    labels: Array  # (H, W) int32: 0 background, a number for each coin, or UNKNOWN


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo whose pixels and labels stay on disk until `load`."""

    path: Path
    draw_labels: Callable[[Shape], Array]  # from the upright photo's shape
    source: str = ""
    tags: tuple[str, ...] = ()
    in_archive: Path | None = None  # where `path` was unpacked from

    @property
    def name(self) -> str:
        """The same in every run, which the path of an unpacked photo is not."""
        return str(self.in_archive or self.path)

    def load(self) -> Scene:
        try:
            rgb = open_image(self.path).rgb()
        except CoinsegError as error:
            raise DatasetError(f"{self.name}: {error}") from error
        return Scene(rgb, self.draw_labels(rgb.shape[:2]))


def coin_size(scene: Scene) -> float | None:
    sizes = [max(coin.mask.shape) for coin in split_labels(scene.labels).values()]
    return float(np.median(sizes)) if sizes else None


def rescale(scene: Scene, scale: float) -> Scene:
    size = [max(1, round(side * scale)) for side in scene.labels.shape[::-1]]
    rgb = cv2.resize(
        scene.rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    )
    return Scene(rgb, cv2.resize(scene.labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
