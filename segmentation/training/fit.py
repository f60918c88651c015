"""One training run, from settings to RUN/model.onnx."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

import keras
import numpy as np

from segmentation.datasets.photo import LabelledPhoto, Scene
from segmentation.datasets.sampling.crops import (
    Batch,
    Crops,
    as_batch,
    photos_of,
    stream,
    training_crops,
)
from segmentation.datasets.sampling.feed import Feed, Source
from segmentation.datasets.sampling.trials import trial_photos
from segmentation.datasets.split import split_photos
from segmentation.datasets.synthetic.materials import Materials
from segmentation.errors import TrainingError
from segmentation.files import require_empty
from segmentation.train_settings import TrainSettings
from segmentation.training import report
from segmentation.training.callbacks import make_callbacks
from segmentation.training.checkpoints import (
    average,
    export_checkpoint,
    first_model,
    load_checkpoint,
)
from segmentation.training.coins import COIN_F1, CoinScore, Mining
from segmentation.training.distilling import learn_from
from segmentation.training.losses import PixelLoss, VoteLoss, make_loss, weights_from_frequencies
from segmentation.training.metrics import PixelScores, UserMetric
from segmentation.training.optimiser import learning_rate, muon
from segmentation.training.precision import convolving_in_bfloat16
from segmentation.training.run import Run

VALIDATION_PIXELS = 2**22


def train(settings: TrainSettings, folder: Path, *, score: bool = True) -> Path:
    """Train into a new folder, and return the path of its ONNX model."""
    require_empty(folder, ", or add --resume to go on")
    if settings.keep_start and not settings.is_fine_tuning:
        raise TrainingError("--keep-start needs --from shipped, or from a checkpoint.")
    return _fit(settings.resolved(), Run(folder), score)


def resume(folder: Path, asked: TrainSettings | None = None, *, score: bool = True) -> Path:
    """Go on with a run's own settings, which those that are set in `asked` must equal."""
    run = Run(folder)
    run.require_same(asked or TrainSettings())
    return _fit(run.settings(), run, score)


def trials_for(checkpoint: Path) -> Iterator[Scene]:
    """The photos of the checkpoint's run, as far as they can still be found, or drawn ones."""
    runs = [Run(f) for f in checkpoint.resolve().parents[:2] if (f / "settings.toml").exists()]
    settings = runs[0].settings() if runs else TrainSettings()
    data, materials = (p if p and p.exists() else None for p in (settings.data, settings.materials))
    settings = settings.changed(data=data, materials=materials)
    photos = photos_of(settings)
    held_out = runs[0].held_out(photos) if photos else []
    return _trials(settings, photos, held_out)


def _trials(
    settings: TrainSettings, photos: Sequence[LabelledPhoto], held_out: Sequence[LabelledPhoto]
) -> Iterator[Scene]:
    """The held-out photos first, and then a fair sample of the others."""
    others = np.random.default_rng(settings.seed).permutation(len(photos))
    real = {photo.name: photo for photo in (*held_out, *(photos[index] for index in others))}
    return trial_photos(settings.trials, list(real.values()), settings.materials)


def _fit(settings: TrainSettings, run: Run, score: bool) -> Path:
    keras.utils.set_random_seed(settings.seed)
    photos = photos_of(settings)
    held_out = (
        run.held_out(photos)
        if (run / "last.keras").exists()
        else split_photos(photos, settings.val_share, settings.seed)
    )
    rng = np.random.default_rng(settings.seed)
    with closing(
        Crops(held_out, Materials(rng, drawn=60, decoys=settings.decoys), settings.crop, 1.0)
    ) as unseen:
        scenes = unseen.validation(rng, min(128, math.ceil(VALIDATION_PIXELS / settings.crop**2)))
    validation = as_batch(scenes)
    _learn(settings, run, photos, held_out, scenes, validation)
    chosen = run / ("best.keras" if settings.restore_best else "last.keras")
    if settings.keep_start:
        chosen = average(chosen, run / "start.keras", settings.keep_start, run / "averaged.keras")
    trials = _trials(settings, photos, held_out)
    export_checkpoint(chosen, run / "model.onnx", trials)
    report.write_report(run, validation, held_out if score else [])
    return run / "model.onnx"


def _learn(
    settings: TrainSettings,
    run: Run,
    photos: Sequence[LabelledPhoto],
    held_out: Sequence[LabelledPhoto],
    scenes: Sequence[Scene],
    validation: Batch,
) -> None:
    """Train for the epochs that are left."""
    last = run / "last.keras"
    is_begun = last.exists()
    model = load_checkpoint(last, with_optimiser=True) if is_begun else first_model(settings)
    done = int(model.optimizer.iterations) // settings.steps_per_epoch if is_begun else 0
    if done == settings.epochs:
        return
    if settings.teacher:
        learn_from(load_checkpoint(settings.teacher), model)
    unseen = {photo.name for photo in held_out}
    source: Source = (
        partial(stream, settings, unseen)
        if settings.workers
        else lambda rng: crops.batches(rng, settings.batch_size, settings.reuse)
    )
    with (
        closing(Feed(source, [settings.seed, done], settings.workers)) as feed,
        closing(
            training_crops(settings, photos, unseen, np.random.default_rng(settings.seed))
        ) as crops,
    ):
        if not is_begun:
            _compile(model, settings, _loss(settings, crops))
            _check_names(model, settings, validation)
            run.begin(settings, held_out)
            if settings.keep_start:  # since the start may have been replaced when the run ends
                model.save(run / "start.keras")
        with convolving_in_bfloat16() if settings.bfloat16 else nullcontext():
            model.fit(
                (batch for three in feed.batches() for batch in three),
                validation_data=validation,
                validation_batch_size=settings.batch_size,
                initial_epoch=done,
                epochs=settings.epochs,
                steps_per_epoch=settings.steps_per_epoch,
                callbacks=[
                    Mining(crops, feed, settings, done),
                    CoinScore(scenes, settings.batch_size),
                    *make_callbacks(settings, run, done),
                ],
                shuffle=False,
                verbose=0,
            )


def _loss(settings: TrainSettings, crops: Crops) -> PixelLoss:
    alpha, beta = settings.alpha, settings.beta
    if alpha == "auto" or beta == "auto":
        _, targets = as_batch(crops.validation(np.random.default_rng(settings.seed), 64))
        by_frequency = weights_from_frequencies(targets["logits"])
        alpha = by_frequency[0] if alpha == "auto" else alpha
        beta = by_frequency[1] if beta == "auto" else beta
    return make_loss(settings.loss, alpha, beta, **settings.loss_params)


def _compile(model: keras.Model, settings: TrainSettings, loss: PixelLoss) -> None:
    model.compile(
        muon(learning_rate(settings), model),
        loss={"logits": loss, "votes": VoteLoss()},
        loss_weights={"logits": 1.0, "votes": settings.vote_weight},
        metrics={"logits": [PixelScores(), *map(UserMetric, settings.metrics)]},
    )


def _check_names(model: keras.Model, settings: TrainSettings, validation: Batch) -> None:
    """Catch a mistyped monitor or checkpoint name now, not after the first epoch."""
    images, targets = keras.tree.map_structure(lambda part: part[: settings.batch_size], validation)
    names = list(model.test_on_batch(images, targets, return_dict=True))
    figures = dict.fromkeys(names + [f"val_{name}" for name in names] + [COIN_F1], 0.0)
    if settings.monitor not in figures:
        raise TrainingError(
            f"Cannot monitor {settings.monitor!r}. Use one of {', '.join(figures)}."
        )
    try:
        name = (settings.checkpoint_name or ".keras").format(epoch=1, **figures)
    except (KeyError, IndexError, ValueError) as error:
        raise TrainingError(f"--checkpoint-name has an unknown field: {error}") from error
    if not name.endswith(".keras") or Path(name).name != name:
        raise TrainingError("--checkpoint-name must be a file name that ends in .keras.")
