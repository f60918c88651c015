"""Training settings from a TOML file and flags together, for the commands that train."""

import tomllib
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from pydantic import BaseModel, ValidationError

from segmentation.errors import OptionError
from segmentation.options import explain
from segmentation.train_settings import TrainSettings

Flags = Annotated[TrainSettings, Parameter(name="*")]


def combine[Recipe: BaseModel](config: Path | None, flags: Recipe) -> Recipe:
    """Flags win. Paths in the file are relative to the file."""
    if config is None:
        return flags
    try:
        stored = tomllib.loads(config.read_text("utf-8-sig"))
        fields = {name.replace("-", "_"): value for name, value in stored.items()}
        if "from" in fields:
            fields["start"] = fields.pop("from")
        for name in ("data", "materials", "model", "start"):
            if fields.get(name) not in (None, "shipped", "imagenet"):
                fields[name] = str(config.parent / str(fields[name]))
        return type(flags)(**fields | flags.model_dump(exclude_unset=True))
    except ValidationError as error:
        raise OptionError(f"{config}: {explain(error.errors())}") from None
    except ValueError as error:
        raise OptionError(f"{config} is not valid TOML: {error}") from None


def report_scores(scores: dict[str, float], network: Path) -> None:
    for name, figure in scores.items():
        print(f"{name}: {figure:.3f}")
    print(f"Done. To ship it, copy {network} into segmentation/pretrained.")
