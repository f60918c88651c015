"""Everything that decides a training run. Flags, TOML files and run folders share these names."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

Weight = PositiveFloat | Literal["auto"]


class TrainSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    data: Path | None = None
    """A folder or ZIP of COCO, YOLO, LabelMe or masks. Without it, scenes are drawn."""
    categories: Annotated[list[str], Parameter(consume_multiple=True)] = []
    """The labels that are coins; needed where the data has several."""
    materials: Path | None = None
    """A folder of faces/, backgrounds/ and no-coins/ for the synthetic scenes."""
    real_share: float = Field(0.5, gt=0, le=1)
    """The share of crops that come from --data."""
    scan_share: float = Field(0.1, ge=0, le=1)
    """The share of the synthetic scenes that are clean scans of plain, often odd-shaped coins."""
    decoys: bool = True
    """Put things that are not coins, and patterns, into the synthetic scenes."""
    mine: int = Field(0, ge=0)
    """Coinless crops to try before each epoch; those that fool the model most are trained on."""
    val_share: float = Field(0.2, gt=0, lt=1)
    """The share of photos held out for validation."""
    start: Annotated[str | None, Parameter(name="--from")] = None
    """Weights to start from: shipped, imagenet (a download) or a .keras checkpoint."""
    teacher: Path | None = None
    """A .keras checkpoint, trained with the same loss, whose answers are learned as well."""
    network: Literal["mobile", "small"] = "mobile"
    """The U-Net to build, unless --from brings its own."""

    loss: str = "weighted_ce"
    """weighted_ce, ce, focal, dice_ce, hinge, squared_hinge, mse, huber, or module:name."""
    loss_params: dict[str, Annotated[float | str, Field(union_mode="left_to_right")]] = {}
    """The loss's own parameters, as in --loss-params.gamma 2."""
    alpha: Weight = 0.3
    """The weight of coin pixels (border pixels weigh 1), or auto: from class frequencies."""
    beta: Weight = 0.3
    """The weight of background pixels, or auto."""
    vote_weight: float = Field(0.2, gt=0)
    """The weight of the second head, which points at each coin's middle."""
    metrics: list[str] = []
    """Further metrics, each as module:name."""

    epochs: PositiveInt = 10
    """How many epochs to train for."""
    steps_per_epoch: PositiveInt = 100
    """Batches in an epoch."""
    batch_size: PositiveInt = 8
    """Crops in a batch."""
    crop: int = Field(288, ge=64, multiple_of=32)
    """A crop's side in pixels. Every third batch has twice the crops, of half this side."""
    reuse: PositiveInt = 2
    """How often each drawn crop is used, turned and lit anew."""
    workers: int = Field(0, ge=0)
    """Processes that draw the crops, to keep a GPU busy. Each takes 2 GB or so."""
    bfloat16: bool = False
    """Convolve in bfloat16: a quarter quicker on a CPU that has it, and far slower on others."""
    seed: int = Field(0, ge=0)
    """Decides the split, the crops and the first weights."""

    learning_rate: PositiveFloat | None = None
    """The peak learning rate; by default 0.004, or 0.0004 when fine-tuning."""
    schedule: Literal["cosine", "exponential", "plateau"] = "cosine"
    """Cosine decay; a hold and then exponential decay; or a cut at each plateau."""
    hold_epochs: int = Field(3, ge=0)
    """Epochs before exponential decay begins."""
    decay: float = Field(0.7, gt=0, lt=1)
    """The factor of each exponential epoch, or of each plateau."""
    plateau_patience: int = Field(2, ge=0)
    """Epochs without gain that make a plateau."""

    monitor: str = "val_coin_f1"
    """The figure that picks the best epoch and drives early stopping and plateaus."""
    mode: Literal["auto", "min", "max"] = "auto"
    """Which way is better; auto means min for a loss or error, else max."""
    patience: PositiveInt | None = None
    """Stop after this many epochs without gain."""
    min_delta: float = Field(0, ge=0)
    """The smallest change that counts as a gain."""
    restore_best: bool = True
    """Export the best epoch, not the last."""
    keep_start: float = Field(0, ge=0, lt=1)
    """Average this share of the --from weights into the result, which then forgets less."""
    checkpoint_name: str | None = None
    """Also keep every epoch, named like 'epoch-{epoch:03d}-{val_loss:.3f}.keras'."""
    trials: int = Field(150, ge=0)
    """Drawn photos to fit the model's scorer on, beside up to as many real ones."""
    tensorboard: bool = False
    """Write TensorBoard logs into the run folder."""

    @property
    def is_fine_tuning(self) -> bool:
        return self.start not in (None, "imagenet")

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or (0.0004 if self.is_fine_tuning else 0.004)

    @property
    def direction(self) -> str:
        lower_is_better = "loss" in self.monitor or "error" in self.monitor
        return ("min" if lower_is_better else "max") if self.mode == "auto" else self.mode

    def resolved(self) -> "TrainSettings":
        """With absolute paths, so that the run can be resumed from any folder."""
        paths: dict[str, Any] = {
            n: p.resolve() for n in ("data", "materials", "teacher") if (p := getattr(self, n))
        }
        if self.is_fine_tuning and self.start != "shipped":
            paths["start"] = str(Path(str(self.start)).resolve())
        return self.model_copy(update=paths)

    def changed(self, **changes: Any) -> "TrainSettings":
        return TrainSettings(**{**self.model_dump(), **changes})
