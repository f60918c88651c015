"""What a segmentation gives: coins, and the masks that are drawn from their outlines."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from segmentation.geometry.classes import paint_classes
from segmentation.geometry.patches import Array, Patch, Shape, join_labels
from segmentation.geometry.runs import Runs
from segmentation.imaging.decoding import Picture
from segmentation.measuring.currencies import read_currency, total, total_in_words
from segmentation.options import Options

DOUBTFUL_SCORE = 0.9
NOTEBOOK_SIDE = 1000
COINS_AT_ONCE = 32  # more would leave the processor's cache


@dataclass(frozen=True, eq=False)
class Region:
    """What shows of a coin, as (n, 2) rings in the upright picture."""

    pieces: list[Array]  # largest first
    holes: list[Array]
    score: float
    doubtful: bool = False
    id: int | None = None  # these three where a user gave them
    name: str | None = None
    name_chosen: bool = False


@dataclass(frozen=True, eq=False)
class Coin:
    id: int
    score: float
    center: tuple[float, float]
    box: tuple[float, float, float, float]
    area_px: float
    diameter_px: float
    shortest_px: float
    roundness: float
    outline: Array = field(repr=False)
    holes: list[Array] = field(repr=False)
    other_pieces: list[Array] = field(repr=False)
    touches: list[int]
    cut_off: bool
    covered: bool
    doubtful: bool
    diameter_mm: float | None = None
    shortest_mm: float | None = None
    area_mm2: float | None = None
    name: str | None = None
    value: float | None = None
    name_probability: float | None = None
    name_doubtful: bool = False
    runner_up: str | None = None
    name_chosen: bool = False

    @property
    def rings(self) -> list[Array]:
        return [self.outline, *self.other_pieces, *self.holes]


@dataclass(frozen=True)
class Scale:
    px_per_mm: float  # under tilt, at the picture's centre and across the slope
    source: str


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    picture: Picture
    coins: list[Coin]
    options: Options
    scale: Scale | None
    raw_classes: Array | None = None  # with `segment(raw=True)`

    @property
    def shape(self) -> Shape:
        return self.picture.shape

    @property
    def count(self) -> int:
        return len(self.coins)

    @property
    def total(self) -> float | None:
        """The value of the named coins, where a currency was given."""
        values = [coin.value for coin in self.coins if coin.value is not None]
        return total(values) if self.options.currency else None

    @property
    def unnamed(self) -> int | None:
        """How many coins `total` leaves out because no name fits them."""
        return sum(coin.name is None for coin in self.coins) if self.options.currency else None

    @property
    def doubtful_names(self) -> int | None:
        """How many coins `total` counts under a name that may be wrong."""
        return sum(coin.name_doubtful for coin in self.coins) if self.options.currency else None

    @property
    def currency(self) -> str | None:
        """The ISO 4217 code of `total`, such as EUR. A user's own list has none."""
        return read_currency(self.options.currency).code if self.options.currency else None

    def __repr__(self) -> str:
        height, width = self.shape
        facts = [f"{self.count} coin{'s' * (self.count != 1)} in {width} x {height} px"]
        if self.scale:
            facts.append(f"{self.scale.px_per_mm:.2f} px a mm")
        if self.total is not None:
            flags = self.unnamed or 0, self.doubtful_names or 0
            facts.append(f"total {total_in_words(self.total, self.currency, *flags)}")
        return f"<Result: {', '.join(facts)}>"

    def _repr_jpeg_(self) -> bytes:
        """The overlay, which a notebook shows."""
        # Looked up only now, since the outputs import this module.
        pictures = importlib.import_module("segmentation.outputs.pictures")
        return bytes(pictures.overlay_jpeg(self, NOTEBOOK_SIDE))

    def patches(self) -> Iterator[Patch]:
        return (Patch(*mask) for runs in self._runs() for mask in runs.masks())

    def _runs(self) -> Iterator[Runs]:
        rings = [coin.rings for coin in self.coins]
        for at in range(0, len(rings), COINS_AT_ONCE):
            yield Runs.of_rings(rings[at : at + COINS_AT_ONCE], self.shape)

    @cached_property
    def mask(self) -> Array:
        """(H, W) uint8: 0 background, 1 coin, 2 border."""
        return paint_classes(self._runs(), self.shape)

    @cached_property
    def labels(self) -> Array:
        """(H, W) uint16: each coin's id, and 0 elsewhere."""
        return join_labels(self.patches(), self.shape, (coin.id for coin in self.coins))
