"""Whether a coin is round, by the look of its rim and by how well an ellipse fits its edge."""

import numpy as np

from segmentation.edges.tracing import Traces
from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.patches import Array

TOLERANCE = 0.008  # of the diameter: an edge that strays further hardly pulls on the ellipse
UNFITTED = np.array([1.0, 0, 0, 0])  # the network's own verdict
NOISE, NOISE_PX = 0.001, 0.1


def fit_ellipses(traces: Traces, sizes: Array, extent: Array) -> tuple[Ellipses, Array]:
    """Through each coin's own edge; and (n, 4) features that tell if the coin is that ellipse."""
    x, y = traces.points.real, traces.points.imag
    in_frame = (x > 0.5) & (y > 0.5) & (x < extent[0] - 0.5) & (y < extent[1] - 0.5)
    weights = traces.sure**2 * traces.own**2 * in_frame + 1e-6
    ellipses = Ellipses.fit_most(traces.points, weights, TOLERANCE * sizes + NOISE_PX)
    stray = ellipses.stray(traces.points) / (sizes + NOISE_PX / NOISE) * weights
    usual = stray.sum(axis=1) / weights.sum(axis=1)
    features = [
        traces.round_odds.mean(axis=1),
        np.log(usual / NOISE + 1),
        np.log(stray.max(axis=1) / NOISE + 1),
        np.ones(len(usual)),
    ]
    return ellipses, np.column_stack(features)
