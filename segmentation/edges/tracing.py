"""One pass of the edge network along many rings."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from segmentation import pretrained
from segmentation.edges.strips import ACROSS, OVERLAP, OWN, ROUND, Guides, Pass, as_inputs
from segmentation.geometry.patches import Array
from segmentation.geometry.rings import as_complex, as_corners
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import METADATA_KEY
from segmentation.sessions import open_session

BATCH = 16  # strips; more would leave the processor's cache
RINGS_AT_ONCE = 64
ENLARGEMENT = 3.0  # a coin is read this much smaller than its pass would like, to spare a decode
PAST_FRAME_PX = 2  # a cut-off coin is traced just past the frame, and then cut straight
OVERSHOOT_PX = 0.06  # of the pixels that it reads: its median error on drawn scans
PEAK = np.array([[0.5, 1, 1, 1, 0.5]], np.float32)  # the columns that count as one place
_COLUMNS = np.arange(ACROSS, dtype=np.float32)


@dataclass(frozen=True)
class Traces:
    """Each is (rings, places)."""

    points: Array  # complex
    moved: Array  # from the guide: -1 is as far into the metal as the strip goes, and 1 as far out
    sure: Array  # the probability that the edge is here
    own: Array  # the probability that it is the coin's own edge, with nothing on top
    round_odds: Array
    in_frame: Array  # past the picture's frame, there is no edge to see


class EdgeNetwork:
    def __init__(self, threads: int = 1, model: Path = pretrained.EDGE_MODEL) -> None:
        self.session = open_session(model.read_bytes(), threads)
        stored = json.loads(self.session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        self.roundness = np.array(stored["roundness"])  # the weights of `fit_ellipses`' features

    def __call__(self, strips: Array) -> Array:
        parts = (as_inputs(strips[at : at + BATCH]) for at in range(0, len(strips), BATCH))
        return np.concatenate([self.session.run(None, p)[0][:, OVERLAP:-OVERLAP] for p in parts])


def trace(
    network: EdgeNetwork,
    pyramid: Pyramid,
    rings: Sequence[Array] | Array,
    sizes: Array,
    step: Pass,
) -> Traces:
    """`sizes` is (n, 1): the diameter of the coin that each ring belongs to."""
    guides = Guides.along(rings, sizes, step)
    places = np.empty((len(sizes), guides.points.shape[1] // 2, ACROSS + 2), np.float32)
    pixels = np.empty((len(sizes), 1))
    # The smallest coin first, so that one decode serves them all.
    halvings = np.floor(np.log2(np.maximum(sizes[:, 0] / step.coin_px, 1)))
    for halving in np.unique(halvings):
        alike = np.flatnonzero(halvings == halving)
        level = pyramid.level(step.coin_px / float(np.median(sizes[alike])), ENLARGEMENT)
        pixels[alike] = level.step
        for rows in np.split(alike, range(RINGS_AT_ONCE, len(alike), RINGS_AT_ONCE)):
            strips = guides[rows].unroll(level.rgb, complex(*level.origin), level.step)
            places[rows] = network(strips).reshape(len(rows), -1, ACROSS + 2)
    columns, sure = _likeliest(places[..., :ACROSS])
    moved = columns * (2 / (ACROSS - 1)) - 1
    # Where the network is unsure, its neighbours along the rim know better.
    weights = sure**3
    moved += (1 - sure) * (_blur(moved * weights) / _blur(weights) - moved)
    moved -= OVERSHOOT_PX * pixels / np.abs(guides.across[:, :1]).clip(1)
    own = 1 / (1 + np.exp(-places[..., OWN].clip(-30, 30)))
    corners = as_corners(guides.at(moved)).clip(-PAST_FRAME_PX, pyramid.extent + PAST_FRAME_PX)
    in_frame = np.minimum(corners, pyramid.extent - corners).min(axis=2) > 0.5
    return Traces(as_complex(corners), moved, sure, own, places[..., ROUND], in_frame)


def _likeliest(logits: Array) -> tuple[Array, Array]:
    """The middle of each row's highest peak, and that peak's probability."""
    odds = cv2.exp(logits.reshape(-1, ACROSS).clip(-60, 60))
    mass, moment = (
        cv2.filter2D(values, -1, PEAK, borderType=cv2.BORDER_CONSTANT)
        for values in (odds, odds * _COLUMNS)
    )
    best = np.arange(0, odds.size, ACROSS) + (mass + odds).argmax(axis=1)
    peak, shape = mass.take(best), logits.shape[:2]
    total = odds @ np.ones(ACROSS, np.float32)
    return (moment.take(best) / peak).reshape(shape), (peak / total).reshape(shape)


def _blur(values: Array) -> Array:
    wrapped = cv2.copyMakeBorder(values, 0, 0, 3, 3, cv2.BORDER_WRAP)
    return cv2.GaussianBlur(wrapped, (7, 1), 1.5)[:, 3:-3]
