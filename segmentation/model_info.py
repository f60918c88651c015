"""What a model file says about itself, and the meaning of its two outputs.

A model takes `image`, (N, H, W, 3) float32 RGB from 0 to 255, and gives
- `logits`, (N, H, W, 3): background, coin, border;
- `votes`, (N, H/4, W/4, 3): for each cell, the way (x, y) to the middle of its coin's visible part
  in units of that part's length, and the logarithm of that length in units of VOTE_UNIT_PX.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from segmentation.classes import CLASS_NAMES

METADATA_KEY = "coinseg"
FORMAT_VERSION = 1
STRIDE = 32
VOTE_STRIDE = 4
VOTE_UNIT_PX = 48


class ModelInfo(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    name: str
    classes: tuple[str, ...] = CLASS_NAMES
    loss: str = "WeightedCrossEntropy"
    alpha: float = Field(gt=0)
    beta: float = Field(gt=0)
    input_scaling: Literal["rgb-0-255"] = "rgb-0-255"
    logit_gain: float = 1.0  # what turns the loss's outputs into log-probabilities
    precision: Literal["float32", "int8"] = "float32"
    min_score: float = Field(0.6, gt=0, lt=1)
