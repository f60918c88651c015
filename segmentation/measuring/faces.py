"""What a coin looks like: its metal, and which euro coin it is, by the naming network."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from segmentation.geometry.patches import Array
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.currencies import CURRENCIES, METALS, Denomination
from segmentation.measuring.discs import Discs
from segmentation.pretrained import NAMES_MODEL
from segmentation.sessions import open_session

KNOWN = CURRENCIES["euro"].coins
LOOKS = (*METALS, "brass/silver", "silver/brass")
# The network's classes: each known coin, then any other coin of each look.
LOOK_OF_CLASS = np.array([*(LOOKS.index(str(coin.metal)) for coin in KNOWN), *range(len(LOOKS))])

DISC_SIDE, DISC_RADIUS = 112, 50
RINGS, SPOKES = 48, 192
RADII = np.linspace(0.04, 1.03, RINGS, dtype=np.float32)
_TURNS = np.linspace(0, 2 * np.pi, SPOKES, endpoint=False, dtype=np.float32)
_POLAR = np.dstack([np.outer(RADII, np.cos(_TURNS)), np.outer(RADII, np.sin(_TURNS))])
_LOGS = np.log(np.arange(256, dtype=np.float32) + 8)
_GREY = np.full((3, 3), 1 / 3)
SMALLEST_READABLE = 64  # pixels across; a coin that has fewer at hand is worth decoding again


# Under each light, how often a coin of each look (row) seems to be of each (column). All of a
# photo's coins share one light, so their mistakes go together. Percentages, by judgement.
_WHITE = 100 * np.eye(5)
_WARM = [
    [100, 0, 0, 0, 0], [50, 50, 0, 0, 0], [15, 60, 25, 0, 0], [5, 15, 0, 80, 0], [5, 15, 0, 0, 80],
]  # fmt: skip
_PALE = [
    [40, 30, 30, 0, 0], [0, 40, 60, 0, 0], [0, 0, 100, 0, 0], [0, 0, 30, 70, 0], [0, 0, 30, 0, 70],
]  # fmt: skip
_SEEMS = 0.97 * np.array([_WHITE, _WARM, _PALE]) / 100 + 0.03 / len(LOOKS)
LIGHT_CHANCES = np.array([0.86, 0.07, 0.07])
UNFAMILIAR = 0.12  # the share of designs that mislead the network
FOREIGN_LOOKS = np.array([0.2, 0.27, 0.41, 0.06, 0.06])
MANY_COINS = 20  # past this, sizes say so much that two thirds of each face are enough
BATCH = 8


def read_faces(pyramid: Pyramid, discs: Discs, kinds: Sequence[Denomination]) -> Array:
    """(n, lights, kinds + 1): the likelihood of each coin's picture under each kind, then none."""
    places = zip(discs.centres, discs.axes, strict=True)
    spokes = SPOKES if len(discs.whole) <= MANY_COINS else 2 * SPOKES // 3
    strips = (standardise(unroll(cut_disc(pyramid, *place), 0)[:, :spokes]) for place in places)
    batches = iter(lambda: list(islice(strips, BATCH)), [])
    logs = np.concatenate([class_logs(np.array(batch)) for batch in batches])
    # What shows of a covered or cut-off coin is partly something else.
    classes = np.exp(logs * np.where(discs.whole, 1, 0.6)[:, None])
    members = np.eye(len(LOOKS))[LOOK_OF_CLASS]
    looks = classes @ members / members.sum(axis=0)
    by_look = np.einsum("nj,lij->nli", looks, _SEEMS)
    if tuple(kinds) != KNOWN:
        foreign = by_look @ FOREIGN_LOOKS
        each = [by_look[..., LOOKS.index(k.metal)] if k.metal in LOOKS else foreign for k in kinds]
        return np.dstack([*each, foreign])
    design = (1 - UNFAMILIAR) * (classes - looks[:, LOOK_OF_CLASS])
    seems_itself = _SEEMS[:, LOOK_OF_CLASS, LOOK_OF_CLASS]
    by_class = by_look[..., LOOK_OF_CLASS] + design[:, None] * seems_itself
    return np.dstack([by_class[..., : len(KNOWN)], by_class[..., len(KNOWN) :] @ FOREIGN_LOOKS])


def cut_disc(pyramid: Pyramid, centre: Array, axes: Array) -> Array:
    """(DISC_SIDE, DISC_SIDE, 3) uint8: the coin as if from straight above."""
    size = float(np.trace(axes))
    wanted = 1.6 * DISC_RADIUS / size
    level = pyramid.level(min(wanted, max(pyramid.scale_at_hand, SMALLEST_READABLE / size)))
    linear = axes / (DISC_RADIUS * level.step)
    shift = (centre - level.origin) / level.step - 0.5 - linear.sum(axis=1) * (DISC_SIDE - 1) / 2
    return cv2.warpAffine(
        level.rgb, np.column_stack([linear, shift]), (DISC_SIDE, DISC_SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE,
    )  # fmt: skip


def unroll(disc: Array, turn: float, slip: Array | float = 0) -> Array:
    """(RINGS, SPOKES, 3): turning the coin only shifts this strip, which a network takes in stride.

    `slip` (2, 3), in radii, imitates an inexact outline.
    """
    cos, sin = np.cos(turn), np.sin(turn)
    matrix = (np.array([[cos, -sin, 0], [sin, cos, 0]]) + slip) * DISC_RADIUS
    matrix[:, 2] += (DISC_SIDE - 1) / 2
    places = cv2.transform(_POLAR, matrix)
    return cv2.remap(disc, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def standardise(strip: Array) -> Array:
    """float32 with exposure and contrast taken out, and colour kept."""
    logs = cv2.LUT(strip, _LOGS)
    mean, spread = (float(each.mean()) for each in cv2.meanStdDev(logs))
    gain = 1 / (spread + 0.04)
    matrix = gain * _GREY + 3 * (np.eye(3) - _GREY)
    return cv2.transform(logs, np.column_stack([matrix, np.full(3, -gain * mean)]))


def class_logs(strips: Array, model: Path = NAMES_MODEL) -> Array:
    """(n, classes) log-probabilities for standardised strips."""
    [logits] = _session(model).run(None, {"strips": strips})
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


@cache
def _session(model: Path) -> onnxruntime.InferenceSession:
    return open_session(model.read_bytes(), 1)
