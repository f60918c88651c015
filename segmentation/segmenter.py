"""The one entry to segmentation, for HTTP, the CLI, Ray and Python alike."""

import os
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from segmentation.edges.stage import outline
from segmentation.edges.tracing import EdgeNetwork
from segmentation.errors import OptionError
from segmentation.finding.network import Network
from segmentation.finding.plan import overview
from segmentation.finding.raw import raw_classes
from segmentation.finding.stage import find
from segmentation.given import Coins, read_coins
from segmentation.imaging.decoding import Picture, Source, open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.measuring.describe import describe
from segmentation.options import Device, Options, explain
from segmentation.placing import place_coins
from segmentation.result import DOUBTFUL_SCORE, Region, Result
from segmentation.timing import stage


class Segmenter:
    """Finds coins with the shipped model, or with `model`. Threads may share one."""

    def __init__(
        self, model: str | os.PathLike[str] | None = None, device: Device = "auto", threads: int = 1
    ) -> None:
        self.network, self._edges = Network(model, device, threads), EdgeNetwork(threads)

    def segment(
        self,
        image: Source | Picture,
        options: Options | None = None,
        *,
        raw: bool = False,
        coins: Coins | None = None,
        **fields: Any,
    ) -> Result:
        """Segment a path, a file or its bytes, or an image. `fields` are those of `Options`.

        With `raw`, the result also holds the network's own arg-max. `coins` are used in place of
        the found ones: outlines are kept, and rough circles and taps are brought to the true edge.
        """
        options, network = _merge(options, fields), self.network
        given = None if coins is None else read_coins(coins)
        with stage("decode"):
            picture = image if isinstance(image, Picture) else open_image(image, options.page)
            pyramid = Pyramid(picture)
        if searching := given is None or raw:
            pyramid.level(overview(pyramid.extent).scale)  # here, so that it is timed apart
        with stage("predict"):
            found = find(network, pyramid).over(network.info.min_score) if searching else []
            with stage("edges"):
                if given is None:
                    rough = [Region(*c.rings(), p, p < DOUBTFUL_SCORE) for c, p in found]
                    regions = outline(self._edges, pyramid, rough)
                else:
                    regions = place_coins(given, network, self._edges, pyramid)
            result = describe(pyramid, regions, options)
            if raw:
                return replace(
                    result, raw_classes=raw_classes(network, pyramid, [c for c, _ in found])
                )
            return result


def _merge(options: Options | None, fields: dict[str, Any]) -> Options:
    if options and not fields:
        return options
    try:
        return Options(**{**(options.model_dump() if options else {}), **fields})
    except ValidationError as error:
        raise OptionError(explain(error.errors())) from None
