"""Where a run's weights come from, and how a checkpoint becomes a model file."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

import keras
import onnx

from segmentation import pretrained
from segmentation.datasets.photo import Scene
from segmentation.errors import ModelError, TrainingError
from segmentation.files import replacing
from segmentation.finding.network import Network
from segmentation.model_info import ModelInfo
from segmentation.train_settings import TrainSettings
from segmentation.training.export import export_onnx, save_model
from segmentation.training.scorer import fit_scorer
from segmentation.training.unet import build_unet


def first_model(settings: TrainSettings) -> keras.Model:
    if settings.is_fine_tuning:
        shipped = settings.start == "shipped"
        return load_checkpoint(pretrained.WEIGHTS if shipped else Path(str(settings.start)))
    model = build_unet(settings.network)
    if settings.start == "imagenet":
        if settings.network != "mobile":
            raise TrainingError("--from imagenet has weights for --network mobile only.")
        from segmentation.training.imagenet import start_lean  # noqa: PLC0415 (its own libraries)

        start_lean(model)
    return model


def load_checkpoint(path: Path, *, with_optimiser: bool = False) -> keras.Model:
    try:
        return keras.saving.load_model(path, compile=with_optimiser)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ModelError(f"{path} is no .keras checkpoint of a coinseg run: {error}") from error


def average(checkpoint: Path, other: Path, share: float, path: Path) -> Path:
    """Write the checkpoint with a share of another's weights."""
    model = load_checkpoint(checkpoint, with_optimiser=True)
    pairs = zip(model.get_weights(), load_checkpoint(other).get_weights(), strict=True)
    model.set_weights([own + share * (theirs - own) for own, theirs in pairs])
    model.save(path)
    return path


def export_checkpoint(
    checkpoint: Path, path: Path, trials: Iterable[Scene], name: str | None = None
) -> None:
    """The model's scorer is fitted on `trials`. A model that fails its check is never written."""
    model = load_checkpoint(checkpoint)
    # Only the loss's settings are read, so that nothing of a user's own has to be importable.
    with zipfile.ZipFile(checkpoint) as archive:
        compiled = json.loads(archive.read("config.json")).get("compile_config")
    if not compiled:
        raise ModelError(f"{checkpoint} holds weights alone. Export a run's best.keras.")
    loss = keras.losses.deserialize(compiled["loss"]["logits"])
    info = ModelInfo(
        name=name or checkpoint.resolve().parent.name,
        loss=type(loss).__name__,
        alpha=loss.alpha,
        beta=loss.beta,
        logit_gain=loss.logit_gain,
    )
    with replacing(path) as scratch:
        export_onnx(model, info, scratch)
        save_model(onnx.load(scratch), fit_scorer(Network(scratch, "cpu", 1), trials), scratch)
