"""The scale that the options ask for, and the coins' sizes and names by it."""

import math
from dataclasses import replace

from segmentation.errors import OptionError
from segmentation.imaging.decoding import Picture
from segmentation.measuring.currencies import Denomination, identify, parse_denominations
from segmentation.options import Options
from segmentation.result import Coin, Scale

MM_PER_INCH = 25.4


def find_scale(coins: list[Coin], picture: Picture, options: Options) -> Scale | None:
    if options.px_per_mm:
        return Scale(options.px_per_mm, "px_per_mm given")
    if options.dpi == "file":
        dpi = _stated_dpi(picture)
        return Scale(dpi / MM_PER_INCH, f"{dpi:g} dpi stated by the file")
    if options.dpi:
        return Scale(options.dpi / MM_PER_INCH, f"{options.dpi:g} dpi given")
    if options.reference_mm and coins:
        coin = _reference(coins, options.reference)
        source = f"coin {coin.id} taken as {options.reference_mm:g} mm"
        return Scale(coin.diameter_px / options.reference_mm, source)
    return None


def in_millimetres(coins: list[Coin], scale: Scale, currency: str | None) -> list[Coin]:
    denominations = parse_denominations(currency) if currency else ()
    return [_scaled(coin, scale.px_per_mm, denominations) for coin in coins]


def _scaled(coin: Coin, px_per_mm: float, denominations: tuple[Denomination, ...]) -> Coin:
    kind = identify(coin.diameter_px / px_per_mm, denominations)
    return replace(
        coin,
        diameter_mm=round(coin.diameter_px / px_per_mm, 2),
        shortest_mm=round(coin.shortest_px / px_per_mm, 2),
        area_mm2=round(coin.area_px / px_per_mm**2, 2),
        name=kind.name if kind else None,
        value=kind.value if kind else None,
    )


def _stated_dpi(picture: Picture) -> float:
    if picture.dpi is None:
        raise OptionError("The file states no DPI. Give dpi as a number.")
    across, down = picture.dpi
    if not math.isclose(across, down, rel_tol=1e-3):
        raise OptionError(
            f"The file states {across:g} x {down:g} dpi, so its pixels are not square. "
            "Scan or resample it at one resolution."
        )
    return round(across, 1)  # PNG stores pixels a metre, which makes 600 into 599.9988


def _reference(coins: list[Coin], which: int | str | None) -> Coin:
    if which is None and len(coins) > 1:
        raise OptionError(
            f"There are {len(coins)} coins. Say which is the reference: "
            "reference=largest, smallest or an id."
        )
    if not isinstance(which, int):
        return (min if which == "smallest" else max)(coins, key=lambda coin: coin.diameter_px)
    for coin in coins:
        if coin.id == which:
            return coin
    raise OptionError(f"There is no coin {which} to use as the reference.")
