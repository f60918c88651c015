"""Several losses or weights over several seeds, with all else equal."""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import keras
from pydantic import ValidationError

from segmentation.datasets.formats import read_dataset
from segmentation.datasets.split import split_photos
from segmentation.datasets.synthetic.folders import write_scenes
from segmentation.errors import OptionError
from segmentation.evaluation.photos import Summary, score_photos, summarise
from segmentation.evaluation.report import table
from segmentation.files import write_whole
from segmentation.options import explain
from segmentation.segmenter import Segmenter
from segmentation.train_settings import TrainSettings
from segmentation.training import fit
from segmentation.training.losses import make_loss
from segmentation.training.report import plot_curves
from segmentation.training.run import Run

COLUMNS = (
    "border_recall",
    "contact_recall",
    "border_precision",
    "iou_silhouette",
    "pairs_split",
    "f1_50",
    "f1_90",
)
TEST_SCENES, TEST_SEED = 30, 2**31


def compare(
    base: TrainSettings, variants: Sequence[str], seeds: int, out: Path, test: Path | None
) -> str:
    """Train what is missing, write table.md, scores.json and curves.png, and return the table."""
    plans = {variant: _plan(base, variant, seeds) for variant in variants}
    if test is None and base.data is None:
        test = out / "test-scenes"
        if not test.exists():
            write_scenes(test, TEST_SCENES, 480, TEST_SEED, base.materials)
    photos = read_dataset(test, base.categories) if test else []
    runs: dict[int, dict[str, Run]] = defaultdict(dict)
    for variant, plan in plans.items():
        for settings in plan:
            run = runs[settings.seed][variant] = Run(
                out / re.sub(r"[^\w.=-]", "_", variant) / f"seed-{settings.seed}"
            )
            print(f"{variant}, seed {settings.seed}")
            if not (run / "settings.toml").exists():
                fit.train(settings, run.folder, score=False)
            elif (run / "samples.png").exists():
                run.require_same(settings, everything=True)
            else:
                fit.resume(run.folder, settings, score=False)
            keras.backend.clear_session()

    scores: dict[str, list[Summary]] = defaultdict(list)
    for seed, by_variant in runs.items():
        scored_on = photos or split_photos(
            read_dataset(base.data, base.categories) if base.data else [], base.val_share, seed
        )
        segmenters = [Segmenter(run / "model.onnx", "cpu") for run in by_variant.values()]
        for variant, own in zip(by_variant, score_photos(segmenters, scored_on), strict=True):
            scores[variant].append(summarise(own))
    columns = {"seeds": {variant: str(len(own)) for variant, own in scores.items()}}
    columns |= {
        name: {v: _spread([s[name] for s in own]) for v, own in scores.items()} for name in COLUMNS
    }
    text = table(columns, "variant")
    write_whole(out / "table.md", f"{text}\n".encode())
    write_whole(out / "scores.json", json.dumps(scores, indent=1).encode())
    plot_curves(
        {v: [runs[s.seed][v].history() for s in plan] for v, plan in plans.items()},
        out / "curves.png",
    )
    return text


def _plan(base: TrainSettings, variant: str, seeds: int) -> list[TrainSettings]:
    """The settings of each seed. What is not a setting is a parameter of the loss."""
    words = [word.strip().partition("=") for word in variant.split(",")]
    changes = {
        name if equals else "loss": value if equals else name for name, equals, value in words
    }
    try:
        seeds = int(changes.pop("seeds", seeds))
        own = {
            name: float(changes.pop(name))
            for name in list(changes)
            if name not in TrainSettings.model_fields
        }
        plan = [
            base.changed(**changes | {"seed": base.seed + k, "loss_params": base.loss_params | own})
            for k in range(max(1, seeds))
        ]
    except ValueError as error:
        cause = explain(error.errors()) if isinstance(error, ValidationError) else error
        raise OptionError(f"Cannot read the variant {variant!r}: {cause}") from None
    make_loss(plan[0].loss, 1.0, 1.0, **plan[0].loss_params)  # a typo fails now, not hours later
    return plan


def _spread(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    return f"{statistics.mean(known):.3f}" + (
        f" ± {statistics.stdev(known):.3f}" if len(known) > 1 else ""
    )
