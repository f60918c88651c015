"""The user's own coins, in place of the found ones: kept outlines, rough circles and taps."""

import codecs
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from segmentation.errors import OptionError
from segmentation.imaging.limits import MAX_COINS, MAX_ID, MAX_SIDE

MAX_CORNERS = 50_000

Coordinate = Annotated[float, Field(ge=-MAX_SIDE, le=2 * MAX_SIDE)]
Point = tuple[Coordinate, Coordinate]
Ring = Annotated[list[Point], Field(min_length=3, max_length=MAX_CORNERS)]


class GivenCoin(BaseModel):
    """A coin in the reply's shape. Fields that are measured from the outline are ignored."""

    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)

    id: int | None = Field(None, ge=1, le=MAX_ID)
    """Stays the coin's id. Coins without one are numbered after the highest."""
    outline: Ring | None = None
    """Kept as it is, with `holes` and `other_pieces`."""
    holes: list[Ring] = []
    other_pieces: list[Ring] = []
    center: Point | None = None
    """Without an outline: the middle of a rough circle, or alone a tap on the coin."""
    diameter_px: float | None = Field(None, ge=4, le=2 * MAX_SIDE)
    """Without an outline: the rough circle's width."""
    sketch: Ring | None = None
    """Beside `center`: a loop drawn round the coin, to start from in place of the circle."""
    score: float = Field(1, ge=0, le=1)
    doubtful: bool = False
    name: str | None = Field(None, max_length=200)
    name_chosen: bool = False
    """Keep `name`, whatever the coin looks like."""

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if self.outline is None and self.center is None:
            raise ValueError("a coin needs an outline or a center")
        return self


Coins = str | bytes | Sequence[GivenCoin | Mapping[str, Any] | object]
_LIST: TypeAdapter[list[GivenCoin]] = TypeAdapter(
    Annotated[list[GivenCoin], Field(max_length=MAX_COINS)]
)


def read_coins(coins: Coins) -> list[GivenCoin]:
    """From JSON text, or a list of dictionaries or of a result's coins."""
    try:
        if isinstance(coins, str | bytes):
            text = coins.encode(errors="replace") if isinstance(coins, str) else coins
            given = _LIST.validate_json(text.removeprefix(codecs.BOM_UTF8))
        else:
            given = _LIST.validate_python(coins)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        raise OptionError(f"coins{place}: {first['msg'].removeprefix('Value error, ')}.") from None
    ids = Counter(coin.id for coin in given if coin.id)
    if twice := [number for number, count in ids.items() if count > 1]:
        raise OptionError(f"coins: two have the id {twice[0]}.")
    if max(ids, default=0) + len(given) - len(ids) > MAX_ID:
        raise OptionError(f"coins: the ids would pass {MAX_ID:,}. Use lower ones.")
    return given
