import tracemalloc

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from segmentation import CoinsegError, Segmenter, pretrained
from segmentation.datasets.synthetic.trays import draw_tray, grid
from segmentation.finding.instances import find_instances
from segmentation.geometry.patches import Patch, join_labels
from segmentation.geometry.polygons import circle
from tests.helpers import SIX, encoded, iou

BLUE = (40, 70, 120)


def centres(result):
    return np.array([coin.center for coin in result.coins])


@pytest.mark.parametrize("model", [None, pretrained.FLOAT_MODEL])
def test_the_pompeii_photo_has_24_coins(model):
    assert Segmenter(model).segment(skimage.data.coins()).count == 24


def test_the_count_survives_a_flip_a_turn_halving_and_jpeg(segmenter):
    photo = skimage.data.coins()
    half = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for changed in (photo[:, ::-1], np.rot90(photo), half, encoded(photo, "JPEG", quality=60)):
        assert segmenter.segment(changed).count == 24


def test_a_path_bytes_and_an_array_give_the_same_coins(segmenter, tray, tray_png, tmp_path):
    (path := tmp_path / "tray").write_bytes(tray_png)
    results = [segmenter.segment(source) for source in (tray, tray_png, path, str(path))]
    assert all((result.mask == results[0].mask).all() for result in results)


def test_coins_lie_where_they_were_drawn_in_reading_order(segmenter, tray):
    result = segmenter.segment(tray)
    assert [coin.id for coin in result.coins] == [1, 2, 3, 4, 5, 6]
    assert np.abs(centres(result) - np.array(SIX)[:, :2]).max() < 0.5
    assert not any(c.covered or c.cut_off or c.touches for c in result.coins)


def test_the_mask_agrees_with_the_coins(segmenter, tray):
    result = segmenter.segment(tray)
    assert (result.mask.shape, set(np.unique(result.mask))) == (tray.shape[:2], {0, 1, 2})
    assert cv2.connectedComponents((result.mask == 1).astype(np.uint8))[0] - 1 == result.count
    for coin in result.coins:
        assert (result.labels == coin.id).sum() == pytest.approx(coin.area_px, rel=0.005)


def test_the_raw_mask_is_the_networks_own_and_not_shifted(segmenter, tray):
    result = segmenter.segment(tray, raw=True)
    assert (result.raw_classes != result.mask).any()
    assert iou(result.raw_classes > 0, result.mask > 0) > 0.93


@given(st.integers(1, 900), st.integers(1, 900), st.integers(0, 255))
def test_a_blank_image_of_any_size_has_no_coins(segmenter, height, width, grey):
    result = segmenter.segment(np.full((height, width, 3), grey, np.uint8))
    assert (result.count, result.mask.shape, result.mask.any()) == (0, (height, width), False)


@pytest.mark.parametrize("name", ["page", "text", "brick", "gravel", "chelsea"])
def test_real_photos_without_coins_have_none(segmenter, name):
    assert segmenter.segment(getattr(skimage.data, name)()).count == 0


def test_two_touching_coins_are_two_and_say_so(segmenter):
    result = segmenter.segment(
        draw_tray((300, 400), [(140, 150, 120), (260, 150, 120)], paper=BLUE)
    )
    assert [(c.touches, c.covered) for c in result.coins] == [([2], False), ([1], False)]


def test_a_covered_coin_is_flagged_and_keeps_its_whole_diameter(segmenter):
    result = segmenter.segment(draw_tray((400, 500), [(200, 200, 160), (300, 200, 160)], 1, BLUE))
    assert [coin.covered for coin in result.coins] == [True, False]
    assert [c.diameter_px for c in result.coins] == pytest.approx([160, 160], rel=0.02)
    assert result.coins[0].area_px < 0.8 * result.coins[1].area_px


def test_a_cut_off_coin_is_flagged_and_keeps_its_whole_diameter(segmenter):
    result = segmenter.segment(draw_tray((400, 500), [(20, 200, 140), (300, 200, 140)], 1, BLUE))
    assert [coin.cut_off for coin in result.coins] == [True, False]
    assert result.coins[0].diameter_px == pytest.approx(140, rel=0.02)


@pytest.mark.parametrize(
    ("shape", "discs"),
    [
        pytest.param((800, 800), [(400, 400, 780)], id="one fills the frame"),
        pytest.param((600, 800), grid(3, 4, 16, 200), id="16 px"),
        pytest.param((3000, 4000), grid(3, 4, 40, 1000), id="a hundredth of the long side"),
        pytest.param(
            (1500, 2000), [(600, 750, 1000), (1500, 400, 60), (1600, 1100, 200)], id="mixed"
        ),
        pytest.param((200, 4000), grid(1, 20, 150, 200), id="a long strip"),
    ],
)
@pytest.mark.parametrize("seed", range(1, 5))
def test_any_scale_needs_no_setting(segmenter, shape, discs, seed):
    result = segmenter.segment(draw_tray(shape, discs, seed, BLUE))
    found = sorted(coin.diameter_px for coin in result.coins)
    assert found == pytest.approx(sorted(disc[2] for disc in discs), rel=0.01, abs=0.6)


@pytest.mark.parametrize("diameter", [60, 80])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_coin_beside_a_large_one_is_found_on_12_megapixels(segmenter, diameter, seed):
    photo = draw_tray((3000, 4000), [(900, 800, 300), (2900, 2100, diameter)], seed, BLUE)
    result = segmenter.segment(encoded(photo, "JPEG", quality=90))
    assert [coin.diameter_px for coin in result.coins] == pytest.approx([300, diameter], rel=0.01)


@pytest.mark.parametrize("paper", [BLUE, (170, 170, 170)])
def test_heaps_of_small_coins_are_counted_nearly_whole(segmenter, paper):
    heap = [
        (700 + 40.74 * (c + r % 2 / 2), 400 + 35.28 * r, 42) for r in range(5) for c in range(6)
    ]
    discs = [*heap, (150, 150, 42), (300, 700, 42), (400, 300, 42)]
    counts = [segmenter.segment(draw_tray((900, 1200), discs, s, paper)).count for s in range(12)]
    assert set(counts) <= {len(discs) - 1, len(discs)} and counts.count(len(discs)) >= 9


def test_a_tray_of_small_coins_is_measured_without_bias(segmenter):
    photo = draw_tray((3000, 4000), grid(12, 16, 140, 240), 1, BLUE)
    result = segmenter.segment(encoded(photo, "JPEG", quality=90))
    errors = np.array([coin.diameter_px / 140 - 1 for coin in result.coins])
    assert len(errors) == 192 and np.abs(errors).max() < 0.01
    assert np.median(np.abs(errors)) < 0.002 and abs(np.median(errors)) < 0.001


def test_over_255_coins_in_one_look_stay_apart(segmenter):
    network, discs = segmenter.network, grid(17, 17, 40, 45)
    labels = find_instances(*network(draw_tray((768, 768), discs, 1, BLUE)), network.info).labels
    assert len({labels[round(y), round(x)] for x, y, _ in discs} - {0}) == len(discs)


@pytest.mark.parametrize("squash", [(1, 0.35), (0.35, 1)], ids=["landscape", "on its side"])
def test_coins_under_a_tilted_camera_keep_their_count_and_outlines(segmenter, squash):
    discs = [*grid(2, 4, 150, 250), (300, 680, 170), (410, 690, 170), (720, 700, 160)]
    level = draw_tray((900, 1000), discs, 2, BLUE)
    result = segmenter.segment(cv2.resize(level, None, None, *squash, cv2.INTER_AREA))
    true = join_labels(
        [Patch.from_rings([circle(*disc) * squash], result.shape) for disc in discs], result.shape
    )
    assert result.count == len(discs)
    assert iou(result.mask > 0, true > 0) > 0.97


def test_a_thousand_coins_on_100_megapixels_are_each_found_once(segmenter):
    discs = grid(25, 40, 250, 316)
    result = segmenter.segment(encoded(draw_tray((7900, 12640), discs, 1, BLUE), "JPEG"))
    assert result.count == 1000
    assert np.abs(centres(result) - np.array(discs)[:, :2]).max() < 5


def test_a_sheet_is_searched_without_keeping_its_tiles(segmenter):
    photo = encoded(draw_tray((3000, 4000), grid(25, 40, 80, 100), 1, BLUE), "JPEG")
    tracemalloc.start()
    count = segmenter.segment(photo).count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000 and peak < 2.5 * 3000 * 4000 * 3


def test_diameters_are_true_to_three_in_a_thousand(segmenter):
    rng, errors = np.random.default_rng(0), []
    for seed, paper in enumerate([BLUE, (245, 245, 240), (15, 15, 15), (150, 30, 40)]):
        discs = [
            (x + rng.random(), y + rng.random(), rng.uniform(190, 330))
            for x, y, _ in grid(4, 6, 0, 400)
        ]
        result = segmenter.segment(
            encoded(draw_tray((1600, 2400), discs, seed, paper), "JPEG", quality=92)
        )
        errors += [c.diameter_px / disc[2] - 1 for c, disc in zip(result.coins, discs, strict=True)]
    assert np.median(np.abs(errors)) < 0.003
    assert abs(np.median(errors)) < 0.001


def test_crooked_rows_are_read_as_rows(segmenter):
    discs = [(100 + 130 * c, 120 + 140 * r + 22 * c, 100) for r in range(3) for c in range(8)]
    result = segmenter.segment(draw_tray((700, 1150), discs, 1, BLUE))
    assert np.abs(centres(result) - np.array(discs)[:, :2]).max() < 2


def test_an_excluded_coin_leaves_the_others_their_ids(segmenter, tray):
    result = segmenter.segment(tray, exclude=[2])
    assert ([coin.id for coin in result.coins], result.mask[120, 310]) == ([1, 3, 4, 5, 6], 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dpi": "file"}, "states no DPI"),
        ({"dpi": 300, "px_per_mm": 4}, "one scale"),
        ({"reference_mm": 20}, "which is the reference"),
        ({"reference_mm": 20, "reference": 9}, "no coin 9"),
        ({"currency": "yen", "dpi": 300}, "cannot read 'yen'"),
        ({"dpi": float("nan")}, "dpi"),
        ({"background": "mauvish"}, "background"),
        ({"dip": 300}, "dip"),
    ],
)
def test_bad_options_name_their_cause(segmenter, tray, options, cause):
    with pytest.raises(CoinsegError, match=cause):
        segmenter.segment(encoded(tray, "JPEG", exif=Image.Exif()), **options)
