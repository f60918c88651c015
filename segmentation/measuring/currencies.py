"""The shipped currencies and users' own lists of coins. Light enough for `--help` to import."""

import re
import tomllib
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

METALS = ("copper", "brass", "silver")


@dataclass(frozen=True)
class Denomination:
    name: str
    diameter_mm: float
    value: float | None = None
    metal: str | None = None  # currencies.toml explains these three
    disc_mm: float | None = None
    share: float = 1


@dataclass(frozen=True)
class Currency:
    coins: tuple[Denomination, ...]
    code: str | None = None  # ISO 4217; a user's own list has none
    title: str | None = None


CURRENCIES = {
    key: Currency(tuple(Denomination(**coin) for coin in entry.pop("coins")), **entry)
    for key, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}


def read_currency(text: str) -> Currency:
    """From a shipped currency's key or code, or from name:mm[:value][:metal] entries."""
    for key, currency in CURRENCIES.items():
        if text.strip().upper() in (key.upper(), currency.code):
            return currency
    return Currency(tuple(map(_read_entry, text.split(","))))


def _read_entry(entry: str) -> Denomination:
    name, *fields = (field.strip() for field in entry.split(":"))
    # "+" may stand for "/", and so may the space that a URL makes of it.
    metals = (
        re.split(r"[/+ ]+", fields.pop().lower())
        if entry.rstrip()[-1:].isalpha() and fields
        else []
    )
    if metals and fields and not fields[-1]:
        fields.pop()  # name:mm::metal
    try:
        diameter, *value = map(float, fields)
        numbers_fit = diameter > 0 and all(0 <= number < 1e9 for number in (diameter, *value))
        if name and numbers_fit and len(value) < 2 and len(metals) < 3 and {*metals} <= {*METALS}:
            metal = "/".join(dict.fromkeys(metals)) or None
            return Denomination(name, diameter, value[0] if value else None, metal)
    except ValueError:
        pass
    raise ValueError(
        f"cannot read {entry!r}: use {', '.join(CURRENCIES)}, or name:mm:value:metal entries with "
        f"commas between them and points in the numbers; a metal is {', '.join(METALS)}, or a ring "
        "and its centre such as silver/brass"
    )


def total(values: list[float]) -> float:
    return float(sum(Decimal(str(value)) for value in values))


def total_in_words(value: float, currency: str | None, unnamed: int, doubtful_names: int) -> str:
    """Such as "3.30 EUR (1 unnamed, 2 doubtful)"."""
    counts = {"unnamed": unnamed, "doubtful": doubtful_names}
    flags = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return " ".join(filter(None, [f"{value:.2f}", currency, flags and f"({flags})"]))
