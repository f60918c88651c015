import json
import os
import re
import signal
import subprocess

import numpy as np
import psutil
import pytest
from PIL import Image

from segmentation import pretrained
from segmentation.geometry.polygons import circle
from tests.helpers import COINSEG, coinseg, csv_rows, encoded, wait_until


@pytest.fixture
def photos(tmp_path, tray_png, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*names, data=tray_png):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)

    return write


def table(name="out/coins.csv"):
    with open(name, "rb") as file:
        return csv_rows(file.read())


def counts():
    return {row["file"]: row["count"] for row in table("out/photos.csv")}


def test_alike_names_do_not_collide_and_litter_is_passed_over(photos, tmp_path):
    names = ["a/1.jpg", "a/1.png", "b/1.jpg", "b/no extension", "b/δραχμή, 1.JPG"]
    photos(*(f"in/{name}" for name in names))
    photos("in/.DS_Store", "in/a/._1.jpg", "in/notes.txt", "in/__MACOSX/x.jpg", data=b"litter")
    coinseg("segment", "in", "--out", "out")
    assert [row["file"] for row in table()] == [name for name in names for _ in range(6)]
    assert len(list(tmp_path.glob("out/**/coin-*.png"))) == 30


def test_a_bad_file_is_reported_and_skipped(photos, tray_png):
    photos("in/good.png", os.fsdecode(b"in/latin-\xe9.png"))
    photos("in/cut.png", data=tray_png[:3000])
    photos("in/scan.pdf", data=b"%PDF-1.4")
    said = coinseg("segment", "in", "in/gone.jpg", "--out", "out", status=1)
    assert "cut.png: The image is truncated" in said
    assert counts() == {
        "good.png": "6",
        "latin-\\xe9.png": "6",
        "cut.png": "",
        "gone.jpg": "",
        "scan.pdf": "",
    }


def test_every_page_is_taken(photos, tray):
    photos(
        "two.tif",
        data=encoded(tray, "TIFF", save_all=True, append_images=[Image.fromarray(tray[:230])]),
    )
    coinseg("segment", "two.tif", "--out", "out")
    assert [row["page"] for row in table()] == ["1"] * 6 + ["2"] * 3


def test_it_never_reads_its_own_outputs_or_replaces_a_persons_file(photos, tmp_path):
    photos("in/a.png")
    for _ in range(2):
        assert "6 coins in 1 photos" in coinseg("segment", "in", "--out", "in")
    photos("in/coins.csv", data=b"my notes")
    assert "would be replaced" in coinseg("segment", "in", "--out", "in", status=1)
    assert (tmp_path / "in/coins.csv").read_bytes() == b"my notes"


def test_results_are_reused_only_while_they_hold(photos, tray, tmp_path):
    def reused(*flags):
        return int(
            re.search(r"(\d+) files were", coinseg("segment", "in", "--out", "out", *flags))[1]
        )

    photos("in/a.png", "in/b.png")
    assert (reused(), reused()) == (0, 2)
    (tmp_path / "out/b.png.coins/mask.png").unlink()
    assert reused() == 1
    photos("in/a.png", data=encoded(tray[:230]))
    assert (reused(), counts()["a.png"]) == (1, "3")
    assert not (tmp_path / "out/a.png.coins/coin-004.png").exists()
    assert (reused("--dpi", 127), table()[0]["scale_source"]) == (0, "127 dpi given")
    assert reused("--dpi", 127, "--model", pretrained.FLOAT_MODEL) == 0


def test_a_second_job_in_one_folder_keeps_the_first(photos):
    photos("x/1.png", "y/1.png")
    for name in ("x/1.png", "y/1.png"):
        coinseg("segment", name, "--out", "out")
    assert counts() == {"1.png": "6", "y/1.png": "6"}


def test_killed_and_run_again_it_finishes_with_no_row_twice(photos, tmp_path):
    photos(*(f"in/{number}.png" for number in range(60)))
    job = subprocess.Popen([*COINSEG, "segment", "in", "--out", "out"], start_new_session=True)
    wait_until(lambda: len(list(tmp_path.glob("out/*.coins"))) > 3)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    assert not (tmp_path / "out/coins.csv").exists()
    assert "(0 files" not in coinseg("segment", "in", "--out", "out")
    assert len({(row["file"], row["id"]) for row in table()}) == len(table()) == 360
    assert len({path.read_bytes() for path in tmp_path.glob("out/**/coin-006.png")}) == 1


@pytest.fixture
def busy_job(photos, tmp_path):
    photos(*(f"in/{number}.png" for number in range(400)))
    job = psutil.Popen(
        [*COINSEG, "segment", "in", "--out", "out", "--workers", "2"],
        start_new_session=True, stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # fmt: skip
    wait_until(lambda: any(tmp_path.glob("out/*.coins")))
    return job


def test_a_killed_job_leaves_no_worker(busy_job, tmp_path):
    busy_job.kill()
    busy_job.communicate(timeout=30)  # its workers hold the pipe open for as long as they live
    assert len(list(tmp_path.glob("out/*.coins"))) < 400


def test_ctrl_c_stops_a_job_without_a_traceback(busy_job, tmp_path):
    os.killpg(busy_job.pid, signal.SIGINT)
    assert "Traceback" not in busy_job.communicate(timeout=30)[1]
    assert busy_job.returncode and not (tmp_path / "out/coins.csv").exists()


def test_a_job_whose_worker_dies_says_what_to_do(busy_job):
    max(busy_job.children(recursive=True), key=lambda child: child.cpu_times().user).kill()
    assert "fewer --workers" in busy_job.communicate(timeout=30)[1]
    assert busy_job.returncode == 1


def test_the_review_page_leads_with_the_wrong_count_and_keeps_names_as_text(photos, tray, tmp_path):
    photos("in/a.png")
    photos("in/<b>#z.png", data=encoded(tray[:230]))
    coinseg("segment", "in", "--out", "out", "--expect", 6)
    page = (tmp_path / "out/review.html").read_text()
    assert re.findall(r'src="(.*?)"', page) == [
        "./%3Cb%3E%23z.png.coins/overlay.jpg",
        "./a.png.coins/overlay.jpg",
    ]
    assert "expected 6" in page and "<b>#z" not in page


def test_corrected_outlines_redo_measurements_and_cut_outs(photos, tmp_path):
    photos("in/a.png", "in/b.png")
    command = ("segment", "in", "--out", "out", "--outputs", "crops,coco")
    coinseg(*command)
    before = [float(row["diameter_px"]) for row in table()]
    coco = json.loads((tmp_path / "out/annotations.json").read_text())
    del coco["annotations"][5]
    coco["annotations"][0]["segmentation"] = [circle(110, 110, 100).ravel().tolist()]
    (tmp_path / "out/annotations.json").write_text(json.dumps(coco))
    coinseg(*command, "--outlines", "out/annotations.json")
    assert counts() == {"a.png": "5", "b.png": "6"}
    after = [float(row["diameter_px"]) for row in table()]
    assert after == pytest.approx([100, *np.delete(before, [0, 5])], rel=0.003)
    assert Image.open(tmp_path / "out/a.png.coins/coin-001.png").size == pytest.approx(
        (120, 120), abs=1
    )
    assert json.loads((tmp_path / "out/annotations.json").read_text()) == coco


def test_contradicting_flags_are_explained_in_one_line():
    said = coinseg("segment", "x", "--out", "y", "--dpi", 300, "--px-per-mm", 2, status=2)
    assert said == "coinseg: give one scale, not dpi and px_per_mm.\n"
