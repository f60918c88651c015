"""Photos shrunk to what training needs and parked on disk, so that memory stays bounded."""

import tempfile
import threading
from pathlib import Path

import cv2
import numpy as np
from cachetools import LRUCache

from segmentation.datasets.photo import Scene, coin_size, rescale

LARGEST_COIN_PX = 160  # more detail than this never reaches the network
LARGEST_SIDE_PX = 2048
MEMORY_BYTES = 1_200_000_000


def shrink(scene: Scene) -> Scene:
    size = coin_size(scene) or LARGEST_COIN_PX
    scale = min(LARGEST_COIN_PX / size, max(LARGEST_SIDE_PX / max(scene.labels.shape), 64 / size))
    return rescale(scene, scale) if scale < 1 else scene


class Store:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="coinseg-")
        self._lock = threading.Lock()
        self._recent: LRUCache[int, Scene] = LRUCache(
            MEMORY_BYTES, lambda scene: scene.rgb.nbytes + scene.labels.nbytes
        )
        self._count = 0

    def add(self, scene: Scene) -> int:
        picture, labels = self._paths(self._count)
        cv2.imwrite(picture, scene.rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 98])
        cv2.imwrite(labels, (scene.labels + 1).astype(np.uint16))
        self._count += 1
        return self._count - 1

    def __getitem__(self, index: int) -> Scene:
        with self._lock:
            if index not in self._recent:
                picture, labels = self._paths(index)
                rgb = np.asarray(cv2.imread(picture, cv2.IMREAD_COLOR_RGB))
                numbers = np.asarray(cv2.imread(labels, cv2.IMREAD_UNCHANGED), np.int16) - 1
                self._recent[index] = Scene(rgb, numbers)
            return self._recent[index]

    def close(self) -> None:
        self._folder.cleanup()

    def _paths(self, index: int) -> tuple[str, str]:
        stem = Path(self._folder.name, str(index))
        return f"{stem}.jpg", f"{stem}.png"
