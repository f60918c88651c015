import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segmentation import CoinsegError, pretrained
from segmentation.batch.reviewing import Review
from tests.folders import column, contents, edited, exported, job, pixels, put, said, scan, table
from tests.helpers import coinseg, decoded, encoded

MUSEUM = Path(__file__).with_name("released") / "0.1.0/museum"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def export():
    put("in/a.tif", "in/b.tif")
    job()
    return exported()


def test_only_what_a_person_changed_is_corrected(export):
    before = table()
    outcome = job(outlines=edited(export, "a.tif", drop=2, redraw=(40, 40, 44)))
    assert (outcome.reused, column("corrected")) == (1, {"a.tif": "True", "b.tif": "False"})
    first, *others = table()
    assert (first["id"], float(first["diameter_px"])) == ("1", pytest.approx(44, abs=0.1))
    assert others == before[2:]
    assert decoded(contents()["a.tif.coins/coin-001.png"]).shape[0] == pytest.approx(64, abs=2)


def test_outlines_rounded_to_whole_pixels_are_no_correction(export):
    for annotation in export["annotations"]:
        annotation["segmentation"] = np.round(annotation["segmentation"]).tolist()
    assert job(outlines=edited(export, "a.tif")).reused == 2


def test_corrections_hold_through_later_runs_files_and_models_until_withdrawn(export):
    job(outlines=edited(export, "a.tif", drop=3))
    job(outlines=edited(export, "b.tif", drop=1, to="second-day.json"))
    shutil.rmtree("out/a.tif.coins")
    job(dpi=100, model=pretrained.FLOAT_MODEL)
    assert column("count") == {"a.tif": "2", "b.tif": "2"}
    coinseg("segment", "in", "--out", "out", "--forget-corrections", "in/a.tif")
    assert column("count") == {"a.tif": "3", "b.tif": "2"}
    with pytest.raises(CoinsegError, match="not a photo"):
        job(forget=["c.tif"])


def test_a_file_is_imported_once_so_it_cannot_undo_later_work(export):
    job(outlines=edited(export, "a.tif", drop=3))
    job(outlines=edited(exported(), "a.tif", drop=2, to="later.json"))
    job(outlines="fix.json")
    assert column("count")["a.tif"] == "1"
    job(forget=["a.tif"])
    job(outlines="fix.json")
    assert column("count")["a.tif"] == "2"


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("as_a_tool", [False, True])
def test_a_rescan_never_gets_the_other_scans_outlines(export, imported, as_a_tool):
    fix = edited(exported(as_a_tool=as_a_tool), "a.tif", drop=3)
    job(outlines=fix if imported else None)
    put("in/a.tif", data=scan(shift=6))
    assert "another scan" in said(job(outlines=fix))
    assert (column("count")["a.tif"], column("corrected")["a.tif"]) == ("3", "False")


def test_a_correction_follows_a_renamed_scan_but_not_a_copy(export):
    job(outlines=edited(export, "a.tif", drop=3))
    put("in/copy.tif")
    job()
    os.rename("in/a.tif", "in/z.tif")
    assert "a.tif" in said(job())
    assert column("count") == {"b.tif": "3", "copy.tif": "3", "z.tif": "2"}


def test_absent_photos_and_a_subfolder_do_not_stop_an_import():
    put("in/box1/001.tif", "in/box2/001.tif", "in/box3/001.tif")
    job()
    edited(exported(), "box2/001.tif", drop=1)
    edited(exported("fix.json"), "box3/001.tif", drop=1)
    shutil.rmtree("in/box3")
    outcome = job("in/box1", outlines="fix.json")
    assert column("count") == {"box1/001.tif": "3", "box2/001.tif": "2"}
    assert "box3/001.tif" in said(outcome) and not outcome.notes.has_problems


def test_pages_and_twins_are_exported_under_names_that_lead_back_without_their_suffix():
    pages = {"save_all": True, "append_images": [Image.fromarray(pixels(2))]}
    put("in/a.tif", data=encoded(pixels(), "TIFF", **pages))
    put("in/a.png")
    job()
    export = exported()
    for image in export["images"]:
        image["file_name"] = image["file_name"].rpartition(".")[0] + ".jpg"
    assert len({image["file_name"] for image in export["images"]}) == 3
    outcome = job(outlines=edited(export, export["images"][2]["file_name"], drop=1))
    assert [row["count"] for row in table("out/photos.csv")] == ["3", "3", "1"]
    assert not outcome.notes.has_problems


def test_a_polygon_that_crosses_itself_is_mended(export):
    export["annotations"][0]["segmentation"] = [[20, 20, 60, 60, 60, 20, 20, 60]]
    job(outlines=edited(export, "a.tif"))
    [row] = [row for row in table() if float(row["area_px"]) == pytest.approx(800, abs=1)]
    assert (float(row["center_x"]), float(row["center_y"])) == pytest.approx((40, 40), abs=1)


def test_an_export_that_was_edited_in_place_is_imported_and_never_lost(export):
    fix = edited(export, "a.tif", drop=3, to="out/annotations.json")
    mine = Path(fix).read_bytes()
    job(outlines=fix)
    assert Path(fix).read_bytes() == mine
    job()
    assert mine in contents("out/set-aside").values() and column("count")["a.tif"] == "2"


def test_a_review_saves_at_once_and_the_outputs_follow(export):
    with Review(Path("out")) as review:
        review.correct("a.tif", 1, review.coins("a.tif", 1)[1:])
        review.accept("a.tif", 1)
        assert [(c["file"], c["count"], c["accepted"]) for c in review.cards()] == [
            ("b.tif", 3, False),
            ("a.tif", 2, True),
        ]
        shutil.copytree("out", "killed")
        assert review.refresh() == []
        assert not Path("out/a.tif.coins/coin-001.png").exists()
        with pytest.raises(CoinsegError, match="not a photo"):
            review.source("../in/a.tif")
    assert column("accepted") == {"a.tif": "True", "b.tif": "False"}
    assert (job().reused, job(out="killed").reused) == (2, 1)
    assert table("killed/coins.csv") == table()


def test_a_tick_keeps_the_outlines_through_another_model(export):
    with Review(Path("out")) as review:
        review.accept("a.tif", 1)
        coins = review.coins("a.tif", 1)
    assert job().reused == 2
    job(model=pretrained.FLOAT_MODEL)
    with Review(Path("out")) as review:
        assert review.coins("a.tif", 1) == coins != review.coins("b.tif", 1)
    assert column("corrected")["a.tif"] == "False"


def test_a_folder_of_release_0_1_0_opens_whole():
    shutil.copytree(MUSEUM, "m", copy_function=shutil.copy)
    Path("m/results/plain.jpg.coins/coin-001.png").write_bytes(b"retouched")
    before, rows = contents("m/results"), table("m/results/coins.csv")
    outcome = job("m/scans", out="m/results", dpi=60, outputs="crops,overlay,coco")
    assert "set-aside" in said(outcome) and not outcome.failures
    photos = {data for name, data in before.items() if ".coins/" in name}
    assert photos <= set(contents("m/results").values())
    now = table("m/results/coins.csv")
    for key, slack in {"page": 0, "id": 0, "center_x": 2, "diameter_px": 3}.items():
        old = [float(row[key]) for row in rows]
        assert [float(row[key]) for row in now] == pytest.approx(old, abs=slack)
    assert float(now[0]["diameter_px"]) == pytest.approx(float(rows[0]["diameter_px"]), abs=0.05)
    assert [row["corrected"] for row in table("m/results/photos.csv")] == ["True"] + ["False"] * 3
    Path("old.json").write_bytes(before["annotations.json"])  # it has one name for both pages
    again = job("m/scans", out="m/results", dpi=60, outlines="old.json")
    assert (again.reused, said(again)) == (3, "")


def test_a_correction_of_release_0_1_0_does_not_pass_to_a_rescan_of_the_same_size():
    shutil.copytree(MUSEUM, "m")
    path = Path("m/scans/box/corrected.jpg")
    other = encoded(pixels(shift=5)[:, :200], "JPEG", quality=80)
    path.write_bytes(other.ljust(path.stat().st_size, b"\0"))
    record = json.loads(Path("m/results/box/corrected.jpg.coins/record.json").read_text())
    assert record["stamp"].startswith(f"{path.stat().st_size} ")
    assert "do not apply" in said(job("m/scans", out="m/results"))
    assert column("count", "m/results/photos.csv")["box/corrected.jpg"] == "3"
