"""Everything that decides a run of `coinseg train-edges`."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


class EdgeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    materials: Path | None = None
    """A folder of faces/, backgrounds/ and no-coins/. Without it, everything is drawn."""
    epochs: PositiveInt = 10
    """How many epochs to train for; a checkpoint is written after each."""
    steps_per_epoch: PositiveInt = 500
    """Batches in an epoch."""
    batch_size: PositiveInt = 32
    """Strips in a batch."""
    learning_rate: PositiveFloat = 0.004
    """The peak of the cosine schedule."""
    held_back_coins: int = Field(1500, ge=20)
    """Coins drawn from unseen materials, to validate on and to fit the test of roundness."""
    seed: int = Field(0, ge=0)
    """Decides the coins and the first weights."""
