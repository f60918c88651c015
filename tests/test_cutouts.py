"""Finished pictures, from outlines that are given, so that each true value is known."""

import io

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from segmentation import CoinsegError, Options, render
from segmentation.geometry.polygons import circle, framed, polygon_of
from segmentation.outputs.cutouts import cut_outs
from segmentation.outputs.finishing import finish
from tests.helpers import decoded, encoded

METAL, RED = (180, 140, 60), (255, 0, 0)
LINEAR = imagecodecs.cms_profile(
    "rgb", gamma=1.0, whitepoint=(0.3127, 0.329), primaries=(0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
)


def radii(side):
    return np.hypot(*np.ogrid[0.5 - side / 2 : side / 2, 0.5 - side / 2 : side / 2])


def photo(diameter=200, metal=METAL, ground=RED, hole=0):
    """A plain coin in the middle, blurred as a lens would."""
    distance = radii(diameter + 40)
    share = ((distance < diameter / 2) & (distance > hole / 2)).astype(np.float32)
    share = cv2.GaussianBlur(share, None, 0.8)[..., None]
    return np.rint(share * metal + (1 - share) * ground).astype(np.uint8)


@pytest.fixture
def outlined(segmenter):
    def segment(source=None, diameter=200, corners=128, excess=0, hole=0, **options):
        middle = diameter / 2 + 20
        coin = {"outline": circle(middle, middle, diameter + 2 * excess, corners).tolist()}
        if hole:
            coin["holes"] = [circle(middle, middle, hole - 2 * excess, 64).tolist()]
        source = photo(diameter, hole=hole) if source is None else source
        return segmenter.segment(source, coins=[coin], **options)

    return segment


def picture(result):
    return Image.open(io.BytesIO(next(render(result, "crops"))[1]))


def paired(*results, **options):
    sides = [next(cut_outs(result)) for result in results]
    return Image.open(io.BytesIO(finish(sides, Options(**options))[1]))


def width_by_area(alpha):
    return 2 * np.sqrt(np.sum(alpha) / 255 / np.pi)


def as_shown(image):
    profile = io.BytesIO(image.info["icc_profile"])
    srgb = ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB"), int)


@pytest.mark.parametrize("options", [{}, {"canvas": "300x300"}, {"canvas": "900x900"}])
@pytest.mark.parametrize("excess", [0, 1.5])
def test_no_ground_is_left_at_the_edge_or_in_a_hole(outlined, excess, options):
    pixels = np.asarray(picture(outlined(diameter=600, excess=excess, hole=120, **options)))
    colour_error = np.abs(pixels[..., :3] - np.array(METAL)).max(axis=2)
    assert (colour_error * (pixels[..., 3] / 255)).max() < 10
    assert not pixels[pixels[..., 3] == 0].any()


def test_the_coins_own_pixels_are_untouched(outlined):
    noise = np.random.default_rng(0).integers(0, 256, (240, 240, 3), np.uint8)
    cut = np.asarray(picture(outlined(noise, margin=20)))
    assert np.array_equal(cut[radii(240) < 96, :3], noise[radii(240) < 96])


def test_a_large_coin_of_few_corners_shows_no_facets(outlined):
    alpha = np.asarray(picture(outlined(np.zeros((2040, 2040), np.uint8), 2000, 48)))[..., 1]
    edge = (alpha > 20) & (alpha < 235)
    # The polygon's own sides lie up to 2.1 px inside its corners.
    assert np.ptp(radii(len(alpha))[edge] + alpha[edge] / 255 * 3) < 0.3


def test_a_square_coin_keeps_its_corners(outlined):
    alpha = np.asarray(picture(outlined(corners=4)))[..., 3]
    assert alpha.sum() / 255 == pytest.approx((200 / np.sqrt(2) - 1.2) ** 2, rel=0.005)


@given(st.integers(0, 10**6), st.integers(3, 40), st.floats(2, 90))
def test_a_cut_out_of_any_outline_lies_within_its_mask(segmenter, seed, corners, size):
    rng = np.random.default_rng(seed)
    outline = circle(0, 0, size, corners) * rng.uniform(0.4, 1, (corners, 1)) + rng.uniform(
        1, 59, 2
    )
    assume(framed(polygon_of([outline]), np.array(photo(20).shape[1::-1])).area > 1)
    result = segmenter.segment(photo(20), coins=[{"outline": outline.tolist()}], margin=0)
    alpha = np.asarray(picture(result))[..., 3]
    left, top = map(int, result.coins[0].box[:2])
    mask = result.labels[top : top + len(alpha), left : left + alpha.shape[1]]
    assert not alpha[cv2.dilate(mask, np.ones((3, 3))) == 0].any()
    assert (alpha[cv2.erode(mask, np.ones((7, 7)), borderValue=0) > 0] == 255).all()


def test_transparent_input_stays_transparent(outlined):
    rgba = np.full((240, 240, 4), (*METAL, 255), np.uint8)
    rgba[100:140, :60, 3], rgba[100:140, 60:80, 3] = 0, 128
    cut = np.asarray(picture(outlined(encoded(rgba), margin=20)))
    assert not cut[100:140, :60].any()
    assert (cut[100:140, 60:80] == (*METAL, 128)).all()


@pytest.mark.parametrize(("kind", "name"), [("png", "PNG"), ("jpg", "JPEG"), ("tiff", "TIFF")])
def test_every_format_states_the_scale_and_keeps_the_profile(outlined, kind, name):
    image = picture(outlined(encoded(photo(), icc_profile=LINEAR), format=kind, reference_mm=20))
    assert (image.format, image.info["icc_profile"]) == (name, LINEAR)
    assert image.info["dpi"] == pytest.approx((254, 254), abs=0.1)
    assert image.getpixel((0, 0)) == ((255, 255, 255) if kind == "jpg" else (0, 0, 0, 0))


def test_both_sides_come_out_equally_large_at_the_obverses_scale(outlined):
    image = paired(outlined(dpi=600), outlined(diameter=240))
    halves = np.array_split(np.asarray(image)[..., 3], 2, axis=1)
    assert [width_by_area(half) for half in halves] == pytest.approx([199, 199], abs=0.5)
    assert image.info["dpi"] == pytest.approx((600, 600), abs=0.02)


def test_output_dpi_brings_photos_to_one_scale(outlined):
    for diameter in (100, 400):
        image = picture(outlined(diameter=diameter, reference_mm=25.4, output_dpi=300))
        assert width_by_area(np.asarray(image)[..., 3]) == pytest.approx(299, abs=3)
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.02)


@given(st.integers(150, 500), st.integers(100, 500), st.integers(1, 2), st.booleans())
def test_a_canvas_has_its_size_and_a_true_resolution(outlined, width, height, sides, scale_bar):
    results = [outlined(dpi=254)] * sides
    image = paired(*results, dpi=254, canvas=f"{width}x{height}", scale_bar=scale_bar)
    assert image.size == (width, height)
    pixels = np.asarray(image)
    coin_px = width_by_area(pixels[..., 3] * (pixels[..., 0] > pixels[..., 2]) / sides)
    assert coin_px / image.info["dpi"][0] * 25.4 == pytest.approx(19.9, rel=0.02)


@pytest.mark.parametrize(("background", "ink"), [("white", 0), ("black", 255)])
@pytest.mark.parametrize("output_dpi", [None, 600])
def test_the_scale_bar_is_ten_millimetres_long(outlined, background, ink, output_dpi):
    image = picture(outlined(dpi=254, scale_bar=True, background=background, output_dpi=output_dpi))
    longest = (np.asarray(image) == ink).all(axis=2).sum(axis=1).max()
    assert longest == round((output_dpi or 254) / 2.54)


def test_sides_with_different_profiles_are_converted_to_one(outlined):
    linear = outlined(encoded(photo(metal=(101,) * 3), icc_profile=LINEAR))
    plain = outlined(photo(metal=(169,) * 3)[..., 1])
    shown = as_shown(paired(linear, plain, background="#336699"))
    assert shown[110, [110, 330]] == pytest.approx(169, abs=1)
    assert shown[0, 0] == pytest.approx((0x33, 0x66, 0x99), abs=1)


@pytest.mark.parametrize("kind", ["png", "jpg", "tiff"])
@pytest.mark.parametrize("channels", [1, slice(3)])
def test_a_linear_png_shows_as_it_did(outlined, kind, channels):
    info = PngInfo()
    info.add(b"gAMA", (100_000).to_bytes(4))
    master = encoded(photo(metal=(101,) * 3)[..., channels], pnginfo=info)
    image = picture(outlined(master, format=kind, background="#808080"))
    assert as_shown(image)[[110, 0], [110, 0], 0] == pytest.approx((169, 128), abs=2)
    assert image.info.get("gamma") == (1 if kind == "png" else None)


@pytest.mark.parametrize(("kind", "white"), [("f4", 1), ("u4", 2**32 - 1), ("u2", 65535)])
def test_a_deep_master_keeps_16_bits_and_its_cut_out_opens_again(outlined, kind, white):
    ramp = np.tile(np.linspace(0.2, 0.21, 240), (240, 1))
    tifffile.imwrite(master := io.BytesIO(), (ramp * white).astype(kind))
    result = outlined(master, margin=20)
    for _ in range(2):
        name, data = next(render(result, "crops"))
        cut = tifffile.imread(io.BytesIO(data))
        assert name == "coin-001.tif"
        assert cut[120, 30:210, 0] == pytest.approx(ramp[120, 30:210] * 65535, abs=1)
        result = outlined(data, margin=20)


def test_ten_bits_in_sixteen_do_not_come_out_black(outlined):
    master = imagecodecs.png_encode(photo().astype(np.uint16) * 4)
    data = next(render(outlined(master, format="jpg"), "crops"))[1]
    assert decoded(data)[110, 110].tolist() == pytest.approx(METAL, abs=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scale_bar": True}, "needs a scale"),
        ({"output_dpi": 300}, "needs a scale"),
        ({"canvas": "800"}, "WIDTHxHEIGHT"),
        ({"canvas": "20x20"}, "no room"),
        ({"canvas": "300x300", "dpi": 254, "output_dpi": 600}, "needs 492x492 pixels"),
        ({"dpi": 1, "output_dpi": 20_000}, "too large"),
        ({"background": "rgb(300,0,0)"}, "0 to 255"),
        ({"background": "#00000080"}, "partly transparent"),
        ({"page": 10**30}, "page"),
        ({"exclude": [10**30]}, "exclude"),
    ],
)
def test_what_cannot_be_made_names_its_cause(outlined, options, cause):
    with pytest.raises(CoinsegError, match=cause):
        picture(outlined(**options))
