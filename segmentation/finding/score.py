"""From a candidate's features to the log-odds that it is one coin. The weights are fitted."""

from collections.abc import Mapping, Sequence

import numpy as np

from segmentation.finding.candidates import IDEAL_PX, Candidate, Overlaps, View, column
from segmentation.geometry.patches import Array

WELL_SEEN = 2.4  # a view serves coins this many times smaller or larger than IDEAL_PX
SMALLEST_COIN_PX, SMALLEST_COIN_SHARE = 16, 0.01  # of the long side: what the docs promise
HOPELESS, SURE = -4.0, 3.0  # log-odds

# For models that were exported before scorers were fitted, and where a fit starts from.
DEFAULT_WEIGHTS = {
    "bias": 0.5, "certainty": 0.8, "scatter": -25.0, "unfilled": -5.0, "lumpy": -50.0,
    "crowded": 0.0, "cut_off": 0.0, "too_small": -2.0, "too_large": -2.0,
    "speck": -2.0, "close_up": 1.0, "second_opinion": 0.3, "within_another": -0.5,
    "company": 0.2, "odd_size": -2.0,
}  # fmt: skip
# Only a fit turns these on, since a model may have been taught things that are not coins.
CHECK_WEIGHTS = {"no_coin": -1.0, "muddled": -0.4, "bad_company": -0.3}


def score(features: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))


def describe(
    candidates: Sequence[Candidate], overlaps: Overlaps, views: Sequence[View], extent: Array
) -> dict[str, Array]:
    """Each feature, for all the candidates of a picture."""
    own = own_features(candidates, extent)
    evidence = first_odds(own).clip(HOPELESS, 2 * SURE)
    checks = {name: column(candidates, name) for name in ("no_coin", "muddled")}
    size = column(candidates, "size")
    company = _company(size, evidence, checks["no_coin"])
    checks["no_coin"] *= np.interp(
        size, (SMALLEST_COIN_PX, 2 * SMALLEST_COIN_PX), (0.25, 1)
    )  # dots
    return own | checks | _other_views(candidates, overlaps, views, evidence) | company


def first_odds(own: Mapping[str, Array]) -> Array:
    return score(own, {name: DEFAULT_WEIGHTS[name] for name in own})


def own_features(candidates: Sequence[Candidate], extent: Array) -> dict[str, Array]:
    """Those that a candidate's own view gives."""
    size, seen_px, certainty, scatter, fill, lumpiness, crowded, cut_off = (
        column(candidates, name)
        for name in (
            "size", "seen_px", "certainty", "scatter", "fill", "lumpiness", "crowded", "cut_off",
        )
    )  # fmt: skip
    lone = (1 - crowded) * (1 - cut_off)
    return {
        "bias": np.ones(len(size)),
        "certainty": certainty,
        "scatter": np.minimum(scatter, 0.3),
        "unfilled": np.maximum(0.35 + 0.15 * lone - fill, 0),
        "lumpy": np.minimum(lumpiness, 0.03) * lone,
        "crowded": crowded,
        "cut_off": cut_off,
        "too_small": np.log(IDEAL_PX / WELL_SEEN / seen_px).clip(0),
        "too_large": np.log(seen_px / IDEAL_PX / WELL_SEEN).clip(0),
        "speck": np.log(1.5 * smallest_coin(extent) / size).clip(0),
        "close_up": (size > extent.min() / 2) * 1.0,
    }


def smallest_coin(extent: Array) -> float:
    return max(SMALLEST_COIN_PX, SMALLEST_COIN_SHARE * float(extent.max()))


def covers(views: Sequence[View], boxes: Array) -> Array:
    """(candidates, views): whether each box lies in each view."""
    frames = np.array([view.box for view in views]) + np.repeat([-1, 1], 2)
    return np.asarray(((boxes[:, None] - frames) * np.repeat([1, -1], 2) >= 0).all(axis=2))


def _other_views(
    candidates: Sequence[Candidate], overlaps: Overlaps, views: Sequence[View], evidence: Array
) -> dict[str, Array]:
    """What the views that could have seen the same coin made of that place."""
    widths = np.outer(column(candidates, "size"), [view.scale for view in views])
    could_see = covers(views, column(candidates, "box"))
    could_see &= np.abs(np.log(widths / IDEAL_PX)) < np.log(WELL_SEEN)
    numbers = {view: number for number, view in enumerate(views)}
    could_see[np.arange(len(widths)), [numbers[c.view] for c in candidates]] = False

    def strongest(chosen: Array, otherwise: Array) -> Array:
        np.maximum.at(otherwise, overlaps.one[chosen], evidence[overlaps.other[chosen]])
        return otherwise

    inside = overlaps.of_one > 0.5
    second = strongest(inside & (overlaps.of_other > 0.5), np.full(len(widths), HOPELESS))
    return {
        "second_opinion": np.where(could_see.any(axis=1), second, np.maximum(second, 0) / 2),
        "within_another": strongest(inside & (overlaps.of_other < 0.5), np.zeros(len(widths))),
    }


def _company(size: Array, evidence: Array, no_coin: Array) -> dict[str, Array]:
    """Coins come with others of their size, and so do tablets and the stones of a game."""
    bins = np.rint(4 * np.log2(size / size.min())).astype(np.intp)
    alike = np.abs(bins[:, None] - np.arange(bins.max() + 1)) <= 2
    weights = 1 / (1 + np.exp(-evidence - 1))
    good, bad, count = (
        alike @ np.bincount(bins, w) - w for w in (weights * evidence, weights * no_coin, weights)
    )
    sure = size[evidence > SURE]
    oddness = np.maximum(sure.min() / size, size / sure.max()) if len(sure) else np.ones(len(size))
    return {
        "company": good / (count + 0.5),
        "bad_company": bad / (count + 0.5),
        "odd_size": np.log(oddness / 1.2).clip(0, 0.7),
    }
