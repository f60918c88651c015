"""Which photos a run holds out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from segmentation.datasets.photo import LabelledPhoto
from segmentation.errors import DatasetError


def split_photos(photos: Sequence[LabelledPhoto], share: float, seed: int) -> list[LabelledPhoto]:
    """The photos to hold out, by the seed alone: whole sources, where some are small enough."""
    if len(photos) == 1:
        raise DatasetError("Training needs at least two photos, since one is held out.")
    wanted = min(len(photos) - 1, max(1, round(share * len(photos))))
    shuffled = [photos[index] for index in np.random.default_rng(seed).permutation(len(photos))]
    sizes, sources, room = Counter(photo.source for photo in shuffled), set(), wanted
    for source, size in sizes.items():
        if size <= room:
            sources.add(source)
            room -= size
    return [p for p in shuffled if p.source in sources] if room <= wanted / 2 else shuffled[:wanted]
