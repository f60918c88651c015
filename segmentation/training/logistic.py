"""The fit behind the scorer and the test of roundness."""

import numpy as np

from segmentation.geometry.patches import Array

NEWTON_STEPS = 40


def fit_logistic(
    features: Array, truth: Array, weights: Array, prior: Array, trust: float | Array
) -> Array:
    """Logistic regression that stays at `prior` until `trust` examples' worth say otherwise."""
    pull = np.diag(trust * 0.25 * np.mean(features**2, axis=0) + 1e-6)
    fitted = prior.astype(np.float64)
    for _ in range(NEWTON_STEPS):
        chances = 0.5 + 0.5 * np.tanh(features @ fitted / 2)
        slope = features.T @ (weights * (chances - truth)) + pull @ (fitted - prior)
        # The floor keeps a step short where the prior is sure, and wrong.
        curve = features.T * (weights * np.maximum(chances * (1 - chances), 0.02)) @ features
        fitted -= np.linalg.solve(curve + pull, slope)
    return fitted
