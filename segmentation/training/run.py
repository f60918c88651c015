"""The files of a run folder."""

import csv
import io
import json
import platform
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import tomli_w

from segmentation.datasets.photo import LabelledPhoto
from segmentation.errors import TrainingError
from segmentation.files import write_whole
from segmentation.train_settings import TrainSettings

FORMAT_VERSION = 1
LIBRARIES = ("coinseg", "keras", "tensorflow", "jax", "tf2onnx", "albumentations", "numpy")


@dataclass(frozen=True)
class Run:
    folder: Path

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def begin(self, settings: TrainSettings, held_out: Sequence[LabelledPhoto]) -> None:
        versions = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
        record = {
            "format_version": FORMAT_VERSION,
            "versions": {"python": platform.python_version()} | versions,
            "validation_photos": [photo.name for photo in held_out],
        }
        self.write(
            "settings.toml", tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True))
        )
        self.write("run.json", json.dumps(record, indent=1))

    def write(self, name: str, text: str) -> None:
        write_whole(self / name, text.encode())

    def settings(self) -> TrainSettings:
        if not (self / "settings.toml").exists():
            raise TrainingError(f"{self.folder} holds no run to resume. Leave out --resume.")
        return TrainSettings(**tomllib.loads((self / "settings.toml").read_text("utf-8")))

    def require_same(self, asked: TrainSettings, *, everything: bool = False) -> None:
        stored, asked = self.settings(), asked.resolved()
        for name in sorted(TrainSettings.model_fields if everything else asked.model_fields_set):
            if getattr(stored, name) != getattr(asked, name):
                raise TrainingError(
                    f"{self.folder} was trained with {name} = {getattr(stored, name)}, and a run "
                    "keeps its settings. Start a new one, perhaps --from its best.keras."
                )

    def held_out(self, photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
        """Those of the photos that the run began by holding out."""
        record, by_path = (
            json.loads((self / "run.json").read_bytes()),
            {p.name: p for p in photos},
        )
        if record["format_version"] > FORMAT_VERSION:
            raise TrainingError(f"{self.folder} comes from a newer coinseg. Upgrade to resume it.")
        if missing := set(record["validation_photos"]) - by_path.keys():
            raise TrainingError(
                f"The held-out photo {min(missing)} has left the data folder, and might be trained "
                "on under another name. Restore it, or start a new run "
                f"--from {self / 'last.keras'}."
            )
        return [by_path[path] for path in record["validation_photos"]]

    def history(self) -> list[dict[str, Any]]:
        """Each epoch's figures, without those that were not yet logged then."""
        if not (self / "history.csv").exists():
            return []
        rows = csv.DictReader((self / "history.csv").read_text("utf-8").splitlines())
        return [{name: float(value) for name, value in row.items() if value} for row in rows]

    def log(self, epoch: int, figures: dict[str, float]) -> None:
        """This takes the place of an epoch that was logged, but killed before it was saved."""
        rows = [*self.history()[:epoch], {"epoch": epoch, **dict(sorted(figures.items()))}]
        table = csv.DictWriter(text := io.StringIO(), {name: 0 for row in rows for name in row})
        table.writeheader()
        table.writerows(row | {"epoch": int(row["epoch"])} for row in rows)
        self.write("history.csv", text.getvalue())
