"""What a run leaves to look at: curves, sample predictions and scores on held-out photos."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from segmentation.datasets.photo import LabelledPhoto
from segmentation.datasets.sampling.crops import Batch
from segmentation.evaluation.photos import score_photos, summarise
from segmentation.evaluation.report import table
from segmentation.evaluation.verdict import verdict
from segmentation.geometry.classes import BORDER, IGNORE, PALETTE
from segmentation.segmenter import Segmenter
from segmentation.training.run import Run

History = list[dict[str, Any]]
CURVES = ("val_border_recall", "val_contact_recall", "val_border_precision", "val_mean_iou")
SAMPLES = 8
MOST_SCORED = 300


def write_report(run: Run, validation: Batch, held_out: Sequence[LabelledPhoto]) -> None:
    plot_curves({"this run": [run.history()]}, run / "curves.png", ("loss", "val_loss", *CURVES))
    ours = Segmenter(run / "model.onnx", "cpu")
    images, truth = validation[0][:SAMPLES], validation[1]["logits"][:SAMPLES]
    colours = np.array([*PALETTE, (128, 128, 128)], np.uint8)
    true = colours[np.where(truth == IGNORE, len(PALETTE), np.minimum(truth, BORDER))]
    predicted = [colours[ours.network.classes(image)] for image in images]
    Image.fromarray(np.vstack([np.hstack(list(row)) for row in (images, true, predicted)])).save(
        run / "samples.png"
    )
    if held_out:
        scores = score_photos([Segmenter(device="cpu"), ours], held_out[:MOST_SCORED])
        columns = dict(zip(("shipped", "this run"), map(summarise, scores), strict=True))
        run.write("scores.json", json.dumps(columns, indent=1))
        print(table(columns, "held-out photos"))
        shipped, own = ([score.coins for score in side] for side in scores)
        print(verdict(shipped, own, run / "model.onnx"))
    else:
        print(f"Wrote {run / 'model.onnx'}. It has not been compared with the shipped model.")


def plot_curves(
    histories: Mapping[str, list[History]], path: Path, names: Sequence[str] = CURVES
) -> None:
    """A line for each entry's mean over its seeds, in a band from their least to their most."""
    figure = Figure((11, 1.7 * len(names)), layout="constrained")
    for axes, name in zip(figure.subplots(len(names) // 2, 2).flat, names, strict=True):
        for index, (label, seeds) in enumerate(histories.items()):
            epochs = np.arange(1, min(map(len, seeds)) + 1)
            values = np.array([[row[name] for row in seed[: len(epochs)]] for seed in seeds])
            (line,) = axes.plot(
                epochs, values.mean(axis=0), ".-" if index < 10 else ".--", label=label
            )
            axes.fill_between(
                epochs, values.min(axis=0), values.max(axis=0), color=line.get_color(), alpha=0.15
            )
        axes.set(title=name, xlabel="epoch")
        axes.grid(alpha=0.3)
    if len(histories) > 1:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path, dpi=80)
