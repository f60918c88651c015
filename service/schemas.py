"""What the OpenAPI document says of queries and replies."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from segmentation.errors import PagesError
from segmentation.options import OUTPUTS_HELP, Options

Point = tuple[float, float]
_BINARY = {"type": "string", "format": "binary"}
_COINS = {
    "type": "string",
    "default": "",
    "description": "Your own coins in place of the found ones: a JSON list in the shape of the "
    "reply's `coins`. An entry with `outline` is kept as it is. One with `center` and "
    "`diameter_px` is a rough circle, and `center` alone is a tap; both are brought to the true "
    "edge, from the ring `sketch` if it is given. Given ids stay. A `name` is kept only with "
    "`name_chosen: true`. For example: "
    '`[{"center": [200, 200]}, {"id": 7, "center": [740, 180], "diameter_px": 170}]`',
}
# The reply for data/samples/tray.jpg in euro, cut to one coin and three of its points.
EXAMPLE = json.loads(Path(__file__).with_name("example.json").read_bytes())
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "properties": {"image": _BINARY, "coins": _COINS},
                    "required": ["image"],
                }
            },
            "application/octet-stream": {"schema": _BINARY},
        },
    }
}


class MaskQuery(Options):
    raw: bool = False
    """The network's own arg-max, before it is taken apart into coins."""


class BundleQuery(Options):
    outputs: str = Field("mask,overlay,json,csv", description=OUTPUTS_HELP)


class Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, from_attributes=True)


class Problem(Described):
    detail: str
    """What went wrong, in a sentence."""


class OptionProblem(Problem):
    pages: int | None = None
    """Only where the file has several pages and none was chosen: how many. Ask again with `page`
    for each."""


class CoinReply(Described):
    """Places are x and y in pixels of the upright image, from its top left corner."""

    id: int
    """From 1, in reading order, unless it was given in `coins`."""
    score: float
    """How sure the model is that this is a coin, from 0 to 1."""
    center: Point
    """Of the whole coin, also where a part is hidden."""
    box: tuple[float, float, float, float]
    """Left, top, right and bottom of what shows."""
    area_px: float
    """Of what shows, without holes."""
    diameter_px: float
    """The longest width. That of a covered or cut-off coin is estimated from its free rim."""
    shortest_px: float
    """The shortest width."""
    roundness: float
    """The area, holes included, over that of a circle of `diameter_px`: 1 is a full circle."""
    outline: list[Point]
    """The corners of a polygon around what shows; the last joins the first."""
    holes: list[list[Point]]
    """A polygon for each hole through the coin."""
    other_pieces: list[list[Point]]
    """Smaller parts that show apart from `outline`, where something lies across the coin."""
    touches: list[int]
    """Ids of the coins that it touches or overlaps."""
    cut_off: bool
    """It reaches past the edge of the image."""
    covered: bool
    """Another coin, or something else, lies on it."""
    doubtful: bool
    """It may be no coin, or wrongly outlined: worth a look."""
    diameter_mm: float | None
    """`diameter_px` in millimetres; null without a scale."""
    shortest_mm: float | None
    """`shortest_px` in millimetres; null without a scale."""
    area_mm2: float | None
    """`area_px` in square millimetres; null without a scale."""
    name: str | None
    """Its denomination; null without `currency`, or where none fits."""
    value: float | None
    """What `name` is worth, in the currency's main unit."""
    name_probability: float | None
    """How likely `name` is to be right, from 0 to 1."""
    name_doubtful: bool
    """`name` counts in the total, but may be wrong."""
    runner_up: str | None
    """The next likeliest name; for an unnamed coin, the likeliest."""
    name_chosen: bool
    """`name` was given in `coins`, and not worked out."""


class ScaleReply(Described):
    px_per_mm: float
    """Pixels a millimetre; in a tilted photo, at its centre."""
    source: str
    """Where the scale came from, in words."""


class CoinsReply(Described):
    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    width: int
    """Of the upright image, in pixels."""
    height: int
    """Of the upright image, in pixels."""
    count: int
    """How many coins there are."""
    scale: ScaleReply | None
    """Null where none was given and the coins' names give none."""
    total: float | None
    """The value of the named coins; null without `currency`."""
    currency: str | None
    """The total's ISO 4217 code; null without `currency`, or for your own list."""
    unnamed: int | None
    """How many coins the total leaves out."""
    doubtful_names: int | None
    """How many coins count in the total under a doubtful name."""
    coins: list[CoinReply]
    """In the order of their ids."""


class DenominationReply(Described):
    name: str
    diameter_mm: float
    value: float | None


class CurrencyReply(Described):
    title: str | None
    code: str | None
    """ISO 4217."""
    coins: list[DenominationReply]


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": OptionProblem if status == 422 else Problem, "description": description}
    for status, description in {
        400: "Not an image, or a damaged one",
        401: "The API key is missing or wrong",
        408: "The upload stalled",
        413: "Past the limit on bytes, pixels or coins",
        422: "Options or `coins` that are invalid or do not fit the image",
        503: "Too busy, or no worker is running; see Retry-After",
        504: "The worker gave no answer in time",
    }.items()
}
PROBLEMS[422]["content"] = {
    "application/json": {"example": {"detail": str(PagesError(2)), "pages": 2}}
}
HEADERS = {
    "X-Coin-Count": {
        "description": "How many coins the reply shows.",
        "schema": {"type": "integer", "examples": [EXAMPLE["count"]]},
    },
    "Server-Timing": {
        "description": "The milliseconds that each stage took.",
        "schema": {"type": "string"},
    },
}


def replies(media_type: str) -> dict[int | str, dict[str, Any]]:
    good = (
        {"model": CoinsReply}
        if media_type == "application/json"
        else {"content": {media_type: {"schema": _BINARY}}}
    )
    return {200: {**good, "headers": HEADERS}, **PROBLEMS}
