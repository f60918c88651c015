"""A mask image, in any of the ways that people save one, as plain numbers."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from segmentation.errors import CoinsegError, DatasetError
from segmentation.geometry.classes import IGNORE, PALETTE
from segmentation.geometry.patches import Array
from segmentation.imaging.decoding import open_image, read_file

WHITE, VOC_VOID = 0xFFFFFF, 0xE0E0C0
OUR_COLOURS = {r << 16 | g << 8 | b: value for value, (r, g, b) in enumerate(PALETTE)}


def open_mask(source: Path | bytes, where: object) -> Image.Image:
    """Upright, with the values as stored: the photos' decoder would turn them into colours."""
    try:
        data = source if isinstance(source, bytes) else read_file(source)
        open_image(data)  # for its limits, and its words for what is no image
        return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    except CoinsegError as error:
        raise DatasetError(f"{where}: {error}") from error
    except Exception as error:  # Pillow's plug-ins raise every kind of error for a damaged file
        raise DatasetError(f"{where} is damaged ({error}). Save it again as PNG.") from error


def colours_of(image: Image.Image) -> Array:
    """(H, W) uint32, as 0xRRGGBB."""
    red, green, blue = np.asarray(image.convert("RGBA"), np.uint32).transpose(2, 0, 1)[:3]
    packed: Array = red << 16 | green << 8 | blue
    return packed


def frame_of(pixels: Array) -> Array:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def read_values(source: Path | bytes, where: object) -> Array:
    """(H, W) int32, with 0 for the background."""
    image = open_mask(source, where)
    if image.mode in ("1", "L", "I", "F") or image.mode.startswith("I;16"):
        return _numbers(np.asarray(image), where)
    colours, alpha = colours_of(image), np.asarray(image.convert("RGBA").getchannel("A"))
    shown = alpha > alpha.max() / 2
    colours[~shown] = 0
    if not frame_of(shown).mean() > 0.5 and (shown & (colours == 0)).any():
        colours[shown & (colours == 0)] = 0x010203  # black on transparent is a colour too
    present, indices = np.unique(colours, return_inverse=True)
    found = set(present.tolist())
    is_indexed = image.mode == "P" and shown.all()
    on_black = WHITE in found and not frame_of(colours).any()
    if found <= {0, *OUR_COLOURS} and found - {0, WHITE} and not on_black:
        values = np.array([OUR_COLOURS.get(colour, 0) for colour in present.tolist()])[indices]
        if image.mode == "P":
            values[np.asarray(image) == IGNORE] = IGNORE
    elif not (present % 0x010101).any() and (not is_indexed or len(found) == 2):
        values = colours & 0xFF
    elif is_indexed or (image.mode == "P" and not np.asarray(image)[~shown].any()):
        values = np.asarray(image)
    elif 0 in found or WHITE in found or len(found) == 1:
        values = indices if 0 in found else (indices + 1) % len(found)  # white sorts last
        values[colours == VOC_VOID] = IGNORE
    else:
        raise DatasetError(
            f"{where} has the unknown mask colour #{int(colours[0, 0]):06x}. Use white, yellow and "
            "blue for the classes, or one colour a coin on black, white or transparent."
        )
    return _numbers(values, where)


def _numbers(values: Array, where: object) -> Array:
    if values.dtype.kind == "f" and not (values == np.round(values.clip(-1, 2**24))).all():
        raise DatasetError(f"{where} holds fractions. Save one whole number a class or a coin.")
    return values.astype(np.int32).clip(0)
