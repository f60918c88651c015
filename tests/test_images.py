"""Files as people save them give the coins of the clean file, or a message that names the cause."""

import contextlib
import io
import struct
import tracemalloc
import zlib
from pathlib import Path

import cv2
import imagecodecs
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


def tiff_of(*images):
    """Each image is its pixels and its options."""
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for pixels, options in images:
            writer.write(pixels, metadata=None, **options)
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


def with_strays(pixels, *values):
    pixels[0, : len(values)] = values
    return pixels


def with_infrared_page(rgb):
    file = io.BytesIO(tiff_of((rgb, {}), (rgb[..., 0], {"subfiletype": 2})))
    with tifffile.TiffFile(file) as opened:
        opened.pages[1].tags["NewSubfileType"].overwrite(4)
    return file.getvalue()


def deep_lab(rgb):
    lab = cv2.cvtColor(rgb / np.float32(255), cv2.COLOR_RGB2Lab) * (655.35, 256, 256)
    return tiff(lab.astype(np.int32).astype(np.uint16), photometric="cielab")


def with_exif(rgb, kind, tags, **options):
    exif = Image.Exif()
    exif.update(tags)
    return encoded(rgb, kind, exif=exif, **options)


def turned(rgb, orientation, kind, **options):
    stored = Image.fromarray(rgb).transpose(Image.Transpose[STORED[orientation]])
    return with_exif(stored, kind, {0x0112: orientation}, **options)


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
    "TIFF with a thumbnail": lambda rgb: tiff_of((rgb[::8, ::8], {"subfiletype": 1}), (rgb, {})),
    "WebP": lambda rgb: encoded(rgb, "WEBP", quality=90),
    "AVIF": lambda rgb: encoded(rgb, "AVIF"),
    "BMP": lambda rgb: encoded(rgb, "BMP"),
    "HEIC": lambda _: Path(__file__).with_name("six-coins-turned.heic").read_bytes(),
    "JPEG 2000": lambda rgb: encoded(rgb, "JPEG2000"),
    "PPM": lambda rgb: encoded(rgb, "PPM"),
    "48-bit PPM": lambda rgb: (
        b"P6 %d %d 65535\n" % rgb.shape[1::-1] + deep(rgb).astype(">u2").tobytes()
    ),
    "16-bit Lab TIFF": deep_lab,
    "tiled JPEG TIFF": lambda rgb: tiff(rgb, compression="jpeg", tile=(128, 128)),
    "packed 12-bit TIFF": lambda rgb: tiff(deep(rgb) >> 4, bitspersample=12),
}
# These hold the very pixels of the clean file, in colour or in grey.
IN_COLOUR = {
    "12 bits in 16": lambda rgb: tiff(deep(rgb) >> 4),
    "10 bits in a PNG": lambda rgb: imagecodecs.png_encode(deep(rgb) >> 6),
    "48-bit JPEG 2000": lambda rgb: imagecodecs.jpeg2k_encode(deep(rgb)),
    "float": lambda rgb: tiff(rgb / np.float32(255), photometric="rgb"),
    "half float": lambda rgb: tiff((rgb / 255).astype(np.float16), photometric="rgb"),
    "float to 255": lambda rgb: tiff(rgb.astype(float), photometric="rgb"),
    "32 bits": lambda rgb: tiff(deep(rgb).astype(np.uint32) << 16, photometric="rgb"),
    "planar LZW": lambda rgb: tiff(
        deep(rgb).transpose(2, 0, 1), photometric="rgb", planarconfig=2, compression="lzw"
    ),
    "big-endian BigTIFF": lambda rgb: tiff(deep(rgb), bigtiff=True, byteorder=">"),
    "YCbCr": lambda rgb: encoded(Image.fromarray(rgb).convert("YCbCr"), "TIFF"),
    "CMYK": lambda rgb: encoded(Image.fromarray(rgb).convert("CMYK"), "TIFF"),
    "mask page": lambda rgb: tiff_of(
        (rgb, {}), (grey(rgb) >= 0, {"photometric": "mask", "subfiletype": 4})
    ),
    "infrared page": with_infrared_page,
    "infrared channel": lambda rgb: tiff(np.dstack([rgb, ~grey(rgb)]), extrasamples=[0]),
    "pyramid": lambda rgb: tiff_of(*((rgb[::n, ::n], {"subfiletype": 2}) for n in (1, 2, 4))),
    "tiled pyramid": lambda rgb: tiff_of(*((rgb[::n, ::n], {"tile": (64, 64)}) for n in (1, 4))),
}
IN_GREY = {
    "10 bits and hot pixels": lambda g: tiff(with_strays(deep(g) >> 6, 65535, 65535)),
    "float and glints": lambda g: tiff(with_strays(g / 255, 1.02, 900, np.inf, np.nan, -0.01)),
    "16 bits and alpha": lambda g: tiff(
        np.dstack([deep(g), deep(g) | 65535]), photometric="minisblack", extrasamples=[2]
    ),
    "16-bit PGM": lambda g: encoded(deep(g), "PPM"),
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


@pytest.mark.parametrize("kind", [*IN_COLOUR, *IN_GREY])
def test_every_way_of_storing_pixels_gives_the_same_pixels(tray, kind):
    clean = tray if kind in IN_COLOUR else grey(tray)
    picture = open_image((IN_COLOUR | IN_GREY)[kind](clean))
    assert np.abs(picture.rgb().astype(int) - np.atleast_3d(clean))[1:].max() <= 3


@pytest.mark.parametrize(
    ("kind", "gain", "offset"),
    [("u2", 40, 0), ("u2", 2, 30_000), ("i2", 257, -32_768), ("i4", 999, 0), ("f4", 1e-5, 0)],
)
def test_finding_does_not_depend_on_the_range_that_is_used(segmenter, tray, kind, gain, offset):
    stored = (grey(tray).astype(float) * gain + offset).astype(kind)
    assert_same_coins(segmenter.segment(tiff(stored)), segmenter.segment(grey(tray)), 0.95)


def test_premultiplied_alpha_shows_as_plain_alpha_does(tray):
    alpha = np.full_like(tray[..., :1], 128)
    plain = open_image(np.dstack([tray, alpha])).rgb()
    premultiplied = open_image(tiff(np.dstack([tray // 2, alpha]), extrasamples=[1])).rgb()
    assert np.abs(plain.astype(int) - premultiplied).max() <= 2


def test_a_page_scanned_more_coarsely_is_still_a_page(tray):
    assert open_image(tiff_of((tray, {}), (tray[::2, ::2], {})), 2).shape == (230, 310)


def test_a_file_that_lost_its_last_page_is_refused(tray):
    data = tiff_of((tray, {}), (tray, {}))
    with pytest.raises(CoinsegError, match="truncated"):
        open_image(data[: tray.nbytes + 300], 1)


def test_a_large_tiff_is_not_copied_in_memory(segmenter):
    data = tiff(np.full((3000, 3000, 3), 40_000, np.uint16), byteorder=">")
    coin = {"outline": [(100, 100), (300, 100), (200, 300)]}
    tracemalloc.start()
    try:
        dict(render(segmenter.segment(data, coins=[coin]), "crops"))
        assert tracemalloc.get_traced_memory()[1] < len(data) / 2
    finally:
        tracemalloc.stop()


def samsung(jpeg):
    """Its scan header names no coefficients."""
    at = jpeg.index(b"\xff\xda") + 12
    return jpeg[:at] + b"\0" + jpeg[at + 1 :]


ODDITIES = {
    "none": lambda jpeg: jpeg,
    "Samsung's scan header": samsung,
    "bytes between segments": lambda jpeg: jpeg.replace(b"\xff\xda", b"abc\xff\xda", 1),
    "padding": lambda jpeg: jpeg[:-2] + bytes(3000) + jpeg[-2:],
    "a trailer": lambda jpeg: jpeg + b"SEFT" * 50,
    "no end marker": lambda jpeg: jpeg[:-2],
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_an_odd_jpeg_opens_in_silence_unless_it_lost_data(tray, oddity, capfd):
    clean = encoded(tray, "JPEG", quality=92)
    odd = ODDITIES[oddity](clean)
    for step in (1, 8):
        assert np.array_equal(open_image(odd).rgb(step), open_image(clean).rgb(step))
    with pytest.raises(CoinsegError, match="damaged"):
        open_image(odd[: len(clean) * 6 // 10] + clean[-2:]).rgb()
    assert not capfd.readouterr().err


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lost_its_middle_is_refused(tray, options):
    data = encoded(tray, "JPEG", quality=92, **options)
    with pytest.raises(CoinsegError, match="damaged"):
        open_image(data[: len(data) // 3] + data[len(data) * 2 // 3 :]).rgb(4)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("tags", "dpi"),
    [
        ({282: 254, 283: 254}, (254, 254)),
        ({282: 100, 283: 100, 296: 3}, (254, 254)),
        ({282: 300, 283: 600, 296: 2}, (300, 600)),
        ({282: 300, 283: 600, 274: 6}, (600, 300)),
        ({282: 254, 283: 254, 296: 1}, None),
        ({274: 1}, None),
    ],
)
def test_the_resolution_is_read_as_exif_defines_it(tray, kind, tags, dpi):
    assert open_image(with_exif(tray[:32, :32], kind, tags)).dpi == dpi


def test_a_png_is_turned_by_exif_that_follows_its_pixels(tray):
    data = turned(tray, 6, "PNG")
    start, stop = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
    moved = data[:start] + data[stop:-12] + data[start:stop] + data[-12:]
    assert np.array_equal(open_image(moved).rgb(), tray)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG"])
def test_open_files_and_pil_images_give_what_their_path_gives(segmenter, tray, tmp_path, kind):
    path = tmp_path / "turned"
    path.write_bytes(turned(tray, 6, kind, dpi=(254, 254)))
    with path.open("rb") as file, Image.open(path) as image:
        file.read(5)
        results = [segmenter.segment(source, dpi="file") for source in (file, image)]
    expected = dict(render(segmenter.segment(path, dpi="file"), "json,crops"))
    assert [dict(render(result, "json,crops")) for result in results] == [expected] * 2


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
@given(height=st.integers(1, 40), width=st.integers(1, 40), step=st.sampled_from([1, 2, 4, 8]))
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
        (io.StringIO("text"), '"rb"'),
        (None, "not NoneType"),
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
        result = segmenter.segment(bytes(data), coins=[{"outline": [(9, 9), (99, 9), (9, 99)]}])
        files = dict(render(result, "mask,crops,overlay,json"))
        assert files["mask.png"].startswith(b"\x89PNG")
