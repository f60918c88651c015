"""A labelled millimetre bar."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from segmentation.geometry.patches import Array
from segmentation.measuring.scale import MM_PER_INCH

LINES = 3  # the bar's strip is this many times as tall as its lettering


def bar_height(coin_height: float) -> int:
    return LINES * max(11, round(coin_height / 20))


def draw_bar(height: int, dpi: float, diameter_px: float) -> Array:
    """(height, w) uint8, where the ink lies. The bar is 10 mm for coins of 10 to 50 mm."""
    diameter_mm = diameter_px / dpi * MM_PER_INCH
    decade = 10.0 ** math.floor(math.log10(diameter_mm))
    steps, mm = (5, 5 * decade) if diameter_mm >= 5 * decade else (10, decade)
    length, size = max(1, round(mm * dpi / MM_PER_INCH)), height // LINES
    label, font = f"{mm:g} mm", ImageFont.load_default(size)
    width = max(length, math.ceil(font.getlength(label)) + 2)
    image = Image.new("L", (width, height))
    draw = ImageDraw.Draw(image)
    left, top, line = (width - length) // 2, round(1.5 * size), max(1, round(size / 14))
    draw.rectangle((left, top, left + length - 1, top + 2 * line - 1), 255)
    for step in range(steps + 1) if length >= 4 * line * steps else (0, steps):
        # The end ticks lie within the bar, so that its whole length is the stated one.
        x = left + min(max(round(step * length / steps - line / 2), 0), max(0, length - line))
        tall = round(size * (0.3 if step % 5 else 0.55))
        draw.rectangle((x, top - tall, x + line - 1, top), 255)
    draw.text((width / 2, height - 1), label, 255, font, anchor="ms")
    return np.asarray(image)
