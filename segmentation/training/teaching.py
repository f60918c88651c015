"""A run of the edge, checking or naming network. The same settings go on where it stopped."""

import tomllib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import keras
import tomli_w

from segmentation.datasets.sampling.feed import Feed, Source
from segmentation.errors import TrainingError
from segmentation.files import require_empty
from segmentation.network_settings import NetworkSettings
from segmentation.training.callbacks import WholeCheckpoint, history_of
from segmentation.training.checkpoints import load_checkpoint
from segmentation.training.optimiser import Cosine, muon
from segmentation.training.run import Run


def open_run(settings: NetworkSettings, folder: Path) -> Run:
    """The folder must be new, or hold a run that has these settings or no epoch yet."""
    run, stated = Run(folder), settings.model_dump(mode="json", exclude_none=True)
    if not (run / "settings.toml").exists():
        require_empty(folder)
    if not (run / "last.keras").exists():
        run.write("settings.toml", tomli_w.dumps(stated))
    elif tomllib.loads((run / "settings.toml").read_text("utf-8")) != stated:
        raise TrainingError(f"{folder} holds a run with other settings. Choose another --out.")
    return run


def teach(
    build: Callable[[], keras.Model],
    loss: keras.losses.Loss,
    source: Source,
    settings: NetworkSettings,
    run: Run,
) -> keras.Model:
    keras.utils.set_random_seed(settings.seed)
    if (run / "last.keras").exists():
        model = load_checkpoint(run / "last.keras", with_optimiser=True)
    else:
        model = build()
        rate = Cosine(settings.learning_rate, settings.epochs * settings.steps_per_epoch)
        model.compile(muon(rate, model), loss)
    done = int(model.optimizer.iterations) // settings.steps_per_epoch
    if done < settings.epochs:
        with closing(Feed(source, [settings.seed, done], settings.workers)) as feed:
            model.fit(
                feed.batches(),
                initial_epoch=done,
                epochs=settings.epochs,
                steps_per_epoch=settings.steps_per_epoch,
                callbacks=[history_of(run), WholeCheckpoint(run.folder, "last.keras")],
                shuffle=False,
                verbose=2,
            )
    return model
