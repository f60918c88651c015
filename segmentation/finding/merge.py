"""Of the candidates that several views give for one place, the best."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from segmentation.finding.candidates import IDEAL_PX, Candidate, Overlaps, column
from segmentation.finding.score import SURE
from segmentation.geometry.patches import Array


def merge(candidates: Sequence[Candidate], odds: Array, overlaps: Overlaps) -> Array:
    """The indices of those that stay: the surer, the better seen, and the whole before a part."""
    misfit = np.abs(np.log(column(candidates, "seen_px") / IDEAL_PX))
    rank = np.minimum(odds, SURE) - misfit + np.log(column(candidates, "size"))
    rivals = defaultdict(list)
    for one, *rest in zip(*(part.tolist() for part in vars(overlaps).values()), strict=True):
        rivals[one].append(rest)
    kept: set[int] = set()
    for index in np.lexsort([-rank, odds < 0]).tolist():
        shares = [(own, theirs) for other, own, theirs in rivals[index] if other in kept]
        # A stray piece may lie under several coins, and under no one of them by half.
        if sum(own for own, _ in shares) <= 0.5 and all(theirs <= 0.5 for _, theirs in shares):
            kept.add(index)
    return np.array(sorted(kept), np.intp)
