"""The one entry to segmentation, for HTTP, the CLI, Ray and Python alike."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from pydantic import ValidationError

from segmentation.errors import OptionError
from segmentation.images import Picture, Source, open_image
from segmentation.inference.edges import outline
from segmentation.inference.looks import Look
from segmentation.inference.measure import measure
from segmentation.inference.millimetres import find_scale, in_millimetres
from segmentation.inference.network import Network
from segmentation.inference.pyramid import Pyramid
from segmentation.inference.search import Search
from segmentation.options import Device, Options, explain
from segmentation.patches import Array, Shape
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
                replace(result, raw_classes=_arg_max(search.looks, picture.shape))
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


def _arg_max(looks: Sequence[Look], shape: Shape) -> Array:
    """The network's classes at full size, each later look laid over the earlier ones."""
    classes = np.zeros(shape, np.uint8)
    for look in looks:
        left, top, right, bottom = np.rint(look.box).astype(int).tolist()
        part = classes[top:bottom, left:right]
        step, origin = look.view.step, look.view.origin
        to_view = np.column_stack(
            [np.diag(1 / step), ((left + 0.5, top + 0.5) - origin) / step - 0.5]
        )
        for start in range(0, len(part) if part.size else 0, 256):
            strip = part[start : start + 256]
            moved = to_view + [[0, 0, 0], [0, 0, start / step[1]]]
            strip[:] = cv2.warpAffine(
                look.logits,
                moved,
                strip.shape[::-1],
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            ).argmax(axis=2)
    return classes
