"""The find stage: a few rounds of plan, detect, check, score and merge."""

from dataclasses import dataclass

import numpy as np

from segmentation.errors import TooLargeError
from segmentation.finding.candidates import Candidate, View, find_overlaps
from segmentation.finding.check import check
from segmentation.finding.detect import detect
from segmentation.finding.merge import merge
from segmentation.finding.network import Network
from segmentation.finding.plan import plan
from segmentation.finding.score import DEFAULT_WEIGHTS, describe, score, smallest_coin
from segmentation.geometry.patches import Array
from segmentation.imaging.limits import MAX_COINS
from segmentation.imaging.pyramid import Pyramid

ROUNDS = (
    4  # enough for tiny coins: an overview, a sweep to find them, one to size them, a close look
)


@dataclass(frozen=True)
class Findings:
    candidates: list[Candidate]  # of every view
    features: dict[str, Array]
    odds: Array
    best: Array  # the indices of those that `merge` kept

    def over(self, probability: float) -> list[tuple[Candidate, float]]:
        chances = 1 / (1 + np.exp(-self.odds))
        return [
            (self.candidates[i], float(chances[i])) for i in self.best if chances[i] > probability
        ]


NOTHING = Findings([], {}, np.zeros(0), np.zeros(0, np.intp))


def find(network: Network, pyramid: Pyramid) -> Findings:
    candidates: list[Candidate] = []
    seen: list[View] = []
    found, least = NOTHING, 0.7 * smallest_coin(pyramid.extent)
    for _ in range(ROUNDS):
        best = [found.candidates[index] for index in found.best]
        views = plan(best, found.odds[found.best], seen, pyramid.extent, pyramid.scale_at_hand)
        if not views:
            break
        for view in views:
            proposed = [c for c in detect(network, pyramid, view) if c.size > least]
            candidates += check(pyramid, proposed)
            if len(candidates) > 4 * MAX_COINS:
                raise TooLargeError(f"The image seems to hold over {MAX_COINS:,} coins. Split it.")
        seen += views
        found = judge(network, candidates, seen, pyramid.extent)
    return found


def judge(
    network: Network, candidates: list[Candidate], views: list[View], extent: Array
) -> Findings:
    if not candidates:
        return NOTHING
    overlaps = find_overlaps(candidates)
    features = describe(candidates, overlaps, views, extent)
    odds = score(features, network.info.scorer or DEFAULT_WEIGHTS)
    return Findings(list(candidates), features, odds, merge(candidates, odds, overlaps))
