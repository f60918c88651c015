"""The one entry to segmentation, for HTTP, the CLI, Ray and Python alike."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from pydantic import ValidationError

from segmentation.edges.stage import outline
from segmentation.errors import OptionError
from segmentation.finding.network import Network
from segmentation.finding.raw import raw_classes
from segmentation.finding.search import Search
from segmentation.geometry.polygons import circle, polygon_of, rings_of
from segmentation.given import Coins, GivenCoin, read_coins
from segmentation.imaging.decoding import Picture, Source, open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.describe import describe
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
        coins: Coins | None = None,
        **fields: Any,
    ) -> Result:
        """Segment a path, a file's bytes or an RGB array. `fields` are those of `Options`.

        With `raw`, the result also holds the network's own arg-max. `coins` are used in place of
        the found ones: outlines are kept, and rough circles and taps are brought to the true edge.
        """
        options = _merge(options, fields)
        with stage("decode"):
            picture = image if isinstance(image, Picture) else open_image(image, options.page)
            pyramid = Pyramid(picture)
        with stage("predict"):
            search = Search(self.network, pyramid, keep_looks=raw)
            found = search.run() if coins is None or raw else []
            regions = (
                outline(found, pyramid)
                if coins is None
                else self._regions(pyramid, read_coins(coins))
            )
            result = describe(pyramid, regions, options)
            return (
                replace(result, raw_classes=raw_classes(search.looks, picture.shape))
                if raw
                else result
            )

    def _regions(self, pyramid: Pyramid, given: Sequence[GivenCoin]) -> list[Region]:
        regions = []
        for index, coin in enumerate(given):
            rings = [coin.outline or circle(*coin.center, coin.diameter_px or 50, 96)]  # type: ignore[misc, call-arg]
            shown = polygon_of(
                [np.array(ring) for ring in rings + coin.other_pieces],
                [np.array(ring) for ring in coin.holes],
            )
            frame = shapely.box(0, 0, *pyramid.extent)
            pieces, holes = rings_of(shown if frame.covers(shown) else shown & frame)
            if not pieces:
                raise OptionError(f"coins[{index}] covers nothing of the picture.")
            name = coin.name if coin.name_chosen else None
            regions.append(
                Region(pieces, holes, coin.score, coin.doubtful, coin.id, name, coin.name_chosen)
            )
        return regions


def _merge(options: Options | None, fields: dict[str, Any]) -> Options:
    if options and not fields:
        return options
    try:
        return Options(**{**(options.model_dump() if options else {}), **fields})
    except ValidationError as error:
        raise OptionError(explain(error.errors())) from None
