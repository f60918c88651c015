import os
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from segmentation import CoinsegError
from segmentation.batch.pair_job import pair_photos
from segmentation.batch.reviewing import Review
from segmentation.datasets.synthetic.trays import draw_tray, grid
from segmentation.measuring.pairing import pair_coins
from tests.folders import contents, edited, exported, job, pixels, put, request, said, scan, table
from tests.helpers import SIX, coinseg, decoded, encoded

BLUE = (15, 22, 60)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pair(*paths, reverse_page=None, **fields):
    asked = request(**{"outputs": "coco"} | fields)
    return pair_photos([*map(Path, paths)], asked, "in-place", reverse_page)


def pictures():
    return sorted(name for name in contents() if name.endswith(".png"))


TURNS = {
    "in-place": (lambda x, y: (x + 9 - y / 30, y - 7), [1, 2, 3, 4, 5, 6]),
    "mirrored": (lambda x, y: (620 - x, y + 5), [3, 2, 1, 6, 5, 4]),
    "flipped": (lambda x, y: (x, 460 - y), [4, 5, 6, 1, 2, 3]),
}


@pytest.mark.parametrize("layout", TURNS)
@pytest.mark.parametrize("zoom", [1, 2])
def test_both_sides_are_paired_by_place(segmenter, tray, layout, zoom):
    move, partners = TURNS[layout]
    discs = [tuple(zoom * v for v in (*move(x, y), d)) for x, y, d in SIX]
    reverse = segmenter.segment(draw_tray((460 * zoom, 620 * zoom), discs, 2, BLUE))
    pairing = pair_coins(segmenter.segment(tray), reverse)
    assert (pairing.layout, [back.id for _, back in pairing.pairs]) == (layout, partners)


def test_a_symmetric_tray_is_not_paired_by_guessing(segmenter):
    side = segmenter.segment(draw_tray((400, 600), grid(2, 3, 120, 200), 1, BLUE))
    with pytest.raises(CoinsegError, match="--layout"):
        pair_coins(side, side)
    assert [b.id for _, b in pair_coins(side, side, "mirrored").pairs] == [3, 2, 1, 6, 5, 4]


def test_a_missing_row_does_not_slide_the_pairs(segmenter):
    discs = grid(4, 3, 110, 150)
    front, back = (segmenter.segment(draw_tray((600, 450), d, 1, BLUE)) for d in (discs, discs[3:]))
    assert [coin.id for coin in pair_coins(front, back, "in-place").lone_obverses] == [1, 2, 3]


def test_two_scans_give_numbered_pairs_and_name_the_coin_with_no_partner(tray_png):
    put("a.png", data=tray_png)
    put("b.png", data=encoded(draw_tray((460, 620), SIX[1:], 2, BLUE)))
    words = coinseg("pair", "a.png", "b.png", "--out", "out", status=1)
    assert "Obverse coin 1, at x=110 y=110, has no partner" in words
    rows = table("out/pairs.csv")
    assert [(r["obverse_id"], r["reverse_id"]) for r in rows[::5]] == [("2", "1"), ("1", "")]
    assert decoded(contents()["pair-002.png"]).shape[:2] == pytest.approx((102, 204), abs=5)
    assert {"obverse.jpg", "reverse.jpg"} < contents().keys()


def test_a_second_pair_of_scans_does_not_take_the_firsts_names():
    put("a.tif", "b.tif", "c.tif", "d.tif", data=scan(1))
    for sides in ("ab", "cd", "ab"):
        pair(*(f"{side}.tif" for side in sides))
    assert pictures() == ["c.png", "pair-001.png"]


def test_the_two_pages_of_one_file_can_be_the_two_sides():
    pages = {"save_all": True, "append_images": [Image.fromarray(pixels(shift=3))]}
    put("a.tif", data=encoded(pixels(), "TIFF", **pages))
    assert "Choose one with --page" in said(pair("a.tif", "a.tif"))
    assert pair("a.tif", "a.tif", page=1, reverse_page=2, exclude=[2]).totals["pairs"] == 2


def test_folders_are_matched_by_name_or_ending_and_never_by_guess():
    put("obv/1.tif", "obv/2-Obverse.tif", "rev/2-Reverse.png", "obv/3.tif", data=scan(1))
    put("rev/1.TIF", data=encoded(pixels(1).repeat(2, 0).repeat(2, 1)))
    put("obv/tray_a.tif", "rev/tray_b.tif", "rev/3.png", "rev/3.jpg", "rev/4.tif")
    outcome = pair("obv", "rev")
    assert pictures() == ["1.png", "2.png", *(f"tray-pair-00{n}.png" for n in (1, 2, 3))]
    lone = [r["obverse_file"] + r["reverse_file"] for r in table("out/pairs.csv") if r["problem"]]
    assert lone == ["obv/3.tif", "rev/3.jpg", "rev/3.png", "rev/4.tif"]
    assert outcome.notes.has_problems and all(name in said(outcome) for name in lone)


def test_one_folder_resumes_and_keeps_a_retouched_picture():
    put("in/1-obv.tif", "in/1-rev.tif", "in/2_a.tif", "in/2_b.tif", data=scan(1))
    coinseg("pair", "in", "--out", "in/out", "--layout", "in-place")
    put("in/out/1.png", data=b"retouched")
    os.remove("in/out/2.png")
    before = contents("in/out")
    assert "(4 files were" in coinseg("pair", "in", "--out", "in/out", "--layout", "in-place")
    assert before.items() < contents("in/out").items()
    with pytest.raises(CoinsegError, match="another --out"):
        pair("in", out="in")


def test_pairs_follow_corrections_from_a_file_and_from_a_review():
    put("obv/t.tif")
    put("rev/t.tif", data=scan(2))
    assert "no partner" in said(pair("obv", "rev"))
    outcome = pair("obv", "rev", outlines=edited(exported(), "obv/t.tif", drop=2))
    assert (outcome.totals["pairs"], outcome.notes.has_problems) == (2, False)
    with Review(Path("out")) as review:
        review.correct("rev/t.tif", 1, review.coins("rev/t.tif", 1)[:1])
    assert pictures() == ["t-pair-001.png"]


def test_a_workbook_names_the_pairs_and_its_numbers_stay_as_they_are_shown():
    put(*(f"in/{n}-{side}.tif" for n in "abc" for side in ("obv", "rev")), data=scan(1))
    book = openpyxl.Workbook()
    rows = [("a", 1987.4, "Rome"), ("b-rev.tif", 7, "=Trier"), ("C-OBV", "1987.42/1")]
    for row in [["Accessions"], [], ("File", "Name ", "mint"), *rows]:
        book.active.append(row)
    book.active["B4"].number_format, book.active["B5"].number_format = "0.00", "000"
    book.active["C5"].data_type = "s"
    book.save("list.xlsx")
    assert not said(pair("in", names="list.xlsx", format="jpg"))
    assert [(r["picture"], r["catalogue_name"], r["mint"]) for r in table("out/pairs.csv")] == [
        ("1987.40.jpg", "1987.40", "Rome"),
        ("007.jpg", "007", "'=Trier"),
        ("1987.42-1.jpg", "1987.42/1", ""),
    ]
    assert all(Path("out", row["picture"]).is_file() for row in table("out/pairs.csv"))


def test_what_does_not_match_the_names_is_reported_on_every_run():
    put("in/tray.tif", "in/other.tif")
    text = "file;id;name;value\ntray.tif;1;A;5\ntray;2;a;\ntray;9;B;\ngone;;C;\nother;;../D;\n"
    Path("list.csv").write_text(text)
    for _ in range(2):
        words = said(job(names="list.csv"))
        for part in (
            "given twice",
            "no coin 9",
            "'gone' is not",
            "no row for coin 3",
            "needs an id",
        ):
            assert part in words
    first, second, third = table()[3:]
    assert (first["picture"], first["catalogue_value"], first["value"]) == ("named/A.png", "5", "")
    assert (second["picture"], third["picture"]) == (
        "named/a (2).png",
        "tray.tif.coins/coin-003.png",
    )


def test_names_that_change_places_take_their_pictures_along():
    put("in/1.tif", data=scan(1))
    put("in/2.tif", data=scan(1, shift=5))
    seen = []
    for rows in ("1,x\n2,y", "1,y\n2,x"):
        Path("list.csv").write_text(f"file,name\n{rows}\n")
        assert not said(job(names="list.csv"))
        seen.append(contents("out/named"))
    assert seen[0]["x.png"] == seen[1]["y.png"] != seen[1]["x.png"] == seen[0]["y.png"]
