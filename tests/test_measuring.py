import pytest

from tests.helpers import SIX, encoded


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
    result = segmenter.segment(encoded(tray, dpi=(127, 127)), **options)
    assert result.scale.source == source
    assert [c.diameter_mm for c in result.coins] == pytest.approx(
        [d / 5 for *_, d in SIX], rel=0.005
    )


def test_a_files_dpi_is_used_only_on_request(segmenter, tray):
    result = segmenter.segment(encoded(tray, dpi=(72, 72)))
    assert (result.scale, result.coins[0].diameter_mm) == (None, None)


def test_coins_are_named_by_size_and_totalled(segmenter, tray):
    result = segmenter.segment(tray, px_per_mm=5, currency="euro")
    assert [c.name for c in result.coins] == [
        "2 euro",
        "1 cent",
        "1 euro",
        "2 cent",
        "20 cent",
        None,
    ]
    assert (result.total, result.unnamed) == (3.23, 1)


def test_a_coin_that_two_names_fit_stays_unnamed(segmenter, tray):
    result = segmenter.segment(tray, px_per_mm=5, currency="a:29:1,b:29.2:2,c:16.25:5")
    assert (result.coins[5].name, result.total, result.unnamed) == (None, 5, 5)
