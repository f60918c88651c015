"""From outlines to a result, whether the network found them or a person gave them."""

from collections.abc import Sequence
from dataclasses import replace

from segmentation.errors import OptionError
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.scale import find_scale, in_millimetres
from segmentation.measuring.sizes import measure
from segmentation.options import Options
from segmentation.result import Region, Result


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
    scale = find_scale(coins, picture, options)
    return Result(
        picture, in_millimetres(coins, scale, options.currency) if scale else coins, options, scale
    )
