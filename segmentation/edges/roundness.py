"""Whether a coin is round, by the look of its rim and by how well an ellipse fits its edge."""

from dataclasses import dataclass

import numpy as np

from segmentation.edges.tracing import Traces
from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.patches import Array

TOLERANCE = 0.008  # of the diameter: an edge that strays further hardly pulls on the ellipse
NOISE, NOISE_PX = 0.002, 0.15  # how well an edge can be placed at best
NOTCH = 9  # times the noise: an edge that surely strays this far is not a round coin's
CLEARLY = 2.0  # log-odds: rounding off a hammered coin does more harm than tracing a round one
UNFITTED = np.array([1.0, 0, 0])  # weights that give the network's own verdict


@dataclass(frozen=True)
class Fits:
    ellipses: Ellipses  # through each coin's own edge
    features: Array  # (n, 3): the network's verdict, how far the edge strays on the whole, and 1
    is_notched: Array

    def are_round(self, weights: Array) -> Array:
        return np.asarray((self.features @ weights > CLEARLY) & ~self.is_notched)


def fit_ellipses(traces: Traces, sizes: Array) -> Fits:
    weights = (traces.sure * traces.own) ** 2 * traces.in_frame + 1e-6
    ellipses = Ellipses.fit_most(traces.points, weights, TOLERANCE * sizes + NOISE_PX)
    stray = ellipses.stray(traces.points) / (NOISE * sizes + NOISE_PX)
    usual = np.log1p((stray * weights).sum(axis=1) / weights.sum(axis=1))
    features = np.column_stack([traces.round_odds.mean(axis=1), usual, np.ones(len(usual))])
    return Fits(ellipses, features, (stray * weights**2).max(axis=1) > NOTCH)
