"""A small network's opinion of single candidates, from more pixels than their view had.

It takes `crops`, (N, SIDE, SIDE, 4) uint8: red, green, blue and the candidate's mask, with the
candidate's box in the middle. It gives the logits of the three VERDICTS.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from segmentation.finding.candidates import TINY_PX, Candidate, column
from segmentation.finding.score import HOPELESS, first_odds, own_features
from segmentation.geometry.patches import Array
from segmentation.imaging.pyramid import Pyramid
from segmentation.pretrained import CHECK_MODEL
from segmentation.sessions import open_session
from segmentation.timing import stage

VERDICTS = ("no coin", "one coin", "a part of one, or several")
SIDE, BOX_PX, BATCH, ENOUGH_PASSES = 64, 46, 2, 2
CLEAR_PASS, WORST, BEYOND_DOUBT = 3.0, 8.0, 4.0  # log-odds
PASSED = 2.0  # what a coin may fall short of a clear pass
MOST_STRETCH = 1.8  # a box is made square up to here, which makes a tilted coin round


def check(pyramid: Pyramid, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The doubtful ones, weakest first. Once a few in a row are coins, the rest are spared."""
    if not candidates:
        return []
    odds = first_odds(own_features(candidates, pyramid.extent))
    # The odds of a tiny coin are low until it has been seen closely.
    has_hope = (odds > HOPELESS) | (column(candidates, "seen_px") < TINY_PX)
    shortfalls = np.outer(~has_hope, [WORST, 0])
    waiting = np.flatnonzero(has_hope & (odds < BEYOND_DOUBT))
    waiting = waiting[np.argsort(odds[waiting])]
    passes = 0
    for batch in (waiting[at : at + BATCH] for at in range(0, len(waiting), BATCH)):
        none, one, muddle = verdicts(np.array([crop(pyramid, candidates[n]) for n in batch])).T
        leads = np.column_stack([np.logaddexp(one, muddle) - none, one - muddle])
        shortfalls[batch] = (CLEAR_PASS - leads).clip(0, WORST)
        passes = passes + 1 if (shortfalls[batch, 0] < PASSED).all() else 0
        if passes == ENOUGH_PASSES:
            break
    return [
        replace(candidate, no_coin=no_coin, muddled=muddled) if no_coin or muddled else candidate
        for candidate, (no_coin, muddled) in zip(candidates, shortfalls.tolist(), strict=True)
    ]


def verdicts(crops: Array, model: Path = CHECK_MODEL) -> Array:
    with stage("network"):
        return np.asarray(_session(model).run(None, {"crops": crops})[0])


def crop(pyramid: Pyramid, candidate: Candidate) -> Array:
    left, top, right, bottom = candidate.box
    width, height = right - left, bottom - top
    across, down = (
        max(side, width / MOST_STRETCH, height / MOST_STRETCH) / BOX_PX for side in (width, height)
    )
    x, y = (left + right - across * (SIDE - 1)) / 2, (top + bottom - down * (SIDE - 1)) / 2

    def sample(image: Array, origin: Sequence[float], step: Sequence[float], border: int) -> Array:
        matrix = [
            [across / step[0], 0, (x - origin[0]) / step[0] - 0.5],
            [0, down / step[1], (y - origin[1]) / step[1] - 0.5],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, np.array(matrix), (SIDE, SIDE), flags=flags, borderMode=border)

    level = pyramid.level(min(1 / max(across, down), pyramid.scale_at_hand))
    rgb = sample(level.rgb, level.origin.tolist(), [level.step] * 2, cv2.BORDER_REPLICATE)
    rows, columns = candidate.mask.shape
    mask = candidate.mask * np.uint8(255)
    return cv2.merge(
        [rgb, sample(mask, (left, top), (width / columns, height / rows), cv2.BORDER_CONSTANT)]
    )


@cache
def _session(model: Path) -> onnxruntime.InferenceSession:
    return open_session(model.read_bytes(), 1)
