import io
import json
from itertools import islice

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from segmentation import CoinsegError, render
from segmentation.datasets.sampling.rims import close_ups, true_rings
from segmentation.datasets.synthetic.flans import Mint
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.edges.stage import outline
from segmentation.edges.tracing import EdgeNetwork
from segmentation.geometry.ellipses import Ellipses
from segmentation.geometry.polygons import circle
from segmentation.geometry.rings import as_complex, as_corners
from segmentation.imaging.decoding import open_image
from segmentation.imaging.pyramid import Pyramid
from segmentation.result import Region
from tests.helpers import SIX, encoded

BLUE = (40, 70, 120)
TURNS = np.linspace(0, 2 * np.pi, 720, endpoint=False)


def stray(one, other):
    return shapely.hausdorff_distance(shapely.LinearRing(one), shapely.LinearRing(other))


def off_its_ellipse(coin):
    points = as_complex(coin.outline)[None]
    return Ellipses.fit(points).stray(points).max()


def as_json(result):
    return json.loads(next(render(result, "json"))[1])


@given(st.floats(5, 2000), st.floats(0.25, 1), st.floats(0, 180), st.floats(0.6, 1))
def test_an_ellipse_is_recovered_from_most_of_its_rim(length, share, angle, part):
    along = TURNS * part
    points = (np.cos(along) + 1j * share * np.sin(along)) * length / 2
    fit = Ellipses.fit((points * np.exp(1j * np.radians(angle)) + (300 - 40j))[None])
    assert [fit.longest[0, 0], fit.shortest[0, 0]] == pytest.approx([length, length * share], 0.005)
    assert abs(fit.centre[0, 0] - (300 - 40j)) < 0.005 * length


def test_round_coins_are_true_ellipses(segmenter, tray):
    assert max(map(off_its_ellipse, segmenter.segment(tray).coins)) < 0.02


def test_edges_stay_true_among_shadows_walls_and_neighbours(segmenter):
    rng, errors = np.random.default_rng(5), []
    drawn = close_ups(rng, Mint(rng, None), Materials(rng, drawn=1))
    lone = (c for c in drawn if c.is_round and c.diameter > 80 and (c.shown == c.whole).all())
    for scene in islice((c for c in lone if len(c.rgb) == len(c.rgb[0])), 60):
        rough = {"center": [len(scene.rgb) / 2] * 2, "diameter_px": scene.diameter}
        (coin,) = segmenter.segment(scene.rgb, coins=[rough]).coins
        errors.append(stray(coin.outline, as_corners(true_rings(scene)[0])) / scene.diameter)
    # The true ring runs through the middles of pixels, half a pixel inside the edge.
    assert np.median(errors) < 0.015 and np.mean(np.array(errors) < 0.03) > 0.75


@pytest.mark.parametrize(
    "radius",
    [
        pytest.param(
            np.cos(np.pi / 7) / np.cos(TURNS % (2 * np.pi / 7) - np.pi / 7), id="heptagon"
        ),
        pytest.param(0.95 + 0.05 * np.cos(12 * TURNS), id="scalloped"),
        pytest.param(0.9 + 0.06 * np.cos(2 * TURNS) + 0.04 * np.sin(5 * TURNS), id="hammered"),
        pytest.param(np.minimum(1, 0.8 / np.cos(TURNS).clip(0.1)), id="clipped"),
        pytest.param(np.minimum(1, 0.75 + 1.5 * np.abs(TURNS - 2)), id="notched"),
    ],
)
def test_coins_that_are_not_round_keep_their_shape(segmenter, radius):
    ring = 500 + radius[:, None] * circle(0, 0, 400)
    (coin,) = segmenter.segment(draw_tray((1000, 1000), [[ring]], 1, BLUE)).coins
    assert stray(coin.outline, ring) < 0.015 * 400


@pytest.mark.parametrize(
    "hole", [circle(300, 250, 60), circle(300, 250, 110, 4)], ids=["round", "square"]
)
def test_a_hole_keeps_its_shape_and_is_background(segmenter, hole):
    result = segmenter.segment(draw_tray((500, 600), [[circle(300, 250, 260), hole]], 1, BLUE))
    ((found,),) = (coin.holes for coin in result.coins)
    assert stray(found, hole) < 0.015 * 260 and result.mask[250, 300] == 0


@pytest.mark.parametrize("share", [0.5, 0.7, 0.9])
def test_a_false_hole_cannot_grow_to_take_its_coin(tray, share):
    rough = [Region([circle(x, y, size)], [circle(x, y, share * size)], 1) for x, y, size in SIX]
    regions = outline(EdgeNetwork(), Pyramid(open_image(tray)), rough)
    areas = [shapely.Polygon(region.pieces[0], region.holes).area for region in regions]
    assert areas == pytest.approx([np.pi / 4 * size**2 for *_, size in SIX], rel=0.02)


def test_a_lower_coin_ends_at_the_upper_ones_edge(segmenter):
    photo = draw_tray((400, 500), [(200, 200, 160), (300, 200, 160)], 1, BLUE)
    lower, upper = (shapely.Polygon(coin.outline) for coin in segmenter.segment(photo).coins)
    both = lower.buffer(0.05) | upper.buffer(0.05)
    assert (lower & upper).area < 1 and not both.interiors
    assert stray(upper.exterior.coords, circle(300, 200, 160)) < 1
    true = shapely.Polygon(circle(200, 200, 160)) | shapely.Polygon(circle(300, 200, 160))
    assert stray(both.exterior.coords, true.exterior.coords) < 3


def test_touching_coins_leave_no_spur(segmenter):
    discs = [(140, 150, 120), (260, 150, 120), (200, 253.9, 120)]
    coins = segmenter.segment(draw_tray((360, 400), discs, 1, BLUE)).coins
    assert max(stray(c.outline, circle(*disc)) for c, disc in zip(coins, discs, strict=True)) < 1


def test_a_huge_cut_out_has_no_steps_and_no_rim_of_background(segmenter):
    photo = draw_tray((3000, 4000), [(2000, 1500, 2000)], 1, (0, 0, 255))
    result = segmenter.segment(encoded(photo, "JPEG", quality=95, subsampling=0))
    assert np.abs(np.hypot(*(result.coins[0].outline - (2000, 1500)).T) - 1000).max() < 2
    ((_, png),) = render(result, "crops")
    red, _, blue, alpha = np.asarray(Image.open(io.BytesIO(png)), int).transpose(2, 0, 1)
    assert ((blue - red > 120) & (alpha > 127)).sum() < 20
    assert ((alpha > 0) & (alpha < 255)).sum() > 6000


def test_an_outline_with_no_edge_under_it_is_doubtful(segmenter):
    photo = cv2.GaussianBlur(
        np.random.default_rng(0).integers(90, 130, (300, 300, 3), np.uint8), (5, 5), 2
    )
    (coin,) = segmenter.segment(photo, coins=[{"center": [150, 150], "diameter_px": 120}]).coins
    assert coin.doubtful


@given(st.sampled_from(SIX), st.floats(-0.1, 0.1), st.floats(-0.1, 0.1), st.floats(0.88, 1.15))
def test_a_rough_circle_snaps_to_the_true_edge(segmenter, tray, disc, across, down, wider):
    x, y, size = disc
    rough = {"center": [x + across * size, y + down * size], "diameter_px": size * wider}
    (coin,) = segmenter.segment(tray, coins=[rough]).coins
    assert stray(coin.outline, circle(*disc)) < 1


@pytest.mark.parametrize("others", [0, 5])
def test_a_tap_finds_its_coin_and_the_others_keep_their_ids(segmenter, tray, others):
    x, y, size = SIX[5]
    kept = segmenter.segment(tray).coins[:others]
    result = segmenter.segment(tray, coins=[{"center": [x + 30, y - 20], "id": 9}, *kept])
    assert [coin.id for coin in result.coins] == [*range(1, others + 1), 9]
    assert stray(result.coins[-1].outline, circle(x, y, size)) < 1


def test_a_replys_own_coins_give_the_same_reply(segmenter):
    discs = [(20, 200, 140), (200, 200, 160), (300, 200, 160), (420, 80, 90)]
    photo = draw_tray((400, 500), discs, 1, BLUE)
    first = as_json(segmenter.segment(photo, dpi=254))
    assert as_json(segmenter.segment(photo, dpi=254, coins=json.dumps(first["coins"]))) == first


def test_a_self_crossing_outline_is_mended(segmenter, tray):
    bow = [[100, 100], [200, 200], [200, 100], [100, 200]]
    (coin,) = segmenter.segment(tray, coins=[{"outline": bow}]).coins
    assert (coin.area_px, len(coin.other_pieces)) == (5000, 1)


@pytest.mark.parametrize(
    ("coins", "cause"),
    [
        ("[{", "Invalid JSON"),
        ([{}], r"coins\[0\]: a coin needs"),
        ([{"center": [5, float("nan")]}], r"coins\[0\].center"),
        ([{"center": [900, 900]}], "outside the picture"),
        ([{"outline": [[1, 1], [2, 2], [3, 3]]}], "covers nothing"),
        ([{"id": 2, "center": [5, 5]}] * 2, "two have the id 2"),
    ],
)
def test_a_bad_list_of_coins_names_its_cause(segmenter, tray, coins, cause):
    with pytest.raises(CoinsegError, match=cause):
        segmenter.segment(tray, coins=coins)
