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
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.geometry.classes import PALETTE
from segmentation.geometry.polygons import circle
from segmentation.options import OUTPUTS
from segmentation.outputs.png import classes_png, pixels_png
from tests.helpers import SIX, csv_rows, decoded, encoded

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
    alone = [file for output in OUTPUTS for file in render(result, output)]
    assert list(render(result, OUTPUTS)) == alone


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
def test_a_cut_out_loses_the_edge_that_is_partly_background_and_no_more(segmenter, diameter):
    side = diameter + 40
    coins = [{"outline": circle(side / 2, side / 2, diameter).tolist()}]
    result = segmenter.segment(np.zeros((side, side), np.uint8), coins=coins)
    alpha = decoded(next(render(result, "crops"))[1])[..., -1]
    lost = np.sqrt(result.coins[0].area_px / np.pi) - np.sqrt(alpha.sum() / 255 / np.pi)
    assert lost == pytest.approx(0.5 + diameter / 2000, rel=0.25)


def test_a_cut_out_can_lie_on_a_colour(segmenter, tray):
    cut = decoded(next(render(segmenter.segment(tray, background="#102030"), "crops"))[1])
    assert cut[0, 0].tolist() == [16, 32, 48]


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # within pycocotools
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
