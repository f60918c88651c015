"""Each coin alone, cut from the full-resolution original."""

import io
import math
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import ImageColor

from segmentation.errors import TooLargeError
from segmentation.geometry.patches import Array, Patch
from segmentation.imaging.decoding import reduce
from segmentation.imaging.limits import MAX_CUTOUT_PIXELS
from segmentation.imaging.masters import Master, read_master
from segmentation.options import Options
from segmentation.outputs.pictures import draw_rings
from segmentation.outputs.png import pixels_png
from segmentation.result import Coin, Result

FINE_SIDE = 6000  # outlines are drawn up to four times finer, within this many pixels
TRIM = 0.0005  # of the diameter, on top of half a pixel: the edge that is partly background


def cutout_files(result: Result) -> Iterator[tuple[str, bytes]]:
    if not result.coins:
        return
    margins = 2 * result.options.margin
    if (
        sum((c.box[2] - c.box[0] + margins) * (c.box[3] - c.box[1] + margins) for c in result.coins)
        > MAX_CUTOUT_PIXELS
    ):
        raise TooLargeError("The cut-outs would be too large together. Use a smaller margin.")
    master = read_master(result.picture)
    digits = max(3, len(str(result.coins[-1].id)))
    for coin in result.coins:
        suffix, data = encode_cutout(cut_out(master, coin, result.options), master, result.options)
        yield f"coin-{coin.id:0{digits}d}{suffix}", data


def cut_out(master: Master, coin: Coin, options: Options) -> Array:
    """The master's channels and then alpha, with nothing of the surroundings left under it."""
    left, top = (max(0, math.floor(side)) for side in coin.box[:2])
    part = master.pixels[top : math.ceil(coin.box[3]), left : math.ceil(coin.box[2])]
    alpha = _coverage(coin, (left, top), part.shape[:2])
    white = np.iinfo(part.dtype).max
    shown = cv2.copyTo(np.ascontiguousarray(part), alpha)
    pixels = cv2.merge([*cv2.split(shown), alpha.astype(part.dtype) * (white // 255)])
    return cv2.copyMakeBorder(pixels, *(options.margin,) * 4, cv2.BORDER_CONSTANT, value=0)


def encode_cutout(pixels: Array, master: Master, options: Options) -> tuple[str, bytes]:
    """PNG, or TIFF for 16 bits. Profile and DPI are all the metadata that is carried over."""
    profile = master.profile
    if transparent := options.background == "transparent":
        is_grey = pixels.shape[2] == 2
    else:
        flat = _flatten(pixels, ImageColor.getrgb(options.background)[:3])
        is_grey = flat.shape[2] == 1
        profile = profile if flat.shape[2] + 1 == pixels.shape[2] else None
        pixels = flat[..., 0] if is_grey else flat
    if pixels.dtype == np.uint8:
        return ".png", pixels_png(pixels, profile, master.dpi)
    import tifffile  # noqa: PLC0415 (slow to import, and only masters need it)

    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        pixels,
        photometric="minisblack" if is_grey else "rgb",
        extrasamples=["unassalpha"] if transparent else None,
        iccprofile=profile,
        resolution=master.dpi,
        resolutionunit="inch" if master.dpi else None,
        metadata=None,
    )
    return ".tif", buffer.getvalue()


def _coverage(coin: Coin, corner: tuple[int, int], shape: tuple[int, int]) -> Array:
    """(h, w) uint8: how much of each pixel is the coin's."""
    zoom = next((zoom for zoom in (4, 2) if zoom * max(shape) <= FINE_SIDE), 1)
    rings = [(ring - corner) * zoom for ring in coin.rings]
    fine: Array = np.zeros((shape[0] * zoom, shape[1] * zoom), np.uint8)
    patch = Patch.from_rings(rings, fine.shape)
    np.multiply(patch.mask.view(np.uint8), 255, out=fine[patch.window])
    trim = (0.5 + TRIM * coin.diameter_px) * zoom
    # A stroke reaches half a pixel further than its width says.
    draw_rings(fine, rings, (0, 0, 0), 2 * round(trim - 0.5), cv2.LINE_8)
    alpha = reduce(fine, zoom)
    return alpha if zoom > 2 else cv2.blur(alpha, (3, 3))


def _flatten(pixels: Array, colour: tuple[int, ...]) -> Array:
    white = np.iinfo(pixels.dtype).max
    stays_grey = pixels.shape[2] == 2 and len(set(colour)) == 1
    behind = np.array(colour[:1] if stays_grey else colour, np.float32) * (white / 255)
    alpha = pixels[..., -1:] / np.float32(white)
    return np.asarray(np.rint(behind + (pixels[..., :-1] - behind) * alpha), pixels.dtype)
