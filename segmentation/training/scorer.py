"""Fitting a model's scorer and its threshold to how that model really errs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from segmentation.datasets.photo import UNKNOWN, Scene
from segmentation.errors import TooLargeError
from segmentation.evaluation.matching import FOUND_IOU
from segmentation.finding.network import Network
from segmentation.finding.score import DEFAULT_WEIGHTS, score
from segmentation.finding.stage import Findings, find
from segmentation.geometry.patches import Array, Patch
from segmentation.imaging.decoding import open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import ModelInfo
from segmentation.training.logistic import fit_logistic

TRUST = 100.0  # how many candidates' worth the default weights count for
ENOUGH = 25_000  # candidates
THRESHOLDS = np.linspace(0.3, 0.7, 9)


@dataclass(frozen=True)
class Trial:
    found: Findings
    truth: Array  # for each candidate: 1 if it is a coin, 0 if not, and NaN if the labels don't say


def fit_scorer(network: Network, photos: Iterable[Scene]) -> ModelInfo:
    """The network's description, with its own scorer."""
    trials, seen = [], 0
    with suppress(TooLargeError):  # a barely trained model sees coins everywhere
        for scene in tqdm(photos, "Fitting", disable=None):
            if trial := try_on(network, scene):
                trials.append(trial)
                if (seen := seen + len(trial.truth)) > ENOUGH:
                    break
    if not trials:
        return network.info
    scorer, threshold = fit_trials(trials)
    return network.info.model_copy(update={"scorer": scorer, "min_score": threshold})


def try_on(network: Network, scene: Scene) -> Trial | None:
    found = find(network, Pyramid(open_image(scene.rgb)))
    areas, truth = np.bincount(scene.labels.clip(0).ravel()), []
    for candidate in found.candidates:
        pieces, holes = candidate.rings()
        patch = Patch.from_rings(pieces + holes, scene.labels.shape)
        under = scene.labels[patch.window][patch.mask]
        shared = np.bincount(under[under > 0], minlength=len(areas))
        is_coin = (shared > FOUND_IOU * (areas + under.size - shared)).any()
        truth.append(np.nan if (under == UNKNOWN).sum() > under.size / 2 else is_coin)
    return Trial(found, np.array(truth, np.float64)) if truth else None


def fit_trials(trials: list[Trial]) -> tuple[dict[str, float], float]:
    features = {
        name: np.concatenate([trial.found.features[name] for trial in trials])
        for name in DEFAULT_WEIGHTS
    }
    truth = np.concatenate([trial.truth for trial in trials])
    # A heap's hundred coins do not tell a hundred times as much as a lone one.
    weights = np.concatenate([np.full(len(t.truth), len(t.truth) ** -0.5) for t in trials])
    weights, truth = weights * np.isfinite(truth), np.nan_to_num(truth)
    table, prior = np.column_stack([*features.values()]), np.array([*DEFAULT_WEIGHTS.values()])
    # A weight that would change its sign is held, so that more evidence never lowers a score.
    trust, is_evidence = np.full(len(prior), TRUST), np.array([name != "bias" for name in features])
    while (
        wrong := is_evidence * prior * (fitted := fit_logistic(table, truth, weights, prior, trust))
        < 0
    ).any():
        trust[wrong] *= 1e6
    scorer = dict(zip(features, fitted.round(4).tolist(), strict=True))
    survives = np.concatenate([np.isin(range(len(t.truth)), t.found.best) for t in trials])
    passes = score(features, scorer) > np.log(THRESHOLDS / (1 - THRESHOLDS))[:, None]
    errors = (passes != truth) @ (weights * survives)
    # The middle of all that do about as well, since the very best is partly chance.
    return scorer, round(float(THRESHOLDS[errors <= 1.03 * errors.min()].mean()), 3)
