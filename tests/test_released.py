"""What earlier releases wrote must open in this one. Never regenerate `released/`."""

import shutil
from pathlib import Path

import pytest

from segmentation import Segmenter
from segmentation.training.fit import resume
from segmentation.training.run import Run

RELEASED = Path(__file__).with_name("released")


def each(pattern):
    paths = sorted(RELEASED.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


@each("*/*.onnx")
def test_a_released_model_file_runs(path, tray):
    network = Segmenter(path).network
    assert (network.info.alpha, network.classes(tray).shape) == (0.3, tray.shape[:2])


def test_a_format_2_file_still_finds_the_coins(tray):
    segmenter = Segmenter(RELEASED / "format-2/model.int8.onnx")
    assert (segmenter.network.info.format_version, segmenter.segment(tray).count) == (2, 6)


@pytest.mark.trains
@each("*/run")
def test_a_run_that_a_release_began_can_be_finished(path, tmp_path):
    run = Run(shutil.copytree(path, tmp_path / "run"))
    (first,) = run.history()
    assert resume(run.folder).exists()
    assert [row["epoch"] for row in run.history()] == [0, 1] and run.history()[0] == first
    assert run.history()[1]["learning_rate"] < 0.01 and 0 <= run.history()[1]["val_coin_f1"] <= 1
