"""What a caller can ask for. Query parameters, CLI flags and Python share these names."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from segmentation.errors import OptionError
from segmentation.imaging.limits import MAX_CANVAS_SIDE, MAX_ID, MAX_PAGES
from segmentation.measuring.currencies import read_currency

Device = Literal["auto", "cpu", "cuda"]
Layout = Literal["auto", "in-place", "mirrored", "flipped"]
Format = Literal["png", "jpg", "tiff"]
Positive = Annotated[float, Field(ge=1e-3, le=1e6)]
Id = Annotated[int, Field(ge=1, le=MAX_ID)]
PageNumber = Annotated[int, Field(ge=1, le=MAX_PAGES)]
SCALES = ("dpi", "px_per_mm", "reference_mm")


class Output(NamedTuple):
    file: str | None  # None where there is one for each coin
    media_type: str
    bytes_a_pixel: int  # of the photo, while this is made


OUTPUTS = {
    "mask": Output("mask.png", "image/png", 4),
    "labels": Output("labels.png", "image/png", 6),
    "overlay": Output("overlay.jpg", "image/jpeg", 9),
    "preview": Output("preview.jpg", "image/jpeg", 4),
    "json": Output("coins.json", "application/json", 4),
    "csv": Output("coins.csv", "text/csv", 4),
    "coco": Output("coco.json", "application/json", 4),
    "crops": Output(None, "application/zip", 16),
}
OUTPUTS_HELP = f"Any of {', '.join(OUTPUTS)}, with commas between."


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    dpi: Positive | Literal["file"] | None = None
    """The scan's resolution, or "file" to trust the one that the file states."""
    px_per_mm: Positive | None = None
    """The scale, if it is known."""
    reference_mm: Positive | None = None
    """The true diameter of the reference coin."""
    reference: Id | Literal["largest", "smallest"] | None = None
    """Which coin is the reference: an id, largest or smallest."""
    currency: str | None = Field(None, max_length=4000)
    """Name and total the coins: euro, us, uk and others, or a list of name:mm:value[:metal]."""
    margin: int = Field(10, ge=0, le=2000)
    """Pixels around each cut-out."""
    background: str = Field("transparent", max_length=40)
    """What cut-outs lie on: transparent, or a colour such as white or #202020."""
    format: Format | None = None
    """Of cut-outs. By default png, or tiff for a master of more than 8 bits. jpg lies on white."""
    scale_bar: bool = False
    """Draw a millimetre bar under each cut-out. It needs a scale."""
    output_dpi: float | None = Field(None, ge=10, le=20_000)
    """Bring every cut-out to this resolution. It needs a scale."""
    canvas: str | None = Field(None, max_length=20)
    """Centre each cut-out on WIDTHxHEIGHT pixels, which it fills unless output_dpi is given."""
    exclude: list[Id] = Field([], max_length=10_000)
    """Ids of false coins to leave out; the others keep their ids."""
    page: PageNumber | None = None
    """The page of a file that has several, from 1."""

    @field_validator("currency")
    @classmethod
    def _known_currency(cls, text: str | None) -> str | None:
        if text is not None:
            read_currency(text)
        return text

    @field_validator("background")
    @classmethod
    def _known_colour(cls, text: str) -> str:
        parse_colour(text)
        return text

    @field_validator("canvas")
    @classmethod
    def _known_size(cls, text: str | None) -> str | None:
        return None if text is None else "{}x{}".format(*parse_canvas(text))

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        scales = [name for name in SCALES if getattr(self, name)]
        if len(scales) > 1:
            raise ValueError(f"give one scale, not {' and '.join(scales)}")
        if self.reference and not self.reference_mm:
            raise ValueError("reference needs reference_mm, that coin's true diameter")
        if (self.scale_bar or self.output_dpi) and not (scales or self.currency):
            name = "scale_bar" if self.scale_bar else "output_dpi"
            raise ValueError(f"{name} needs a scale: give {', '.join(SCALES)} or currency")
        return self


def parse_colour(text: str) -> tuple[int, ...] | None:
    """Red, green and blue, or None for transparent."""
    if text.strip().lower() == "transparent":
        return None
    from PIL import ImageColor  # noqa: PLC0415 (keeps --help quick)

    red, green, blue, *alpha = ImageColor.getrgb(text.strip())
    if not all(0 <= value <= 255 for value in (red, green, blue)):
        raise ValueError(f"{text!r} is no colour: red, green and blue go from 0 to 255")
    if alpha not in ([], [255]):
        raise ValueError(f"{text!r} is partly transparent: give a solid colour, or transparent")
    return red, green, blue


def parse_canvas(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*[xX\N{MULTIPLICATION SIGN}]\s*(\d+)\s*", text)
    if not match or not all(16 <= int(side) <= MAX_CANVAS_SIDE for side in match.groups()):
        raise ValueError(f"give WIDTHxHEIGHT, such as 1200x800, each 16 to {MAX_CANVAS_SIDE:,}")
    return int(match[1]), int(match[2])


def parse_outputs(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    if unknown := set(names) - set(OUTPUTS):
        raise OptionError(f"Unknown output {min(unknown)!r}. Use {', '.join(OUTPUTS)}.")
    return names


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one sentence that names each option."""
    findings = []
    for error in errors:
        names = [str(part) for part in error["loc"] if part not in ("query", "body")]
        message = error["msg"].removeprefix("Value error, ")
        findings.append(f"{names[0]}: {message}" if names else message)
    return "; ".join(findings) + "."
