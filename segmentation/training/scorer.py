"""Fitting a model's scorer and its threshold to how that model really errs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from segmentation.datasets.photo import Scene
from segmentation.datasets.sampling.proposals import coverage
from segmentation.errors import TooLargeError
from segmentation.evaluation.matching import FOUND_IOU
from segmentation.finding.check import CLEAR_PASS
from segmentation.finding.network import Network
from segmentation.finding.score import CHECK_WEIGHTS, DEFAULT_WEIGHTS, score
from segmentation.finding.stage import Findings, find
from segmentation.geometry.patches import Array
from segmentation.imaging.decoding import open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import ModelInfo
from segmentation.training.logistic import fit_logistic

# How many candidates' worth the default weights count for. Trials are drawn or were trained on, so
# a free fit is too trusting on new photos.
TRUST = 1500.0
ENOUGH = 25_000  # candidates
MOST_MISJUDGED = 0.1  # of the photos: past this, the model's "coins" are not what the check knows
THRESHOLDS = np.linspace(0.5, 0.7, 5)  # what is likelier not a coin is never given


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
        ious, _, unlabelled = coverage(candidate, scene.labels, areas)
        truth.append(np.nan if unlabelled > 0.5 else ious.max() > FOUND_IOU)
    return Trial(found, np.array(truth, np.float64)) if truth else None


def fit_trials(trials: list[Trial]) -> tuple[dict[str, float], float]:
    start = DEFAULT_WEIGHTS | (CHECK_WEIGHTS if _check_knows_them(trials) else {})
    features = {name: np.concatenate([t.found.features[name] for t in trials]) for name in start}
    truth = np.concatenate([trial.truth for trial in trials])
    # A heap's hundred coins do not tell a hundred times as much as a lone one.
    weights = np.concatenate([np.full(len(t.truth), len(t.truth) ** -0.5) for t in trials])
    weights, truth = weights * np.isfinite(truth), np.nan_to_num(truth)
    table, prior = np.column_stack([*features.values()]), np.array([*start.values()])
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


def _check_knows_them(trials: list[Trial]) -> bool:
    """Whether it passes what these photos call coins, which may be tokens, seals or buttons."""
    coins = [trial.found.features["no_coin"][trial.truth == 1] for trial in trials]
    misjudged = [np.median(photo) > CLEAR_PASS for photo in coins if len(photo)]
    return bool(sum(misjudged) < MOST_MISJUDGED * len(misjudged))
