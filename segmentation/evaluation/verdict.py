"""Whether a fine-tuned model beats the shipped one, in plain words."""

import math
from collections.abc import Sequence
from pathlib import Path

from segmentation.evaluation.matching import Matching

BY_CHANCE = 0.05  # the most that a difference may have of being luck


def verdict(shipped: Sequence[Matching], ours: Sequence[Matching], model: Path) -> str:
    """By a sign test over the photos, since the errors within one photo come together."""
    before, after = ([photo.missed + photo.extra for photo in side] for side in (shipped, ours))
    better = sum(a < b for a, b in zip(after, before, strict=True))
    worse = sum(a > b for a, b in zip(after, before, strict=True))
    differing = better + worse
    luck = sum(math.comb(differing, k) for k in range(min(better, worse) + 1)) / 2**differing
    facts = (
        f"On {len(ours)} held-out photos, this model misses or invents {sum(after)} coins and the "
        f"shipped one {sum(before)}. It does better on {better} of them and worse on {worse}.\n"
    )
    if luck > BY_CHANCE or (better > worse) != (sum(after) < sum(before)):
        return facts + (
            "Too few photos differ to tell which is better. Keep to the shipped model, or label "
            f"more photos that it gets wrong. This run's model is {model}."
        )
    if worse > better:
        return facts + "This model is worse. Keep to the shipped one."
    return facts + f"This model is better. Use it: coinseg serve --model {model}"
