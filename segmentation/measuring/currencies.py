"""Naming coins by their size."""

from dataclasses import dataclass
from decimal import Decimal

TOLERANCE = 0.02  # a coin fits a denomination within this share of its diameter

# Circulating coins, as name:millimetres:value.
CURRENCIES = {
    "euro": "1 cent:16.25:0.01,2 cent:18.75:0.02,5 cent:21.25:0.05,10 cent:19.75:0.10,"
    "20 cent:22.25:0.20,50 cent:24.25:0.50,1 euro:23.25:1.00,2 euro:25.75:2.00",
    "us": "cent:19.05:0.01,nickel:21.21:0.05,dime:17.91:0.10,quarter:24.26:0.25,"
    "half dollar:30.61:0.50,dollar:26.49:1.00",
    "uk": "1p:20.3:0.01,2p:25.9:0.02,5p:18.0:0.05,10p:24.5:0.10,20p:21.4:0.20,50p:27.3:0.50,"
    "£1:23.43:1.00,£2:28.4:2.00",
}
ALIASES = {"eur": "euro", "usd": "us", "gbp": "uk"}


@dataclass(frozen=True)
class Denomination:
    name: str
    diameter_mm: float
    value: float | None


def parse_denominations(text: str) -> list[Denomination]:
    key = text.strip().lower()
    found = []
    for entry in CURRENCIES.get(ALIASES.get(key, key), text).split(","):
        try:
            name, *numbers = entry.split(":")
            diameter, *value = map(float, numbers)
            if (
                not name.strip()
                or len(value) > 1
                or not all(0 <= n < 1e9 for n in (diameter, *value))
                or not diameter
            ):
                raise ValueError(entry)
        except ValueError:
            raise ValueError(
                f"cannot read {entry!r}: use {', '.join(CURRENCIES)}, or name:mm:value entries "
                "with commas between them and points in the numbers"
            ) from None
        found.append(Denomination(name.strip(), diameter, value[0] if value else None))
    return found


def identify(diameter_mm: float, denominations: list[Denomination]) -> Denomination | None:
    """The one denomination that fits, or None where none or several do."""
    fitting = [d for d in denominations if abs(diameter_mm / d.diameter_mm - 1) <= TOLERANCE]
    return fitting[0] if len(fitting) == 1 else None


def total(values: list[float]) -> float:
    return float(sum(Decimal(str(value)) for value in values))
