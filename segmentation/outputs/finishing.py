"""From one cut-out, or a coin's two sides, to a picture that can be published."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from segmentation.errors import OptionError, TooLargeError
from segmentation.geometry.patches import Array
from segmentation.imaging.colours import SRGB, Colours, convert, to_srgb
from segmentation.imaging.limits import MAX_CUTOUT_PIXELS, MAX_PIXELS, MAX_SIDE
from segmentation.options import Options, parse_canvas, parse_colour
from segmentation.outputs.cutouts import Cutout, cut_outs, true_dpi
from segmentation.outputs.encoding import encode
from segmentation.outputs.scale_bar import bar_height, draw_bar
from segmentation.result import Result

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
GREY = (117, 117, 117)  # reads as well on a black page as on a white one
SAME_SIZE = 0.003  # sides that differ by less are not worth blurring by resampling
SMALLER = "Use a smaller margin, canvas or output_dpi."


def cutout_files(result: Result) -> Iterator[tuple[str, bytes]]:
    options, pixels = result.options, 0.0
    for coin in result.coins:
        zoom = _zoom_for_dpi(true_dpi(coin, result), options)
        size = np.subtract(coin.box[2:], coin.box[:2]) * zoom + 2 * options.margin
        pixels += math.prod(parse_canvas(options.canvas) if options.canvas else size)
    if pixels > MAX_CUTOUT_PIXELS:
        raise TooLargeError(f"The cut-outs would be too large together. {SMALLER}")
    digits = max(3, len(str(max((coin.id for coin in result.coins), default=0))))
    for coin, cutout in zip(result.coins, cut_outs(result), strict=True):
        suffix, data = finish([cutout], options)
        yield f"coin-{coin.id:0{digits}d}{suffix}", data


def finish(sides: Sequence[Cutout], options: Options) -> tuple[str, bytes]:
    """The suffix and the bytes of a picture of the sides in a row, all equally large.

    The first side that has a scale, or else the first, sets the size.
    """
    ground = parse_colour(options.background) or (WHITE if options.format == "jpg" else None)
    sides = _in_one_space(sides, ground, is_jpeg=options.format == "jpg")
    leader = next((side for side in sides if side.dpi), sides[0])
    ratios = np.array([leader.diameter_px / side.diameter_px for side in sides])
    ratios[abs(ratios - 1) < SAME_SIZE] = 1
    sizes = np.array([side.pixels.shape[1::-1] for side in sides]) * ratios[:, None]
    zoom = _zoom(sizes, leader.dpi, options)
    sizes = np.rint(sizes * zoom).clip(1).astype(int)
    if max(sizes.sum(axis=0)) > 2 * MAX_SIDE or sizes.prod(axis=1).sum() > MAX_PIXELS:
        raise TooLargeError(f"The picture would be too large. {SMALLER}")

    parts = [_resized(side.pixels, zoom * ratio) for side, ratio in zip(sides, ratios, strict=True)]
    pixels = _in_a_row(parts, options.margin)
    colours, channels = leader.colours, pixels.shape[2] - 1
    if options.scale_bar and leader.dpi:
        ink = GREY if ground is None else BLACK if np.dot(ground, (3, 6, 1)) > 1200 else WHITE
        height = _bar_height(int(sizes[:, 1].max()), options)
        cover = draw_bar(height, leader.dpi * zoom, leader.diameter_px * zoom)
        pixels = _above(pixels, _inked(cover, _paint(ink, colours, channels, pixels)), options)
    if options.canvas:
        pixels = _on_canvas(pixels, options)
    if ground:
        pixels = _flattened(pixels, _paint(ground, colours, channels, pixels))
    dpi = (leader.dpi, leader.dpi) if leader.dpi else leader.stated_dpi
    return encode(pixels, options.format, colours, dpi and (dpi[0] * zoom, dpi[1] * zoom))


def _in_one_space(
    sides: Sequence[Cutout], ground: tuple[int, ...] | None, is_jpeg: bool
) -> list[Cutout]:
    """One file has one depth and one profile: the sides' own if that can be, or else sRGB."""
    depth, first = np.result_type(*(side.pixels for side in sides)), sides[0]
    is_kept = (
        len({(side.colours, side.pixels.shape[2]) for side in sides}) == 1
        and (first.pixels.shape[2] == 4 or len(set(ground or GREY)) == 1)
        and not (is_jpeg and first.colours.gamma)  # 8 linear bits would show bands
    )
    shared = SRGB if any(side.colours.profile for side in sides) else Colours()
    alike = []
    for side in sides:
        pixels = side.pixels if side.pixels.dtype == depth else side.pixels * np.uint16(257)
        if not is_kept:
            pixels = np.dstack([to_srgb(pixels[..., :-1], side.colours), pixels[..., -1]])
        alike.append(replace(side, pixels=pixels, colours=side.colours if is_kept else shared))
    return alike


def _zoom_for_dpi(dpi: float | None, options: Options) -> float:
    if dpi is None and (options.output_dpi or options.scale_bar):
        raise OptionError(
            "scale_bar and output_dpi need a scale, and none is known for this coin. "
            "Give dpi, px_per_mm or reference_mm."
        )
    return options.output_dpi / dpi if options.output_dpi and dpi else 1


def _zoom(sizes: Array, dpi: float | None, options: Options) -> float:
    """What brings the sides to `output_dpi`, or else makes them fill the canvas."""
    zoom = _zoom_for_dpi(dpi, options)
    if options.output_dpi or not options.canvas:
        return zoom
    width, height = parse_canvas(options.canvas)
    width -= (2 * options.margin + 1) * len(sizes) - 1  # each side's width may be rounded up
    height -= 2 * options.margin + (_bar_height(0, options) if options.scale_bar else 0)
    if min(width, height) < len(sizes):
        raise OptionError(f"A canvas of {options.canvas} leaves no room within the margins.")
    return float(min(width / sizes[:, 0].sum(), height / sizes[:, 1].max()))


def _bar_height(coin_height: int, options: Options) -> int:
    """On a canvas it follows the canvas, so that a set of pictures looks alike."""
    return bar_height(min(parse_canvas(options.canvas)) * 0.7 if options.canvas else coin_height)


def _resized(pixels: Array, zoom: float) -> Array:
    """Colours are weighted by alpha, or the black under the transparency would darken the edge."""
    if zoom == 1:
        return pixels
    white = np.iinfo(pixels.dtype).max
    weighted: Array = pixels.astype(np.float32)
    weighted[..., :-1] *= weighted[..., -1:] / white
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    method = cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_CUBIC
    weighted = cv2.resize(weighted, size, interpolation=method)
    alpha = weighted[..., -1:]
    weighted[..., :-1] *= (alpha >= 0.5) * (white / alpha.clip(0.5))
    return np.asarray(np.rint(weighted, out=weighted).clip(0, white, out=weighted), pixels.dtype)


def _centred(pixels: Array, width: int, height: int) -> Array:
    across, down = width - pixels.shape[1], height - len(pixels)
    borders = (down // 2, down - down // 2, across // 2, across - across // 2)
    return cv2.copyMakeBorder(pixels, *borders, cv2.BORDER_CONSTANT, value=0)


def _in_a_row(parts: Sequence[Array], margin: int) -> Array:
    height = max(map(len, parts)) + 2 * margin
    padded = [_centred(part, part.shape[1] + 2 * margin, height) for part in parts]
    return cv2.hconcat(padded) if len(padded) > 1 else padded[0]


def _above(pixels: Array, bar: Array, options: Options) -> Array:
    """The bar takes the place of the lower margin, which moves below it."""
    margin = options.margin
    width = max(pixels.shape[1], bar.shape[1] + 2 * margin)
    rows = (pixels[: len(pixels) - margin], bar, pixels[len(pixels) - margin :])
    return np.vstack([_centred(row, width, len(row)) for row in rows if len(row)])


def _on_canvas(pixels: Array, options: Options) -> Array:
    width, height = parse_canvas(options.canvas or "")
    if pixels.shape[1] > width or len(pixels) > height:
        cure = "a lower output_dpi" if options.output_dpi else "a smaller margin"
        raise OptionError(
            f"The picture needs {pixels.shape[1]}x{len(pixels)} pixels, more than the canvas of "
            f"{options.canvas}. Use a larger canvas or {cure}."
        )
    return _centred(pixels, width, height)


def _paint(rgb: tuple[int, ...], colours: Colours, channels: int, like: Array) -> Array:
    """The values that show as a CSS colour among pixels with these colours."""
    pixel = np.array([[rgb]], like.dtype) * (np.iinfo(like.dtype).max // 255)
    is_plain = rgb in (WHITE, BLACK) or not colours.profile
    converted = None if is_plain else convert(pixel, SRGB, colours, channels)
    return (pixel if converted is None else converted)[0, 0, :channels]


def _inked(cover: Array, ink: Array) -> Array:
    alpha = cover.astype(ink.dtype) * (np.iinfo(ink.dtype).max // 255)
    return np.dstack([(cover[..., None] > 0) * ink, alpha])


def _flattened(pixels: Array, ground: Array) -> Array:
    *planes, alpha = cv2.split(pixels)
    unit = 1 / np.iinfo(pixels.dtype).max
    flat = [
        cv2.addWeighted(cv2.multiply(plane, alpha, scale=unit), 1, alpha, -level * unit, level)
        for plane, level in zip(planes, ground.tolist(), strict=True)
    ]
    return np.atleast_3d(cv2.merge(flat))
