import io
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from segmentation import render
from segmentation.datasets.synthetic.trays import draw_tray, grid
from segmentation.errors import OptionError
from segmentation.geometry.classes import PALETTE
from segmentation.geometry.polygons import circle
from segmentation.imaging.decoding import open_image
from segmentation.measuring.pairing import pair_coins
from segmentation.options import OUTPUT_NAMES, Options
from segmentation.outputs.png import classes_png, pixels_png
from segmentation.result import Region
from segmentation.segmenter import describe
from tests.helpers import SIX, coinseg, csv_rows, decoded, encoded

BLUE = (40, 70, 120)


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=30), elements=st.integers(0, 2))
)
def test_a_mask_of_any_size_is_a_png_that_others_read(classes):
    png = classes_png(classes)
    assert (decoded(png) == classes).all()
    assert (
        cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)
        == np.array(PALETTE)[classes]
    ).all()


@given(
    st.tuples(st.integers(1, 600), st.integers(1, 600), st.integers(1, 4)),
    st.sampled_from([np.uint8, np.uint16]),
)
def test_pixels_of_any_kind_are_a_png_that_others_read(shape, kind):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(kind).max, shape, kind, endpoint=True)
    read = cv2.imdecode(np.frombuffer(pixels_png(pixels), np.uint8), cv2.IMREAD_UNCHANGED)
    as_opencv_has_it = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}[shape[2]]
    assert np.array_equal(np.atleast_3d(read), pixels[..., as_opencv_has_it])


def test_outputs_made_together_equal_those_made_alone(segmenter, tray):
    result = segmenter.segment(encoded(tray, "JPEG"))
    alone = [file for output in OUTPUT_NAMES for file in render(result, output)]
    assert list(render(result, OUTPUT_NAMES)) == alone


def test_mask_and_labels_are_saved_without_loss(segmenter, tray):
    result = segmenter.segment(tray)
    files = dict(render(result, ["mask", "labels"]))
    palette = Image.open(io.BytesIO(files["mask.png"])).getpalette()
    assert palette[:9] == [255, 255, 255, 255, 255, 0, 0, 0, 255]
    assert (decoded(files["mask.png"]) == result.mask).all()
    assert (decoded(files["labels.png"]) == result.labels).all()


@pytest.mark.parametrize("name", ["=1+1.jpg", "+a", "-a", "@a", "\t=a", " =a"])
def test_a_name_that_looks_like_a_formula_stays_text(segmenter, tray, name):
    ((_, data),) = render(segmenter.segment(tray), "csv", name)
    assert csv_rows(data)[0]["file"] == f"'{name}"


def test_the_csv_opens_in_excel_with_names_in_any_script(segmenter, tray):
    ((_, data),) = render(segmenter.segment(tray), "csv", 'δραχμή, "銭".jpg')
    assert data.startswith(b"\xef\xbb\xbffile,")
    assert [row["file"] for row in csv_rows(data)] == ['δραχμή, "銭".jpg'] * 6


def test_a_cut_out_has_its_margin_and_nothing_of_its_neighbour(segmenter):
    photo = draw_tray((300, 400), [(140, 150, 120), (260, 150, 120)], paper=BLUE)
    cut = decoded(next(render(segmenter.segment(photo, margin=30), "crops"))[1])
    assert cut.shape == pytest.approx((181, 181, 4), abs=2)
    assert not cut[:, -30:].any()
    assert cut[..., 3].sum() / 255 == pytest.approx(np.pi * 60**2, rel=0.03)


@pytest.mark.parametrize("diameter", [90, 700, 1700, 3100])
def test_a_cut_out_loses_the_edge_that_is_partly_background_and_no_more(diameter):
    side = diameter + 40
    picture, ring = (
        open_image(np.zeros((side, side), np.uint8)),
        circle(side / 2, side / 2, diameter),
    )
    result = describe(picture, [Region([ring], [], 1)], Options())
    alpha = decoded(next(render(result, "crops"))[1])[..., -1]
    lost = np.sqrt(result.coins[0].area_px / np.pi) - np.sqrt(alpha.sum() / 255 / np.pi)
    assert lost == pytest.approx(0.5 + diameter / 2000, rel=0.25)


def test_a_cut_out_can_lie_on_a_colour(segmenter, tray):
    cut = decoded(next(render(segmenter.segment(tray, background="#102030"), "crops"))[1])
    assert cut[0, 0].tolist() == [16, 32, 48]


def test_coco_is_read_by_pycocotools(segmenter, tray, tmp_path):
    from pycocotools.coco import COCO  # noqa: PLC0415

    (tmp_path / "coco.json").write_bytes(next(render(segmenter.segment(tray), "coco"))[1])
    coco = COCO(tmp_path / "coco.json")
    areas = [coco.annToMask(annotation).sum() for annotation in coco.anns.values()]
    assert areas == pytest.approx([np.pi * d**2 / 4 for *_, d in SIX], rel=0.015)


def test_json_has_the_public_fields(segmenter, tray):
    reply = json.loads(next(render(segmenter.segment(tray), "json"))[1])
    public = "id score center box area_px diameter_px diameter_mm outline holes touches cut_off"
    assert (reply["width"], reply["height"], reply["count"]) == (620, 460, 6)
    assert set(public.split()) <= set(reply["coins"][0])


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
    with pytest.raises(OptionError, match="--layout"):
        pair_coins(side, side)
    assert [b.id for _, b in pair_coins(side, side, "mirrored").pairs] == [3, 2, 1, 6, 5, 4]


def test_a_missing_row_does_not_slide_the_pairs(segmenter):
    discs = grid(4, 3, 110, 150)
    front, back = (segmenter.segment(draw_tray((600, 450), d, 1, BLUE)) for d in (discs, discs[3:]))
    assert [coin.id for coin in pair_coins(front, back, "in-place").lone_obverses] == [1, 2, 3]


def test_pair_writes_both_sides_and_names_the_coin_with_no_partner(tray_png, tmp_path):
    (tmp_path / "a.png").write_bytes(tray_png)
    (tmp_path / "b.png").write_bytes(encoded(draw_tray((460, 620), SIX[1:], 2, BLUE)))
    said = coinseg("pair", "a.png", "b.png", "--out", "out", status=1, cwd=tmp_path)
    assert "Obverse coin 1, at x=110 y=110, has no partner" in said
    rows = csv_rows((tmp_path / "out/pairs.csv").read_bytes())
    assert [(r["obverse_id"], r["reverse_id"]) for r in rows[::5]] == [("2", "1"), ("1", "")]
    assert Image.open(tmp_path / "out/pair-002.png").size == pytest.approx((204, 102), abs=4)
