import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from PIL import Image

from segmentation import CoinsegError, pretrained
from segmentation.batch.reviewing import Review
from segmentation.batch.runners import ThisMachine, memory_for
from segmentation.batch.task import Job, PhotoTask
from tests.folders import column, contents, job, pixels, put, said, scan, table
from tests.helpers import COINSEG, coinseg, encoded, wait_until


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def test_alike_names_do_not_collide_and_litter_is_passed_over():
    names = ["a/1.jpg", "a/1.png", "b/1.jpg", "b/no extension", "b/δραχμή, 1.JPG"]
    put(*(f"in/{name}" for name in names))
    put("in/.DS_Store", "in/a/._1.jpg", "in/notes.txt", "in/__MACOSX/x.jpg", data=b"litter")
    assert "Running on" in coinseg("segment", "in", "--out", "out")
    assert [row["file"] for row in table()] == [name for name in names for _ in range(3)]
    assert len(list(Path("out").glob("**/coin-*.png"))) == 15


def test_every_input_is_done_or_listed_with_its_reason(tray_png):
    put("in/good.png", os.fsdecode(b"in/latin-\xe9.png"))
    put("in/cut.png", data=tray_png[:3000])
    put("in/scan.pdf", "in/raw.dng", data=b"%PDF-1.4")
    os.mkfifo("in/pipe.jpg")
    os.symlink("../unplugged", "in/drive")
    words = coinseg("segment", "in", "in/gone.jpg", "--out", "out", status=1, timeout=120)
    assert "Skipped cut.png: " in words
    errors = column("error")
    assert {name for name in errors if not errors[name]} == {"good.png", "latin-\\xe9.png"}
    assert {name for name in errors if errors[name]} == {
        "cut.png", "gone.jpg", "scan.pdf", "raw.dng", "pipe.jpg", "drive",
    }  # fmt: skip
    job("in/good.png", outputs="mask")
    assert "cut.png" in column("error")


def test_photos_on_an_unplugged_drive_are_reported_and_come_back():
    put("in/a.tif", "drive/b.tif")
    os.symlink("../drive", "in/box")
    job()
    before = table()
    os.rename("drive", "away")
    assert set(job().failures) == {"box", "box/b.tif"}
    os.rename("away", "drive")
    assert (job().reused, table()) == (2, before)


def test_a_mistyped_path_changes_nothing():
    put("in/a.tif")
    job(dpi=100)
    before = contents()
    with pytest.raises(CoinsegError, match="There is no inn"):
        job("inn")
    assert contents() == before


def test_every_page_is_taken():
    second = [Image.fromarray(pixels(1))]
    put("two.tif", data=encoded(pixels(), "TIFF", save_all=True, append_images=second))
    job("two.tif")
    assert [row["page"] for row in table()] == ["1"] * 3 + ["2"]
    assert "needs --page" in job("two.tif", exclude=[1]).failures["two.tif"]


def test_it_never_reads_its_own_outputs_or_replaces_a_persons_table():
    put("in/a.png")
    job(out="in")
    shutil.copy("in/a.png", "in/a.png.coins/coin-001.png")
    for margin in (5, 6):
        assert job(out="in", margin=margin).totals["photos"] == 1
    put("in/coins.csv", data=b"my notes")
    with pytest.raises(CoinsegError, match="would be replaced"):
        job(out="in")
    assert Path("in/coins.csv").read_bytes() == b"my notes"


def test_a_persons_files_stay_and_one_that_went_stale_is_set_aside():
    put("in/a.tif")
    job()
    os.rename("out/a.tif.coins/coin-001.png", "out/a.tif.coins/denarius.png")
    put("out/a.tif.coins/coin-002.png", "out/a.tif.coins/notes.txt", "out/.scratch/x", data=b"mine")
    before = contents()
    words = said(job())
    assert before.items() <= contents().items() and "a.tif.coins/coin-001.png" in contents()
    assert all(name in words for name in ("denarius.png", "coin-002.png", "notes.txt"))
    words = said(job(margin=30))
    [moved] = Path("out/set-aside").glob("*/a.tif.coins/*")
    assert (moved.name, moved.read_bytes()) == ("coin-002.png", b"mine")
    assert str(moved.parent.parent) in words
    assert Path("out/a.tif.coins/coin-002.png").read_bytes().startswith(b"\x89PNG")


def test_outputs_not_asked_for_again_stay_as_they_look_and_follow_the_coins():
    put("in/a.tif")
    job(background="white", dpi=100)
    kept = {name: data for name, data in contents().items() if name.endswith(".png")}
    job(outputs="mask")
    assert kept.items() < contents().items() and Path("out/annotations.json").exists()
    put("in/a.tif", data=scan(1, shift=4))
    job(outputs="mask")
    [cut] = Path("out/a.tif.coins").glob("coin-*")
    with Image.open(cut) as image:
        assert image.getpixel((0, 0)) == (255, 255, 255)
    assert Path("out/annotations.json").read_text().count("segmentation") == 1


def test_results_are_reused_only_while_they_hold():
    put("in/a.tif", "in/b.tif")
    assert (job().reused, job().reused) == (0, 2)
    Path("out/b.tif.coins/coin-001.png").unlink()
    assert job().reused == 1
    old = os.stat("in/a.tif")
    wait_until(lambda: time.time_ns() > old.st_ctime_ns + 20_000_000)  # past the clock's grain
    put("in/a.tif", data=scan(2))
    os.utime("in/a.tif", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert (job().reused, column("count")["a.tif"]) == (1, "2")
    assert not Path("out/a.tif.coins/coin-003.png").exists()
    assert (job(dpi=127).reused, table()[0]["scale_source"]) == (0, "127 dpi given")
    assert job(dpi=127, model=pretrained.FLOAT_MODEL).reused == 0


def test_an_update_of_a_shipped_file_or_of_the_code_redoes_the_photos():
    put("in/a.tif")
    package = Path(pretrained.__file__).parent.parent
    shutil.copytree(package, "segmentation", ignore=shutil.ignore_patterns("*.keras"))

    def reused():
        return "(1 files were" in coinseg("segment", "in", "--out", "out")

    assert (reused(), reused()) == (False, True)
    for name in ("pretrained/another.onnx", "measuring/sizes.py"):
        with open(f"segmentation/{name}", "a") as file:
            file.write("\n")
        assert not reused()


def test_a_copied_moved_or_linked_project_gives_the_same_tables_and_redoes_nothing():
    put("in/a.tif", "in/box/a.tif")
    job()
    before = table()
    shutil.copytree(".", "../copy", copy_function=shutil.copy)
    os.symlink("in", "link")
    for scans, out in [("link", "out"), ("../copy/in", "../copy/out"), ("in", "../copy/out")]:
        assert (job(scans, out=out).reused, table(f"{out}/coins.csv")) == (2, before)
    os.rename("in", "originals")
    assert (job("originals").reused, table()) == (2, before)


def test_a_second_job_or_a_subfolder_keeps_the_other_photos():
    put("x/1.png", "y/1.png")
    for name in ("x/1.png", "y/1.png"):
        job(name)
    assert column("count") == {"1.png": "3", "y/1.png": "3"}
    put("y/2.png")
    assert "1.png" in said(job("y", dpi=100))
    assert column("count") == {"1.png": "", "y/1.png": "3", "y/2.png": "3"}


def test_a_linked_subfolder_of_the_results_stays_in_the_tables():
    put("in/box/a.tif", "in/b.tif")
    job()
    os.rename("out/box", "elsewhere")
    os.symlink("../elsewhere", "out/box")
    assert (job().reused, job(margin=3).totals["count"]) == (2, 6)


def test_exclude_is_for_one_photo_and_leaves_the_others_listed():
    put("in/a.tif", "in/b.tif")
    job()
    with pytest.raises(CoinsegError, match="every photo"):
        job(exclude=[3])
    job("in/a.tif", exclude=[3])
    assert column("count") == {"a.tif": "2", "b.tif": "3"}


def test_a_record_from_a_newer_release_is_refused():
    put("in/a.tif")
    job()
    record = Path("out/a.tif.coins/record.json")
    record.write_text(re.sub(r'"format_version":\d+', '"format_version":99', record.read_text()))
    with pytest.raises(CoinsegError, match="newer coinseg"):
        job()


def test_one_job_at_a_time_holds_a_folder():
    put("in/a.tif")
    job()
    with Review(Path("out")):
        assert "Another coinseg job" in coinseg("segment", "in", "--out", "out", status=1)
    assert job().reused == 1


@pytest.fixture
def busy_job():
    """Stopped, with all its workers, once it has begun."""
    put(*(f"in/{number}.tif" for number in range(60)))
    with psutil.Popen(
        [*COINSEG, "segment", "in", "--out", "out", "--workers", "2", "--outputs", "crops,coco"],
        start_new_session=True, stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:  # fmt: skip
        wait_until(lambda: len(list(Path("out").glob("*.coins"))) > 4)
        running.suspend()
        yield running


def test_a_killed_job_leaves_no_worker_and_is_finished_with_no_row_twice(busy_job):
    busy_job.kill()
    busy_job.communicate(timeout=60)  # its workers hold the pipe open for as long as they live
    assert not Path("out/coins.csv").exists()
    outcome = job()
    assert 0 < outcome.reused < 60 and not said(outcome)
    assert len({(row["file"], row["id"]) for row in table()}) == len(table()) == 180


def test_ctrl_c_stops_a_job_without_a_traceback(busy_job):
    os.killpg(busy_job.pid, signal.SIGINT)
    busy_job.resume()
    assert "Traceback" not in busy_job.communicate(timeout=60)[1]
    assert busy_job.returncode and not Path("out/coins.csv").exists()


def test_a_job_outlives_a_worker_and_keeps_a_table_that_was_saved_meanwhile(busy_job):
    busy_job.children()[-1].kill()
    put("out/coins.csv", data=b"my edit")
    busy_job.resume()
    assert "set-aside" in busy_job.communicate(timeout=240)[1]
    assert (busy_job.returncode, len(table())) == (0, 180)
    assert [path.read_bytes() for path in Path("out/set-aside").glob("*/*")] == [b"my edit"]


@dataclass(frozen=True)
class Errand:
    """A task that notes when it runs, or ends badly."""

    name: str
    sources: list

    def run(self, job, keeper, staged):
        if self.name == "dies":
            os._exit(9)
        if self.name == "greedy":
            bytearray(2**60)
        for mark in "()":
            with open(job.out / "log", "a") as log:
                log.write(mark)
            time.sleep(0.05)


def errands(names, sources=(), **limits):
    tasks = [Errand(name, list(sources)) for name in names]
    done = ThisMachine(4, **limits).run(Job(Path.cwd(), "", None, "cpu", ""), tasks, len(tasks))
    return {one.name: one.error for one in done}


def test_a_photo_that_kills_its_worker_or_exhausts_memory_is_the_only_one_lost():
    errors = errands(["a", "dies", "b", "greedy", *"cdefghijkl"])
    assert "worker died" in errors.pop("dies") and "memory" in errors.pop("greedy")
    assert errors == dict.fromkeys("abcdefghijkl")


def test_masters_that_fill_the_budget_run_one_at_a_time():
    put("big.png", data=encoded(Image.new("L", (3000, 2000))))
    assert 64 * 2**20 < memory_for(PhotoTask("", "big.png", "", None)) < 128 * 2**20
    errands("abcd", ["big.png"], memory_mb=128)
    assert Path("log").read_text() == "()" * 4


def test_the_report_leads_with_the_wrong_count_and_keeps_names_as_text():
    put("in/a.tif")
    put("in/<b>#z.tif", data=scan(2))
    job(expect=3)
    page = Path("out/review.html").read_text()
    assert re.findall(r'src="(.*?)"', page) == [
        "./%3Cb%3E%23z.tif.coins/thumbnail.jpg",
        "./a.tif.coins/thumbnail.jpg",
    ]
    assert "expected 3" in page and "<b>#z" not in page


def test_contradicting_flags_are_explained_in_one_line():
    words = coinseg("segment", "x", "--out", "y", "--dpi", 300, "--px-per-mm", 2, status=2)
    assert words == "coinseg: give one scale, not dpi and px_per_mm.\n"
