"""The files of a run folder."""

import csv
import json
import platform
import tomllib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from segmentation.errors import TrainingError
from segmentation.files import write_whole
from segmentation.train_settings import TrainSettings

FORMAT_VERSION = 1
LIBRARIES = ("coinseg", "keras", "tensorflow", "tf2onnx", "albumentations", "numpy")


@dataclass(frozen=True)
class Run:
    folder: Path

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def begin(self, settings: TrainSettings, validation: list[Path]) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "versions": {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
            "validation_photos": [str(path) for path in validation],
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

    def require_held_out(self, validation: list[Path]) -> None:
        stored = json.loads((self / "run.json").read_bytes())["validation_photos"]
        if stored != [str(path) for path in validation]:
            raise TrainingError(
                "The data folder has other photos than when the run began, so held-out ones would "
                f"be trained on. Restore it, or start a new run --from {self / 'last.keras'}."
            )

    def history(self) -> list[dict[str, Any]]:
        with (self / "history.csv").open(newline="") as file:
            return [
                {name: float(value) for name, value in row.items()} for row in csv.DictReader(file)
            ]

    def forget_after(self, epochs: int) -> None:
        """Drop the history of an epoch that was logged but killed before it was saved."""
        if (self / "history.csv").exists():
            lines = (self / "history.csv").read_text().splitlines(keepends=True)
            self.write("history.csv", "".join(lines[: epochs + 1]) if epochs else "")
