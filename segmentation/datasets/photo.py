"""What every label format is read into."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from segmentation.errors import CoinsegError, DatasetError
from segmentation.geometry.patches import Array, Patch, Shape, split_labels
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

    def load(self) -> Scene:
        try:
            rgb = open_image(self.path).rgb()
        except CoinsegError as error:
            raise DatasetError(f"{self.path}: {error}") from error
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


def polygon(points: ArrayLike, shape: Shape) -> Patch:
    corners = np.asarray(points, np.float64).reshape(-1, 2)
    if len(corners) < 3 or not (np.abs(corners) < 1e7).all():
        raise ValueError("a polygon needs three or more corners, all of them numbers")
    return Patch.from_rings([corners], shape)


def stack_labels(regions: Iterable[tuple[Sequence[Patch], bool]], shape: Shape) -> Array:
    """Labels from each region's pieces and whether to ignore it; later regions lie on top."""
    labels = np.zeros(shape, np.int32)
    for number, (pieces, ignored) in enumerate(regions, 1):
        for piece in pieces:
            under = labels[piece.window]
            under[piece.mask & (under == 0) if ignored else piece.mask] = (
                UNKNOWN if ignored else number
            )
    return labels
