"""Naming all of a photo's coins together, with the scale and the table's slope.

Given the names, each coin's log size is linear in the log scale and in the camera's view, so a
Kalman filter gives the likelihood of any naming. A beam search keeps the likeliest namings, each
with its filter; a coin's probabilities then come from what the other coins say in those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segmentation.geometry.patches import Array, Shape
from segmentation.measuring.currencies import Denomination
from segmentation.measuring.discs import Discs
from segmentation.measuring.faces import LIGHT_CHANCES
from segmentation.measuring.plane import Plane, log_sizes

BEAM, BEAM_DEPTH = 120, 12  # namings kept, and how far their log-likelihoods may trail the best
MOST_SEARCHED = 24  # so many coins settle the scale and the plane for the rest
MOST_WEIGHED = 10_000  # namings x coins x kinds, which bounds the last step's time
# Of a photo with clean edges on a hard table, of a worse one, and of coins at several heights.
SIZE_ERRORS, SIZE_ERROR_CHANCES = (0.005, 0.014, 0.05), (0.48, 0.48, 0.04)
# A few sizes are off by several times the error, as where an outline takes in a shadow or a coin
# lies on another, and the odd one by far more.
WILD_CHANCES, WILD_FACTORS = np.array([0.9595, 0.04, 0.0005]), np.array([1, 4, 30])
FIRST_OPINIONS = 4  # coins searched before the chosen ones, so that one slip cannot fix the scale
SCALE_ERROR, UNKNOWN_SCALE_ERROR = 0.004, 2
FOREIGN_SPREAD = 0.2  # of the log diameters of coins at large
FOREIGN_COINS, EARLIER_COINS = 0.1, 5  # as if so many of so many coins had been foreign
FOREIGN_PHOTO = 0.07  # the chance that the whole photo is of another currency
FOREIGN_KINDS = 4  # how readily such a photo shows one more kind of coin


@dataclass(frozen=True)
class Beam:
    """Namings of the coins searched so far. A filter holds the log scale and a change of view."""

    weights: Array  # (b,) log-likelihoods
    plane: Array  # (b,) which of the planes each starts from
    error: Array  # (b,) one of SIZE_ERRORS
    means: Array  # (b, 7)
    covariances: Array  # (b, 7, 7)
    lights: Array  # (b, lights) chances
    kinds: Array  # (b, searched)
    variances: Array  # (b, searched) with which each size went into the filter

    def __getitem__(self, which: Array | slice) -> "Beam":
        return Beam(*(field[which] for field in vars(self).values()))


class Namer:
    """`faces` (n, lights, kinds + 1) are likelihoods; the last kind is a coin of no listed kind."""

    def __init__(
        self,
        kinds: Sequence[Denomination],
        faces: Array,
        discs: Discs,
        planes: Sequence[Plane],
        shape: Shape,
    ) -> None:
        self.faces, self.errors, self.planes = faces, discs.errors, planes
        order = discs.sample(len(faces))
        is_free = faces[order].all(axis=(1, 2))  # a chosen name rules out the others
        first, later = np.split(order[is_free], [FIRST_OPINIONS])
        self.searched = np.concatenate([first, order[~is_free], later])[:MOST_SEARCHED]
        logs = np.log([kind.disc_mm or kind.diameter_mm for kind in kinds])
        self.log_mm = np.append(logs, logs.mean())
        self.spreads = np.append(0 * logs, max(FOREIGN_SPREAD, logs.std())) ** 2
        self.shares = np.array([kind.share for kind in kinds]) / sum(kind.share for kind in kinds)
        sizes, slopes = zip(*(log_sizes(p.view, discs, shape) for p in planes), strict=True)
        self.sizes = np.array(sizes)  # (planes, n)
        self.designs = np.dstack([np.ones_like(self.sizes), -np.array(slopes)])  # (planes, n, 7)

    def solve(
        self, px_per_mm: float | None, reference: tuple[int, float] | None
    ) -> tuple[Array, list[Plane]]:
        """The (n, kinds + 1) chances, and the planes as the names show them.

        `reference` is a coin's index and its millimetres.
        """
        beam = self._start(px_per_mm)
        if reference:
            coin, millimetres = reference
            variance = beam.error**2 + self.errors[coin] ** 2
            beam = self._observe(beam, coin, np.log(millimetres), variance)
        odds = self._as_foreign_photo(beam) + np.log(FOREIGN_PHOTO / (1 - FOREIGN_PHOTO))
        for coin in self.searched:
            beam = self._extend(beam, coin)
        foreign = np.exp(-np.logaddexp(0, np.logaddexp.reduce(beam.weights) - odds))
        chances = self._chances(beam[: 1 + MOST_WEIGHED // self.faces[:, 0].size]) * (1 - foreign)
        chances[:, -1] += foreign
        return chances, list(self.planes) if foreign > 0.5 else self._planes(beam)

    def _start(self, px_per_mm: float | None) -> Beam:
        plane = np.arange(len(self.planes)).repeat(len(SIZE_ERRORS))
        count = len(plane)
        means, covariances = np.zeros((count, 7)), np.zeros((count, 7, 7))
        means[:, 0] = np.log(px_per_mm) if px_per_mm else self.sizes.mean() - self.log_mm[-1]
        covariances[:, 0, 0] = (SCALE_ERROR if px_per_mm else UNKNOWN_SCALE_ERROR) ** 2
        covariances[:, 1:, 1:] = np.array([each.covariance for each in self.planes])[plane]
        weights = np.array([each.log_chance for each in self.planes])[plane]
        weights += np.resize(np.log(SIZE_ERROR_CHANCES), count)
        error, lights = np.resize(SIZE_ERRORS, count), np.tile(LIGHT_CHANCES, (count, 1))
        none = np.zeros((count, 0), int)
        return Beam(weights, plane, error, means, covariances, lights, none, none)

    def _predict(self, beam: Beam, coins: Array | slice) -> tuple[Array, Array]:
        """Each coin's log millimetres by each filter, and their variances, as (b, coins)."""
        designs = self.designs[:, coins][beam.plane]
        logs = self.sizes[:, coins][beam.plane] - (designs @ beam.means[..., None])[..., 0]
        return logs, (designs @ beam.covariances * designs).sum(axis=2)

    def _observe(self, beam: Beam, coin: int, log_mm: Array, variance: Array) -> Beam:
        design = self.designs[beam.plane, coin]
        reach = (beam.covariances @ design[..., None])[..., 0]
        gain = reach / ((reach * design).sum(axis=1) + variance)[:, None]
        miss = self.sizes[beam.plane, coin] - (design * beam.means).sum(axis=1) - log_mm
        covariances = beam.covariances - gain[..., None] * reach[:, None]
        return replace(beam, means=beam.means + gain * miss[:, None], covariances=covariances)

    def _weigh(
        self, beam: Beam, coins: Array | slice, logs: Array, unsure: Array, foreigners: Array
    ) -> tuple[Array, Array]:
        """How well each kind explains each coin, and its size's variance, as (b, coins, kinds)."""
        tame = (beam.error[:, None] ** 2 + self.errors[coins] ** 2)[..., None] + self.spreads
        variances = np.multiply.outer(WILD_FACTORS**2, tame)
        sizes = _normal(logs[..., None] - self.log_mm, variances + unsure[..., None])
        sizes *= WILD_CHANCES[:, None, None, None]
        rate = ((foreigners + FOREIGN_COINS) / (beam.kinds.shape[1] + EARLIER_COINS))[..., None]
        shares = np.concatenate([(1 - rate) * self.shares, rate], axis=-1)
        looks = (beam.lights @ self.faces[coins]).swapaxes(0, 1)
        wildness = WILD_FACTORS[sizes.argmax(axis=0)]
        return (sizes.sum(axis=0) + 1e-30) * shares * looks, tame * wildness**2

    def _extend(self, beam: Beam, coin: int) -> Beam:
        one = slice(coin, coin + 1)
        foreigners = (beam.kinds == len(self.shares)).sum(axis=1, keepdims=True)
        fits, variances = self._weigh(beam, one, *self._predict(beam, one), foreigners)
        parents, kinds = np.nonzero(fits[:, 0])
        weights = beam.weights[parents] + np.log(fits[parents, 0, kinds])
        best = np.argsort(-weights)[:BEAM]
        best = best[weights[best] > weights.max() - BEAM_DEPTH]
        parents, kinds = parents[best], kinds[best]
        beam, variances = beam[parents], variances[parents, 0, kinds]
        lights = beam.lights * self.faces[coin][:, kinds].T
        return replace(
            self._observe(beam, coin, self.log_mm[kinds], variances),
            weights=weights[best],
            lights=lights / lights.sum(axis=1, keepdims=True),
            kinds=np.column_stack([beam.kinds, kinds]),
            variances=np.column_stack([beam.variances, variances]),
        )

    def _chances(self, beam: Beam) -> Array:
        logs, unsure = self._predict(beam, slice(None))
        # Take each searched coin back out of the filter, so that only the others speak of it.
        own = self.searched
        kept = np.maximum(1 - unsure[:, own] / beam.variances, 1e-9)
        logs[:, own] = self.log_mm[beam.kinds] + (logs[:, own] - self.log_mm[beam.kinds]) / kept
        unsure[:, own] /= kept
        is_foreign = np.zeros(logs.shape)
        is_foreign[:, own] = beam.kinds == len(self.shares)
        others = is_foreign.sum(axis=1, keepdims=True) - is_foreign
        fits, _ = self._weigh(beam, slice(None), logs, unsure, others)
        return np.tensordot(_shares(beam.weights), fits / fits.sum(axis=2, keepdims=True), 1)

    def _planes(self, beam: Beam) -> list[Plane]:
        shares = _shares(beam.weights)
        return [
            Plane(plane.view + mine @ beam.means[:, 1:] / chance, plane.covariance, np.log(chance))
            for index, plane in enumerate(self.planes)
            if (chance := (mine := shares * (beam.plane == index)).sum())
        ]

    def _as_foreign_photo(self, beam: Beam) -> float:
        """The log-likelihood of coins of an unknown currency, which repeat as ours do."""
        looks = self.faces[self.searched, :, -1]
        if not looks.all():
            return -np.inf
        best = beam[beam.weights.argsort()[-1:]]
        [logs], [unsure] = self._predict(best, self.searched)
        logs, earlier = logs - self.log_mm[-1], np.arange(len(logs))
        # A new kind's size is like the earlier coins', as far as the scale is unknown.
        unsure = 1 / (1 / unsure[0] + earlier / self.spreads[-1])
        expected = unsure * (logs.cumsum() - logs) / self.spreads[-1]
        new = _normal(logs - expected, unsure + self.spreads[-1]) + 1e-30
        errors = self.errors[self.searched] ** 2 + np.prod(SIZE_ERRORS[:2])
        again = np.tril(_normal(logs[:, None] - logs, errors[:, None] + errors), -1).sum(axis=1)
        sizes = np.log((FOREIGN_KINDS * new + again) / (FOREIGN_KINDS + earlier)).sum()
        return float(sizes + np.logaddexp.reduce(np.log(LIGHT_CHANCES) + np.log(looks).sum(axis=0)))


def _normal(miss: Array, variance: Array) -> Array:
    return np.asarray(np.exp(-(miss**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance))


def _shares(logs: Array) -> Array:
    return np.asarray(np.exp(logs - np.logaddexp.reduce(logs)))
