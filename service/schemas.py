"""What the OpenAPI document says of queries and replies."""

from typing import Any

from pydantic import BaseModel

from segmentation.options import Options

Point = tuple[float, float]
_BINARY = {"type": "string", "format": "binary"}
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "properties": {"image": _BINARY},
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
    outputs: str = "mask,overlay,json,csv"
    """Any of mask, labels, overlay, preview, json, csv, coco and crops, with commas between."""


class Problem(BaseModel):
    detail: str


class CoinReply(BaseModel):
    id: int
    score: float
    center: Point
    box: tuple[float, float, float, float]
    area_px: float
    diameter_px: float
    shortest_px: float
    roundness: float
    outline: list[Point]
    holes: list[list[Point]]
    other_pieces: list[list[Point]]
    touches: list[int]
    cut_off: bool
    covered: bool
    doubtful: bool
    diameter_mm: float | None
    shortest_mm: float | None
    area_mm2: float | None
    name: str | None
    value: float | None


class ScaleReply(BaseModel):
    px_per_mm: float
    source: str


class CoinsReply(BaseModel):
    width: int
    height: int
    count: int
    scale: ScaleReply | None
    total: float | None
    unnamed: int | None
    coins: list[CoinReply]


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "Not an image, or a damaged one",
        401: "The API key is missing or wrong",
        408: "The upload stalled",
        413: "Past the limit on bytes, pixels, coins or time",
        422: "Options that are invalid or do not fit the image",
        503: "Too busy; see Retry-After",
    }.items()
}


def replies(media_type: str) -> dict[int | str, dict[str, Any]]:
    good = (
        {"model": CoinsReply}
        if media_type == "application/json"
        else {"content": {media_type: {"schema": _BINARY}}}
    )
    return {200: good, **PROBLEMS}
