"""Keras's callbacks, set from the run's settings, and the little that makes them resumable."""

import json
import math
import time
from pathlib import Path
from typing import Any

import keras
from tqdm import tqdm

from segmentation.errors import TrainingError
from segmentation.train_settings import TrainSettings
from segmentation.training.run import Run

Logs = dict[str, float]
SHOWN = ("loss", "val_loss", "val_coin_f1", "val_border_recall", "val_contact_recall")


def make_callbacks(settings: TrainSettings, run: Run, epochs_done: int) -> list[Any]:
    watch = {"monitor": settings.monitor, "mode": settings.direction}
    gain = {**watch, "min_delta": settings.min_delta}
    stateful = [WholeCheckpoint(run.folder, "best.keras", save_best_only=True, **watch)]
    others = [history_of(run)]
    if settings.patience:
        stateful.append(keras.callbacks.EarlyStopping(patience=settings.patience, **gain))
    if settings.schedule == "plateau":
        cut = {"factor": settings.decay, "patience": settings.plateau_patience}
        stateful.append(keras.callbacks.ReduceLROnPlateau(**cut, **gain))
    if settings.schedule == "exponential":
        others.insert(
            0,
            keras.callbacks.LearningRateScheduler(
                lambda epoch: (
                    settings.peak_rate * settings.decay ** max(0, epoch + 1 - settings.hold_epochs)
                )
            ),
        )
    if settings.checkpoint_name:
        others.append(WholeCheckpoint(run / "checkpoints", settings.checkpoint_name))
    if settings.tensorboard:
        others.append(keras.callbacks.TensorBoard(str(run / "tensorboard"), write_graph=False))
    # The last checkpoint comes after everything else: an epoch counts once it is written.
    return [
        Progress(settings, epochs_done),
        *stateful,
        *others,
        Memory(run, stateful, epochs_done),
        WholeCheckpoint(run.folder, "last.keras"),
    ]


def history_of(run: Run) -> keras.callbacks.Callback:
    """Keras's CSVLogger would append a later release's figures under an earlier one's header."""
    return keras.callbacks.LambdaCallback(on_epoch_end=run.log)


class WholeCheckpoint(keras.callbacks.ModelCheckpoint):
    """Writes beside the file and then renames, so that a kill leaves the older checkpoint whole."""

    def __init__(self, folder: Path, name: str, **options: Any) -> None:
        self._target, self._scratch = folder, folder / ".saving"
        super().__init__(
            str(self._scratch).replace("{", "{{").replace("}", "}}") + f"/{name}", **options
        )

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        for stale in self._scratch.glob("*"):
            stale.unlink()
        super().on_epoch_end(epoch, logs)
        for saved in list(self._scratch.glob("*")):
            saved.replace(self._target / saved.name)
        if self._scratch.exists():
            self._scratch.rmdir()


class Memory(keras.callbacks.Callback):
    """Carries the best value and the patience spent over a resume, which Keras would reset."""

    def __init__(self, run: Run, callbacks: list[Any], epochs_done: int) -> None:
        super().__init__()
        self._run, self._callbacks = run, callbacks
        saved = json.loads((run / "state.json").read_text()) if epochs_done else []
        self._states = saved[:epochs_done]

    def on_train_begin(self, logs: Logs | None = None) -> None:
        for states in self._states[-1:]:
            for callback, state in zip(self._callbacks, states, strict=True):
                vars(callback).update(state)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        kept = ("best", "wait")
        self._states.append(
            [{k: v for k, v in vars(c).items() if k in kept} for c in self._callbacks]
        )
        self._run.write("state.json", json.dumps(self._states, default=float))


class Progress(keras.callbacks.Callback):
    """Shows the time left in the whole run, and stops one whose loss is no longer a number."""

    def __init__(self, settings: TrainSettings, epochs_done: int) -> None:
        super().__init__()
        self._settings, self._first, self._began = settings, epochs_done, time.monotonic()
        steps = settings.steps_per_epoch
        self._bar = tqdm(
            desc="Training",
            total=settings.epochs * steps,
            initial=epochs_done * steps,
            unit="step",
            disable=None,
        )

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self._bar.update()
        _require_finite(logs["loss"])

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        _require_finite(logs["val_loss"])
        logs["learning_rate"] = float(self.model.optimizer.learning_rate)
        pace = (time.monotonic() - self._began) / (epoch + 1 - self._first)
        left = tqdm.format_interval(pace * (self._settings.epochs - epoch - 1))
        figures = "  ".join(f"{name} {logs[name]:.4f}" for name in SHOWN)
        tqdm.write(f"Epoch {epoch + 1}/{self._settings.epochs}  {figures}  {left} left")

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._bar.close()


def _require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise TrainingError(
            "The loss became NaN or infinite, so training stopped; earlier checkpoints are kept. "
            "Lower --learning-rate or check your loss, and start a new run."
        )
