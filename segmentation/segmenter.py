"""The one entry to segmentation, for HTTP, the CLI, Ray and Python alike."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from segmentation.edges.stage import outline
from segmentation.errors import OptionError
from segmentation.finding.network import Network
from segmentation.finding.raw import raw_classes
from segmentation.finding.search import Search
from segmentation.imaging.decoding import Picture, Source, open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.scale import find_scale, in_millimetres
from segmentation.measuring.sizes import measure
from segmentation.options import Device, Options, explain
from segmentation.result import Region, Result
from segmentation.timing import stage


class Segmenter:
    """Finds coins with the shipped model, or with `model`. Threads may share one."""

    def __init__(
        self, model: str | os.PathLike[str] | None = None, device: Device = "auto", threads: int = 1
    ) -> None:
        self.network = Network(model, device, threads)

    def segment(
        self,
        image: Source | Picture,
        options: Options | None = None,
        *,
        raw: bool = False,
        **fields: Any,
    ) -> Result:
        """Segment a path, a file's bytes or an RGB array. `fields` are those of `Options`.

        With `raw`, the result also holds the network's own arg-max.
        """
        options = _merge(options, fields)
        with stage("decode"):
            picture = image if isinstance(image, Picture) else open_image(image, options.page)
            pyramid = Pyramid(picture)
        with stage("predict"):
            search = Search(self.network, pyramid, keep_looks=raw)
            result = describe(picture, outline(search.run(), pyramid), options)
            return (
                replace(result, raw_classes=raw_classes(search.looks, picture.shape))
                if raw
                else result
            )


def describe(picture: Picture, regions: Sequence[Region], options: Options) -> Result:
    """Measure regions, whether the network found them or a person corrected them."""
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


def _merge(options: Options | None, fields: dict[str, Any]) -> Options:
    if options and not fields:
        return options
    try:
        return Options(**{**(options.model_dump() if options else {}), **fields})
    except ValidationError as error:
        raise OptionError(explain(error.errors())) from None
