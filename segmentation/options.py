"""What a caller can ask for. Query parameters, CLI flags and Python share these names."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator

from segmentation.errors import OptionError
from segmentation.measuring.currencies import parse_denominations

Device = Literal["auto", "cpu", "cuda"]
Layout = Literal["auto", "in-place", "mirrored", "flipped"]
OUTPUT_NAMES = ("mask", "labels", "overlay", "preview", "json", "csv", "coco", "crops")
Positive = Annotated[float, Field(ge=1e-3, le=1e6)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    dpi: Positive | Literal["file"] | None = None
    """The scan's resolution, or "file" to trust the one that the file states."""
    px_per_mm: Positive | None = None
    """The scale, if it is known."""
    reference_mm: Positive | None = None
    """The true diameter of the reference coin."""
    reference: PositiveInt | Literal["largest", "smallest"] | None = None
    """Which coin is the reference: an id, largest or smallest."""
    currency: str | None = Field(None, max_length=4000)
    """Name and total the coins: euro, us, uk and others, or a list of name:mm:value[:metal]."""
    margin: int = Field(10, ge=0, le=2000)
    """Pixels around each cut-out."""
    background: str = Field("transparent", max_length=40)
    """What cut-outs lie on: transparent, or a colour such as white or #202020."""
    exclude: list[PositiveInt] = Field([], max_length=10_000)
    """Ids of false coins to leave out; the others keep their ids."""
    page: PositiveInt | None = None
    """The page of a file that has several, from 1."""

    @field_validator("currency")
    @classmethod
    def _known_currency(cls, text: str | None) -> str | None:
        if text is not None:
            parse_denominations(text)
        return text

    @field_validator("background")
    @classmethod
    def _known_colour(cls, text: str) -> str:
        if text != "transparent":
            from PIL import ImageColor  # noqa: PLC0415 (keeps --help quick)

            ImageColor.getrgb(text)
        return text

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        scales = [name for name in ("dpi", "px_per_mm", "reference_mm") if getattr(self, name)]
        if len(scales) > 1:
            raise ValueError(f"give one scale, not {' and '.join(scales)}")
        if self.reference and not self.reference_mm:
            raise ValueError("reference needs reference_mm, that coin's true diameter")
        return self


def parse_outputs(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    if unknown := set(names) - set(OUTPUT_NAMES):
        raise OptionError(f"Unknown output {min(unknown)!r}. Use {', '.join(OUTPUT_NAMES)}.")
    return names


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one sentence that names each option."""
    findings = []
    for error in errors:
        names = [str(part) for part in error["loc"] if part not in ("query", "body")]
        message = error["msg"].removeprefix("Value error, ")
        findings.append(f"{names[0]}: {message}" if names else message)
    return "; ".join(findings) + "."
