"""Files as people save them give the coins of the clean file, or a message that names the cause."""

import contextlib
import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from segmentation import CoinsegError, render
from segmentation.imaging.decoding import open_image
from tests.helpers import decoded, encoded, iou

# The turn that stores an upright image under each EXIF orientation.
STORED = {
    2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE",
    6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270",
}  # fmt: skip
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def deep(rgb):
    """16 bits, with a low byte that 8 bits cannot hold."""
    return rgb.astype(np.uint16) * 256 + 77


def grey(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def with_hidden_coins(rgb):
    shown = (rgb != rgb[0, 0]).any(axis=2)
    hidden = np.where(shown[..., None], rgb, np.roll(rgb, (115, 100), (0, 1)))
    return encoded(np.dstack([hidden, shown * np.uint8(255)]))


def with_thumbnail(rgb):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(rgb[::8, ::8], subfiletype=1)
        writer.write(rgb)
    return buffer.getvalue()


def turned(rgb, orientation, kind, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(rgb).transpose(Image.Transpose[STORED[orientation]])
    return encoded(stored, kind, exif=exif, **options)


SAVED = {
    "progressive JPEG": lambda rgb: encoded(rgb, "JPEG", progressive=True, quality=90),
    "CMYK JPEG": lambda rgb: encoded(Image.fromarray(rgb).convert("CMYK"), "JPEG", quality=90),
    "multi-picture JPEG": lambda rgb: encoded(
        rgb, "MPO", save_all=True, append_images=[Image.new("RGB", (64, 64))]
    ),
    "palette PNG": lambda rgb: encoded(Image.fromarray(rgb).quantize()),
    "grey PNG": lambda rgb: encoded(grey(rgb)),
    "transparent PNG": with_hidden_coins,
    "16-bit grey PNG": lambda rgb: encoded(deep(grey(rgb))),
    "48-bit PNG": lambda rgb: cv2.imencode(".png", deep(rgb)[..., ::-1])[1].tobytes(),
    "48-bit TIFF": lambda rgb: tiff(deep(rgb)),
    "planar 48-bit TIFF": lambda rgb: tiff(
        deep(rgb).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "big-endian 16-bit TIFF": lambda rgb: tiff(deep(grey(rgb)), byteorder=">"),
    "white-is-zero 16-bit TIFF": lambda rgb: tiff(~deep(grey(rgb)), photometric="miniswhite"),
    "float TIFF": lambda rgb: tiff(grey(rgb) / np.float32(255)),
    "LZW TIFF": lambda rgb: encoded(rgb, "TIFF", compression="tiff_lzw"),
    "TIFF with a thumbnail": with_thumbnail,
    "WebP": lambda rgb: encoded(rgb, "WEBP", quality=90),
    "AVIF": lambda rgb: encoded(rgb, "AVIF"),
    "BMP": lambda rgb: encoded(rgb, "BMP"),
    "HEIC": lambda _: Path(__file__).with_name("six-coins-turned.heic").read_bytes(),
}


def assert_same_coins(result, clean, least=0.98):
    assert (result.count, result.shape) == (clean.count, clean.shape)
    assert min(iou(result.labels == c.id, clean.labels == c.id) for c in clean.coins) > least


@pytest.mark.parametrize("kind", SAVED)
def test_every_kind_of_file_gives_the_same_coins_and_cut_outs(segmenter, tray, kind):
    result = segmenter.segment(SAVED[kind](tray))
    assert_same_coins(result, segmenter.segment(tray))
    name, data = next(render(result, "crops"))
    cut = tifffile.imread(io.BytesIO(data)) / 257 if name.endswith(".tif") else decoded(data)
    left, top = (int(side) - 10 for side in result.coins[0].box[:2])
    face = cut[80 - top : 140 - top, 80 - left : 140 - left, :-1]
    assert np.abs(face.mean(axis=2) - tray[80:140, 80:140].mean(axis=2)).mean() < 9


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_is_turned_upright(segmenter, tray, orientation, kind):
    assert_same_coins(
        segmenter.segment(
            turned(tray, orientation, kind, quality=92)
            if kind != "TIFF"
            else turned(tray, orientation, kind)
        ),
        segmenter.segment(tray),
    )


@pytest.mark.parametrize("orientation", STORED)
def test_a_turned_jpeg_decoded_at_reduced_size_is_not_shifted(segmenter, tray, orientation):
    large = cv2.resize(tray, None, fx=5, fy=5)[:2297, :3097]
    result = segmenter.segment(turned(large, orientation, "JPEG", quality=92))
    assert result.coins[0].center == pytest.approx((550, 550), abs=1)


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
@given(height=st.integers(1, 40), width=st.integers(1, 40), step=st.sampled_from([1, 2, 4]))
def test_a_reduced_image_holds_the_mean_of_each_block(kind, height, width, step):
    blocks = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    whole = blocks.repeat(step, 0).repeat(step, 1)
    pixels = whole[: len(whole) - height % step, : whole.shape[1] - width % step]
    assert np.array_equal(open_image(encoded(pixels, kind, lossless=True)).rgb(step), blocks)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_masters_cut_out_keeps_16_bits_profile_and_dpi(segmenter, tray, orientation):
    stored = (
        tray
        if orientation == 1
        else np.asarray(Image.fromarray(tray).transpose(Image.Transpose[STORED[orientation]]))
    )
    master = tiff(
        deep(stored),
        iccprofile=PROFILE,
        resolution=(600, 600),
        resolutionunit="inch",
        extratags=[(274, "H", 1, orientation)],
    )
    result = segmenter.segment(master, margin=0)
    name, data = next(render(result, "crops"))
    page = tifffile.TiffFile(io.BytesIO(data)).pages[0]
    assert (name, page.iccprofile, page.resolution) == ("coin-001.tif", PROFILE, (600, 600))
    left, top = map(int, result.coins[0].box[:2])
    assert (
        page.asarray()[40:80, 40:80, :3] == deep(tray)[top + 40 : top + 80, left + 40 : left + 80]
    ).all()


def test_a_cut_out_keeps_profile_and_dpi_but_not_the_gps_position(segmenter, tray):
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 2: (51.0, 30.0, 0.0)}
    result = segmenter.segment(
        encoded(tray, "JPEG", exif=exif, icc_profile=PROFILE, dpi=(300, 300))
    )
    files = {name: Image.open(io.BytesIO(data)) for name, data in render(result, "crops,overlay")}
    assert files["coin-001.png"].info["icc_profile"] == PROFILE
    assert files["coin-001.png"].info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert not any(image.getexif() for image in files.values())


def test_a_file_of_several_pages_needs_a_page(segmenter, tray):
    pages = encoded(tray, "TIFF", save_all=True, append_images=[Image.fromarray(tray[:230])])
    assert [segmenter.segment(pages, page=page).count for page in (1, 2)] == [6, 3]
    for options, cause in (({}, "has 2 pages"), ({"page": 3}, "no page 3")):
        with pytest.raises(CoinsegError, match=cause):
            segmenter.segment(pages, **options)


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT") + chunk(b"IEND")


def test_what_is_no_image_names_its_cause(segmenter, tray):
    for source, cause in [
        (b"", "empty"),
        (b"%PDF-1.7 ...", "PDF"),
        (b"hello", "not an image"),
        (tiff(tray, subfiletype=1), "camera RAW"),
        (png_header(15_000, 15_000), "megapixels"),
        (png_header(90_000, 90_000), "megapixels"),
        ("missing.jpg", "Cannot read"),
        (tray.astype(float), "uint8"),
    ]:
        with pytest.raises(CoinsegError, match=cause):
            segmenter.segment(source)


@pytest.mark.parametrize("kind", SAVED)
def test_a_truncated_file_says_so(segmenter, tray, kind):
    data = SAVED[kind](tray)
    with pytest.raises(CoinsegError, match="truncated"):
        segmenter.segment(data[: len(data) // 2])


@pytest.mark.parametrize("kind", SAVED)
@settings(max_examples=12)
@given(damage=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_file_gives_outputs_or_a_coinseg_error(segmenter, tray, kind, damage):
    data = bytearray(SAVED[kind](tray[30:190, 30:190]))
    for place, value in damage:
        data[place % len(data)] = value
    with contextlib.suppress(CoinsegError):
        files = dict(render(segmenter.segment(bytes(data)), "mask,crops,overlay,json"))
        assert files["mask.png"].startswith(b"\x89PNG")
