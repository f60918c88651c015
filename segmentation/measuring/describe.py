"""From outlines to a result, whether the network found them or a person gave them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segmentation.errors import OptionError
from segmentation.geometry.patches import Array
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring import scale as scales
from segmentation.measuring.currencies import Denomination, read_currency
from segmentation.measuring.discs import discs_of
from segmentation.measuring.faces import read_faces
from segmentation.measuring.naming import Namer
from segmentation.measuring.plane import SCANNER, find_planes, known_tilt
from segmentation.measuring.sizes import measure
from segmentation.options import Options
from segmentation.result import Coin, Region, Result, Scale

LEAST_CHANCE = 0.5  # a name that is more likely wrong than right is not given
SURE_CHANCE = 0.9


def describe(pyramid: Pyramid, regions: Sequence[Region], options: Options) -> Result:
    picture = pyramid.picture
    coins = measure(regions, picture.shape)
    if struck := set(options.exclude):
        if unknown := struck - {coin.id for coin in coins}:
            raise OptionError(f"There is no coin {min(unknown)} to exclude.")
        coins = [
            replace(coin, touches=[other for other in coin.touches if other not in struck])
            for coin in coins
            if coin.id not in struck
        ]
    scale = scales.stated_scale(picture, options)
    if coins and (scale or options.reference_mm or options.currency):
        coins, scale = _size_and_name(pyramid, coins, scale, options)
    return Result(picture, coins, options, scale)


def _size_and_name(
    pyramid: Pyramid, coins: list[Coin], scale: Scale | None, options: Options
) -> tuple[list[Coin], Scale | None]:
    shape, discs = pyramid.picture.shape, discs_of(coins)
    planes = [SCANNER] if options.dpi else find_planes(discs, shape)
    reference = None
    if options.reference_mm:
        sizes = scales.level_sizes(coins, discs, known_tilt(planes, discs), shape)
        reference = (
            scales.find_reference(coins, sizes[:, 0], options.reference),
            options.reference_mm,
        )
    mint = np.ones(len(coins))
    if options.currency:
        kinds = read_currency(options.currency).coins
        faces = read_faces(pyramid, discs, kinds)
        for index, coin in enumerate(coins):
            if coin.name_chosen and coin.name is not None:
                faces[index] = _only(coin, kinds)
            elif coin.name_chosen:
                faces[index] = np.arange(len(kinds) + 1) == len(kinds)
        namer = Namer(kinds, faces, discs, planes, shape)
        chances, planes = namer.solve(scale.px_per_mm if scale else None, reference)
        coins = [_named(coin, each, kinds) for coin, each in zip(coins, chances, strict=True)]
        mint = np.array([kind.diameter_mm for kind in kinds])[chances[:, :-1].argmax(axis=1)]

    tilt = known_tilt(planes, discs)
    sizes = scales.level_sizes(coins, discs, tilt, shape)
    if reference:
        index, millimetres = reference
        scale = scales.reference_scale(coins[index], sizes[index, 0], millimetres)
    scale = scale or scales.named_scale(coins, sizes[:, 0], mint)
    if scale is None:
        return coins, None
    if tilt:
        slope = f"at the centre of a table tilted by {tilt.degrees:.0f}°"
        scale = replace(scale, source=f"{scale.source}, {slope}")
    return scales.in_millimetres(coins, sizes, scale.px_per_mm), scale


def _only(coin: Coin, kinds: Sequence[Denomination]) -> Array:
    """Which kinds a user's choice leaves; a list may give one name to several sizes."""
    names = [kind.name for kind in kinds]
    if coin.name not in names:
        raise OptionError(
            f"Coin {coin.id} is named {coin.name!r}, which this currency lacks. "
            f"Use one of {', '.join(names)}."
        )
    return np.array([name == coin.name for name in [*names, None]])


def _named(coin: Coin, chances: Array, kinds: Sequence[Denomination]) -> Coin:
    best = kinds[int(chances[:-1].argmax())]
    if coin.name_chosen:
        return replace(coin, value=best.value, name_probability=1.0) if coin.name else coin
    by_name: dict[str | None, float] = {}
    for name, chance in zip([*(kind.name for kind in kinds), None], chances.tolist(), strict=True):
        by_name[name] = by_name.get(name, 0) + chance
    chance = round(by_name[best.name], 3)
    if chance <= LEAST_CHANCE:
        return replace(coin, runner_up=best.name if chance >= 1 - SURE_CHANCE else None)
    del by_name[best.name]
    doubtful = chance < SURE_CHANCE
    return replace(
        coin,
        name=best.name,
        value=best.value,
        name_probability=chance,
        name_doubtful=doubtful,
        runner_up=max(by_name, key=by_name.__getitem__) if doubtful else None,
    )
