"""Everything that decides a run of `coinseg train-edges`, `train-checks` or `train-names`."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


class NetworkSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    epochs: PositiveInt = 10
    """How many epochs to train for; a checkpoint is written after each."""
    steps_per_epoch: PositiveInt = 500
    """Batches in an epoch."""
    batch_size: PositiveInt = 64
    """Examples in a batch."""
    learning_rate: PositiveFloat = 0.002
    """The peak of the cosine schedule."""
    workers: int = Field(0, ge=0)
    """Processes that draw the batches, to keep a GPU busy."""
    seed: int = Field(0, ge=0)
    """Decides the examples and the first weights."""


class EdgeSettings(NetworkSettings):
    materials: Path | None = None
    """A folder of faces/, backgrounds/ and no-coins/. Without it, everything is drawn."""
    held_back_coins: int = Field(1500, ge=20)
    """Coins drawn from unseen materials, to validate on and to fit the test of roundness."""


class ClassifierSettings(NetworkSettings):
    data: Path | None = None
    """The folder of photos to learn from."""
    imagenet: bool = True
    """Start from its weights, which are a download."""


class CheckSettings(ClassifierSettings):
    materials: Path | None = None
    """A folder of faces/, backgrounds/ and no-coins/ for the drawn scenes."""
    model: Path | None = None
    """The U-Net whose proposals it learns from; by default the shipped one."""
    val_share: float = Field(0.04, gt=0, lt=1)
    """The share of photos held out."""
    held_back_scenes: PositiveInt = 400
    """Scenes from those photos and from unseen materials, to score on."""


class NameSettings(ClassifierSettings):
    euro_prefixes: tuple[str, ...] = ()
    """How the names of the files in train/ and faces/ begin that show euros."""
    hold_back: tuple[str, ...] = ()
    """Patterns of the paths that are scored, and not learned from."""
