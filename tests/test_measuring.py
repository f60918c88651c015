"""Millimetres and names, on drawn coins whose sizes, metals and camera are known."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentation import CoinsegError, render
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.geometry.polygons import circle
from segmentation.measuring.currencies import CURRENCIES, Denomination, read_currency
from tests.helpers import SIX, coinseg, csv_rows, decoded, encoded

SAMPLES = Path(__file__).parent.parent / "data/samples"
EURO = CURRENCIES["euro"].coins
SHAPE, PX_PER_MM, CLOTH = (720, 960), 4, (38, 62, 108)
SAMPLE_NAMES = [
    "2 euro", "1 euro", "1 cent", "20 cent", "5 cent", "50 cent", "10 cent", "2 cent",
]  # fmt: skip


def camera(degrees, towards=90, shape=SHAPE, focal=850):
    """The homography of a pinhole camera, tilted about the middle of a flat picture."""
    axis = np.radians(degrees) * np.array(
        [np.sin(np.radians(towards)), np.cos(np.radians(towards)), 0]
    )
    turn = cv2.Rodrigues(axis)[0]
    x, y = shape[1] / 2, shape[0] / 2
    lens = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    table = np.column_stack([turn[:, :2], (0, 0, focal)])
    return lens @ table @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])


def discs(kinds):
    return [
        (
            240 + 160 * (at % 4),
            200 + 160 * (at // 4),
            (kind.disc_mm or kind.diameter_mm) * PX_PER_MM,
        )
        for at, kind in enumerate(kinds)
    ]


def photograph(kinds, degrees=0, towards=90):
    """The picture, and its coins' exact outlines with ids in the order of `kinds`."""
    view = camera(degrees, towards)
    flat = draw_tray(SHAPE, discs(kinds), 3, CLOTH, kinds)
    rgb = cv2.warpPerspective(flat, view, SHAPE[::-1], borderValue=CLOTH)
    return rgb, outlines([circle(*disc) for disc in discs(kinds)], view)


def outlines(rings, view):
    return [
        {"id": number, "outline": cv2.perspectiveTransform(ring[None], view)[0].tolist()}
        for number, ring in enumerate(rings, 1)
    ]


def at_places(result, coins):
    """The found coin at each true one's place."""
    centres = np.array([coin.center for coin in result.coins])
    return [
        result.coins[np.linalg.norm(centres - np.mean(coin["outline"], axis=0), axis=1).argmin()]
        for coin in coins
    ]


def names(coins):
    return [coin.name for coin in coins]


@pytest.fixture(scope="module")
def blank():
    return np.zeros((*SHAPE, 3), np.uint8)


@pytest.mark.parametrize(
    ("options", "source"),
    [
        ({"px_per_mm": 5}, "px_per_mm given"),
        ({"dpi": 127}, "127 dpi given"),
        ({"dpi": "file"}, "127 dpi stated by the file"),
        ({"reference_mm": 29, "reference": "largest"}, "coin 6 taken as 29 mm"),
        ({"reference_mm": 16.25, "reference": "smallest"}, "coin 2 taken as 16.25 mm"),
        ({"reference_mm": 23.25, "reference": 3}, "coin 3 taken as 23.25 mm"),
    ],
)
def test_every_scale_gives_the_true_millimetres(segmenter, tray, options, source):
    coins = outlines([circle(*disc) for disc in SIX], np.eye(3))
    result = segmenter.segment(encoded(tray, dpi=(127, 127)), coins=coins, **options)
    assert result.scale.source == source
    assert [c.diameter_mm for c in result.coins] == pytest.approx(
        [d / 5 for *_, d in SIX], rel=0.005
    )


def test_a_files_dpi_is_used_only_on_request(segmenter, tray):
    result = segmenter.segment(encoded(tray, dpi=(72, 72)))
    assert (result.scale, result.coins[0].diameter_mm) == (None, None)


@pytest.mark.parametrize("dpi", ["file", 300])
def test_a_scan_with_oblong_pixels_is_refused(segmenter, tray, dpi):
    with pytest.raises(CoinsegError, match="300 x 600 dpi"):
        segmenter.segment(encoded(tray, "TIFF", dpi=(300, 600)), dpi=dpi)


@given(degrees=st.integers(8, 40), towards=st.integers(0, 359), reference=st.integers(1, 8))
def test_one_reference_coin_measures_a_tilted_table(segmenter, blank, degrees, towards, reference):
    coins = outlines([circle(*disc) for disc in discs(EURO)], camera(degrees, towards))
    result = segmenter.segment(
        blank, coins=coins, reference=reference, reference_mm=EURO[reference - 1].diameter_mm
    )
    true = np.array([kind.diameter_mm for kind in EURO])
    assert [c.diameter_mm for c in result.coins] == pytest.approx(true, abs=0.2)
    assert [c.area_mm2 for c in result.coins] == pytest.approx(np.pi / 4 * true**2, rel=0.02)
    assert result.scale.px_per_mm == pytest.approx(PX_PER_MM, rel=0.01)
    assert int(result.scale.source.split("tilted by ")[1][:-1]) == pytest.approx(degrees, abs=3)


def test_the_largest_coin_is_the_largest_on_the_table(segmenter, blank):
    kinds = [EURO[at] for at in (7, 0, 1, 2, 3, 4, 5, 5, 5, 5, 5, 5)]
    coins = outlines([circle(*disc) for disc in discs(kinds)], camera(-30))
    result = segmenter.segment(blank, coins=coins, reference="largest", reference_mm=25.75)
    assert result.coins[0].diameter_px < result.coins[-1].diameter_px
    assert result.scale.source.startswith("coin 1 taken")


def test_an_oval_coin_keeps_its_shape_on_a_tilted_table(segmenter, blank):
    rings = [circle(*disc) for disc in discs(EURO)] + [circle(0, 0, 80) * (1, 1.5) + (480, 520)]
    coins = outlines(rings, camera(30))
    oval = segmenter.segment(blank, coins=coins, reference=1, reference_mm=16.25).coins[-1]
    assert (oval.diameter_mm, oval.shortest_mm) == pytest.approx((30, 20), abs=0.3)


@given(seed=st.integers(0, 999), count=st.integers(1, 12), ovality=st.sampled_from([0, 0.03, 0.1]))
def test_no_tilt_is_invented_for_a_scan_of_uneven_coins(segmenter, blank, seed, count, ovality):
    rng = np.random.default_rng(seed)
    rings = [
        circle(0, 0, size) @ (np.eye(2) + rng.normal(0, ovality / 2, (2, 2))) + (x, y)
        + rng.normal(0, 8 * ovality, circle(0, 0, size).shape)
        for x, y, size in discs((EURO * 2)[:count])
    ]  # fmt: skip
    result = segmenter.segment(blank, coins=outlines(rings, np.eye(3)), px_per_mm=4)
    assert result.scale.source == "px_per_mm given"
    assert [c.diameter_mm for c in result.coins] == [
        round(c.diameter_px / 4, 2) for c in result.coins
    ]


def test_a_stated_dpi_means_a_flat_scan(segmenter, blank):
    coins = outlines([circle(*disc) for disc in discs(EURO)], camera(30))
    result = segmenter.segment(blank, coins=coins, dpi=254)
    assert result.scale.source == "254 dpi given"
    assert result.coins[0].diameter_mm == pytest.approx(result.coins[0].diameter_px / 10, abs=0.01)


def test_a_covered_reference_is_called_a_poor_one(segmenter):
    result = segmenter.segment(SAMPLES / "tray.jpg", reference=6, reference_mm=24.25)
    assert "it is covered, so it makes a poor reference" in result.scale.source


@pytest.mark.parametrize("degrees", [0, 5, 25])
def test_the_sample_is_counted_with_nothing_but_its_currency(segmenter, degrees):
    scan = decoded((SAMPLES / "tray.jpg").read_bytes())
    view = np.diag([0.8, 0.8, 1]) @ camera(degrees, shape=scan.shape, focal=1200)
    photo = cv2.warpPerspective(scan, view, (960, 640), borderValue=CLOTH)
    result = segmenter.segment(photo, currency="euro")
    assert sorted(names(result.coins)) == sorted(SAMPLE_NAMES)
    assert (result.total, result.currency, result.unnamed) == (3.88, "EUR", 0)
    assert not any(coin.name_doubtful for coin in result.coins if not coin.covered)
    assert result.scale.px_per_mm == pytest.approx(8, rel=0.015)


@pytest.mark.parametrize(("degrees", "towards"), [(12, 200), (28, 90)])
@pytest.mark.parametrize("key", CURRENCIES)
def test_every_currency_is_named_on_a_tilted_table(segmenter, key, degrees, towards):
    kinds = (CURRENCIES[key].coins * 2)[:12]
    rgb, coins = photograph(kinds, degrees, towards)
    found = at_places(segmenter.segment(rgb, currency=key), coins)
    assert names(found) == names(kinds)
    assert [c.diameter_mm for c in found] == pytest.approx([k.diameter_mm for k in kinds], abs=0.5)


def test_a_foreign_coin_stays_unnamed_and_the_outputs_say_so(segmenter):
    rgb, coins = photograph([*EURO, Denomination("5 francs", 31.45, 5, "silver")], 15)
    result = segmenter.segment(rgb, coins=coins, currency="EUR")
    assert names(result.coins) == [*names(EURO), None]
    assert result.coins[-1].diameter_mm == pytest.approx(31.45, abs=0.2)
    files = dict(render(result, ["json", "csv"]))
    reply, row = orjson.loads(files["coins.json"]), csv_rows(files["coins.csv"])[0]
    assert [reply[key] for key in ("total", "currency", "unnamed", "doubtful_names")] == [
        3.88,
        "EUR",
        1,
        0,
    ]
    assert (row["currency"], row["name_doubtful"]) == ("EUR", "False")
    assert float(row["name_probability"]) > 0.9
    assert (
        repr(result)
        == "<Result: 9 coins in 960 x 720 px, 4.00 px a mm, total 3.88 EUR (1 unnamed)>"
    )
    assert decoded(result._repr_jpeg_()).shape == (*SHAPE, 3)


@pytest.mark.parametrize("key", ["us", "uk", "switzerland"])
def test_another_currency_gets_no_total_in_euro_without_a_flag(segmenter, key):
    rgb, coins = photograph(CURRENCIES[key].coins)
    result = segmenter.segment(rgb, coins=coins, currency="euro")
    assert result.unnamed + result.doubtful_names >= 3


@pytest.mark.parametrize("count", [1, 6])
def test_nickels_alone_get_no_sure_name_and_no_scale(segmenter, count):
    rgb, coins = photograph([CURRENCIES["us"].coins[1]] * count)
    result = segmenter.segment(rgb, coins=coins, currency="us")
    assert (result.unnamed + result.doubtful_names, result.scale) == (count, None)


@pytest.mark.parametrize(
    "evidence", [{"px_per_mm": 4}, {"dpi": 101.6}, {"reference": 2, "reference_mm": 21.21}, {}]
)
def test_a_scale_or_one_chosen_name_settles_the_nickels(segmenter, evidence):
    rgb, coins = photograph([CURRENCIES["us"].coins[1]] * 6)
    if not evidence:
        coins[0] |= {"name": "nickel", "name_chosen": True}
    result = segmenter.segment(rgb, coins=coins, currency="us", **evidence)
    assert (result.total, result.unnamed, result.doubtful_names) == (0.3, 0, 0)
    assert result.scale.px_per_mm == pytest.approx(4, rel=0.005)


def test_a_chosen_name_is_kept_whatever_the_coin_looks_like(segmenter):
    rgb, coins = photograph(EURO)
    coins[0] |= {"name": "2 euro", "name_chosen": True}
    coins[1] |= {"name": None, "name_chosen": True}
    result = segmenter.segment(rgb, coins=coins, currency="euro")
    assert names(result.coins) == ["2 euro", None, *names(EURO[2:])]
    assert (result.total, result.unnamed, result.doubtful_names) == (5.85, 1, 0)
    with pytest.raises(CoinsegError, match="'2 euro', which this currency lacks"):
        segmenter.segment(rgb, coins=coins, currency="us")


def test_a_close_second_makes_a_name_doubtful(segmenter):
    rgb, coins = photograph([Denomination("a", 29)] * 2)
    result = segmenter.segment(rgb, coins=coins, dpi=101.6, currency="a:29:1,b:29.35:2")
    coin = result.coins[0]
    assert (coin.name, coin.name_doubtful, coin.runner_up) == ("a", True, "b")
    assert 0.5 < coin.name_probability < 0.9
    assert (result.total, result.currency, result.doubtful_names) == (2, None, 2)


def test_metal_tells_apart_two_coins_of_one_size(segmenter):
    own = "red:24:1:copper,white:24:2:silver,both:24:5:brass/silver"
    rgb, coins = photograph(read_currency(own).coins)
    result = segmenter.segment(rgb, coins=coins, dpi=101.6, currency=own)
    assert names(result.coins) == ["red", "white", "both"]


def test_hundreds_of_coins_are_all_named(segmenter):
    places = [(40 + 80 * (at % 20), 40 + 80 * (at // 20)) for at in range(240)]
    laid = [(*place, 2.8 * kind.diameter_mm) for place, kind in zip(places, EURO * 30, strict=True)]
    rgb = draw_tray((960, 1600), laid, 1, CLOTH, EURO)
    coins = outlines([circle(*disc) for disc in laid], np.eye(3))
    assert names(segmenter.segment(rgb, coins=coins, currency="euro").coins) == names(EURO * 30)


@given(
    sizes=st.lists(st.floats(5, 150), max_size=6),
    currency=st.sampled_from(["euro", "us", "a:0.001", "a:1:1,a:1:2,b:9999999:0:brass/copper"]),
    scale=st.sampled_from([{}, {"px_per_mm": 0.001}, {"dpi": 1e6}, {"px_per_mm": 4}]),
)
def test_any_coins_and_list_give_sound_probabilities(segmenter, blank, sizes, currency, scale):
    rings = [circle(80 + 160 * at, 300, size) for at, size in enumerate(sizes)]
    result = segmenter.segment(blank, coins=outlines(rings, np.eye(3)), currency=currency, **scale)
    for coin in result.coins:
        assert coin.name is None or 0.5 < coin.name_probability <= 1
        assert coin.diameter_mm is None or coin.diameter_mm >= 0


@pytest.mark.parametrize(
    ("entry", "value", "metal"),
    [
        ("a:20", None, None),
        (" a : 20 : 0.5 ", 0.5, None),
        ("a:20:0.5:Copper", 0.5, "copper"),
        ("a:20:brass", None, "brass"),
        ("a:20::brass", None, "brass"),
        ("a:20:1:silver/brass", 1, "silver/brass"),
        ("a:20:1:silver+brass", 1, "silver/brass"),
        ("a:20:1:silver brass", 1, "silver/brass"),
    ],
)
def test_an_entry_may_state_its_value_and_metal(entry, value, metal):
    assert read_currency(entry).coins == (Denomination("a", 20, value, metal),)


@pytest.mark.parametrize("entry", ["a", ":20", "a:0", "a:nan", "a:20:1:tin", "a:20:1:2", "a:brass"])
def test_a_bad_entry_is_quoted(entry):
    with pytest.raises(ValueError, match=f"cannot read '{entry}'"):
        read_currency(f"b:10,{entry}")


@pytest.mark.trains
def test_one_command_trains_a_naming_network(tmp_path):
    for kind in EURO:
        folder = tmp_path / f"data/named/euro/{round(kind.value * 100)}"
        folder.mkdir(parents=True)
        crop = draw_tray((160, 160), [(80, 80, 140)], 1, CLOTH, [kind])
        (folder / "taught.png").write_bytes(encoded(crop))
        shutil.copy(folder / "taught.png", folder / "held.png")
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        "epochs = 1\nsteps_per_epoch = 2\nbatch_size = 4\nimagenet = false\n"
        'hold_back = ["*/held.png"]'
    )
    said = coinseg(
        "train-names", "--data", tmp_path / "data", "--config", recipe, "--out", tmp_path / "run"
    )
    assert "Of 8 euro coins given their value" in said
    assert (tmp_path / "run/names.onnx").stat().st_size < 5e6
