"""One run of the edge network, from drawn close-ups to RUN/edges.onnx. Run again, it resumes."""

import tomllib
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import tomli_w

from segmentation.datasets.sampling.rims import batches, close_ups
from segmentation.datasets.synthetic.flans import Mint
from segmentation.datasets.synthetic.materials import Materials
from segmentation.edge_settings import EdgeSettings
from segmentation.errors import TrainingError
from segmentation.files import require_empty
from segmentation.training.callbacks import WholeCheckpoint, history_of
from segmentation.training.checkpoints import load_checkpoint
from segmentation.training.edge_export import export_edges
from segmentation.training.edge_network import EdgeLoss, build_edge_network, column_error
from segmentation.training.optimiser import cosine, muon
from segmentation.training.run import Run


def train_edges(settings: EdgeSettings, folder: Path) -> dict[str, float]:
    """Returns its scores on held-back materials."""
    run, rng = Run(folder), np.random.default_rng(settings.seed)
    keras.utils.set_random_seed(settings.seed)
    recipe = tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True))
    if (run / "last.keras").exists():
        if tomllib.loads((run / "settings.toml").read_text("utf-8")) != tomllib.loads(recipe):
            raise TrainingError(f"{folder} holds a run with other settings. Choose another --out.")
        model = load_checkpoint(run / "last.keras", with_optimiser=True)
    else:
        if not (run / "settings.toml").exists():
            require_empty(folder)
        run.write("settings.toml", recipe)
        model = build_edge_network()
        rate = cosine(settings.learning_rate, settings.epochs * settings.steps_per_epoch)
        model.compile(muon(rate), EdgeLoss(), metrics=[column_error])
    done = int(model.optimizer.iterations) // settings.steps_per_epoch
    if done < settings.epochs:
        mint, materials = Mint(rng, settings.materials), Materials(rng, settings.materials, drawn=1)
        rng = np.random.default_rng([settings.seed, done])
        model.fit(
            batches(rng, close_ups(rng, mint, materials), settings.batch_size),
            initial_epoch=done,
            epochs=settings.epochs,
            steps_per_epoch=settings.steps_per_epoch,
            callbacks=[history_of(run), WholeCheckpoint(folder, "last.keras")],
            shuffle=False,
            verbose=2,
        )
    rng = np.random.default_rng(settings.seed)
    materials = Materials(rng, settings.materials, drawn=1, held_back=True)
    unseen = close_ups(rng, Mint(rng, settings.materials, held_back=True), materials)
    return export_edges(
        model, list(islice(unseen, settings.held_back_coins)), rng, run / "edges.onnx"
    )
