"""The scale that the options give or the names imply, and the coins' millimetres by it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segmentation.errors import OptionError
from segmentation.geometry.patches import Array, Shape
from segmentation.imaging.decoding import Picture
from segmentation.measuring.discs import Discs
from segmentation.measuring.plane import Plane, rectify
from segmentation.options import Options
from segmentation.result import Coin, Scale

MM_PER_INCH = 25.4
ROUND_ENOUGH = 0.04  # a coin that lies no more oval than this is a disc, and its area is steadier


def stated_scale(picture: Picture, options: Options) -> Scale | None:
    if options.px_per_mm:
        return Scale(options.px_per_mm, "px_per_mm given")
    if not options.dpi:
        return None
    if picture.dpi and not math.isclose(*picture.dpi, rel_tol=1e-3):
        raise OptionError(
            "The file states {:g} x {:g} dpi, so its pixels are not square. "
            "Scan or resample it at one resolution.".format(*picture.dpi)
        )
    if options.dpi != "file":
        return Scale(options.dpi / MM_PER_INCH, f"{options.dpi:g} dpi given")
    if picture.dpi is None:
        raise OptionError("The file states no DPI. Give dpi as a number.")
    dpi = round(picture.dpi[0], 1)  # PNG stores pixels a metre, which makes 600 into 599.9988
    return Scale(dpi / MM_PER_INCH, f"{dpi:g} dpi stated by the file")


def level_sizes(coins: Sequence[Coin], discs: Discs, plane: Plane | None, shape: Shape) -> Array:
    """(n, 3): the longest and shortest diameters and the areas, as if seen from straight above."""
    seen = np.array([(coin.diameter_px, coin.shortest_px, coin.area_px) for coin in coins])
    if plane is None:
        return seen
    [logs], [ovality] = rectify(plane.view[None], discs, shape)
    oval = np.where(discs.whole, np.abs(ovality), 0).clip(max=0.99)
    stretch = np.exp(np.arctanh(oval * (oval > ROUND_ENOUGH)) / 2)
    short, long = 2 * np.linalg.eigvalsh(discs.axes).T
    # Corners reach past a coin's ellipse, and do so by the same share from any side.
    corners = np.where(discs.whole[:, None], seen[:, :2] / np.column_stack([long, short]), 1)
    corners[np.abs(corners - 1).max(axis=1) < ROUND_ENOUGH / 2] = 1
    size = np.exp(logs)
    diameters = np.column_stack([size * stretch, size / stretch]) * corners
    return np.column_stack(
        [diameters.max(1), diameters.min(1), seen[:, 2] * size**2 / (long * short)]
    )


def find_reference(coins: Sequence[Coin], diameters: Array, which: int | str | None) -> int:
    """The index of the reference coin."""
    if which is None and len(coins) > 1:
        raise OptionError(
            f"There are {len(coins)} coins. Say which is the reference: "
            "reference=largest, smallest or an id."
        )
    if not isinstance(which, int):
        return int(diameters.argmin() if which == "smallest" else diameters.argmax())
    for index, coin in enumerate(coins):
        if coin.id == which:
            return index
    raise OptionError(f"There is no coin {which} to use as the reference.")


def reference_scale(coin: Coin, diameter: float, millimetres: float) -> Scale:
    flaw = "covered" if coin.covered else "cut off" if coin.cut_off else None
    warning = f" (it is {flaw}, so it makes a poor reference)" if flaw else ""
    return Scale(
        float(diameter) / millimetres, f"coin {coin.id} taken as {millimetres:g} mm{warning}"
    )


def named_scale(coins: Sequence[Coin], diameters: Array, mint: Array) -> Scale | None:
    """By the surely named coins, if any; `mint` holds each one's millimetres."""
    sure = np.array([coin.name is not None and not coin.name_doubtful for coin in coins])
    whole = sure & [not (coin.covered or coin.cut_off) for coin in coins]
    used = whole if whole.any() else sure
    if not (count := int(used.sum())):
        return None
    source = f"{count} named coin{'s' * (count > 1)}"
    warning = "" if whole.any() else " (covered or cut off, so a poor reference)"
    return Scale(float(np.median(diameters[used] / mint[used])), source + warning)


def in_millimetres(coins: Sequence[Coin], sizes: Array, px_per_mm: float) -> list[Coin]:
    return [
        replace(
            coin,
            diameter_mm=round(longest / px_per_mm, 2),
            shortest_mm=round(shortest / px_per_mm, 2),
            area_mm2=round(area / px_per_mm**2, 2),
        )
        for coin, (longest, shortest, area) in zip(coins, sizes.tolist(), strict=True)
    ]
