"""What a model file says about itself, and the meaning of its two outputs.

In format 1, a model takes `image`, (N, H, W, 3) float32 RGB from 0 to 255, and gives
- `logits`, (N, H, W, 3): background, coin, border;
- `votes`, (N, H/4, W/4, 3): for each cell, the way (x, y) to the middle of its coin's visible part
  in units of that part's length, and the logarithm of that length in units of VOTE_UNIT_PX.

Format 2, that of int8 models, spares the conversions at both ends. Its `image` is uint8 with sides
in whole STRIDEs, and its `logits` are (N, H/4, 4 x 3, W): each row holds one class after another.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from segmentation.geometry.classes import CLASS_NAMES

METADATA_KEY = "coinseg"
FLOAT_FORMAT, BYTE_FORMAT = 1, 2
PIXEL_MEAN, PIXEL_SPREAD = 114, 58
STRIDE = 32
VOTE_STRIDE = 4
VOTE_UNIT_PX = 48


class ModelInfo(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FLOAT_FORMAT
    name: str
    classes: tuple[str, ...] = CLASS_NAMES
    loss: str = "WeightedCrossEntropy"
    alpha: float = Field(gt=0)
    beta: float = Field(gt=0)
    input_scaling: Literal["rgb-0-255"] = "rgb-0-255"
    logit_gain: float = 1.0  # what turns the loss's outputs into log-probabilities
    precision: Literal["float32", "int8"] = "float32"
    scorer: dict[str, float] | None = None  # the weight of each of a candidate's features
    min_score: float = Field(0.6, gt=0, lt=1)
