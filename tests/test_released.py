"""What earlier releases wrote must open in this one. Never regenerate `released/`."""

import shutil
from pathlib import Path

import pytest

from segmentation import Segmenter
from segmentation.training.fit import resume
from segmentation.training.run import Run

RELEASES = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda path: path.name
)


@RELEASES
@pytest.mark.parametrize("name", ["model.onnx", "model.int8.onnx"])
def test_a_released_model_file_runs(release, name, tray):
    network = Segmenter(release / name).network
    assert (network.info.alpha, network.classes(tray).shape) == (0.3, tray.shape[:2])


@pytest.mark.trains
@RELEASES
def test_a_run_that_a_release_began_can_be_finished(release, tmp_path):
    run = Run(shutil.copytree(release / "run", tmp_path / "run"))
    (first,) = run.history()
    assert resume(run.folder).exists()
    assert [row["epoch"] for row in run.history()] == [0, 1] and run.history()[0] == first
