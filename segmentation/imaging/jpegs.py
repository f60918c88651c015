"""JPEG at 1/1 to 1/8 of its size. Decoders only warn of lost data, and paint the rest grey."""

import re

import numpy as np
import simplejpeg  # type: ignore[import-untyped]

from segmentation.geometry.patches import Array
from segmentation.imaging.pages import open_header

SCAN, END = b"\xff\xda", b"\xff\xd9"
LOST = re.compile(r"premature end|bad (huffman|arithmetic) code|instead of RST", re.IGNORECASE)
LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd[0-79]")
FILLER = 128  # the value of what is missing


def read(data: bytes, mode: str, size: tuple[int, int], step: int) -> Array:
    """(h, w, 1, 3 or 4) in Pillow's `mode`."""
    data = data if data.endswith(END) else data + END  # some cameras leave it out
    width, height = (-(-side // step) for side in size)
    try:
        pixels: Array = simplejpeg.decode_jpeg(
            data, "GRAY" if mode == "L" else mode, min_height=height, min_width=width, strict=True
        )
    except ValueError as warning:
        if _tells_of_loss(str(warning), data):
            raise
    else:
        return ~pixels if mode == "CMYK" else pixels
    # A harmless oddity, such as the scan header of Samsung's phones. It hides later warnings.
    image = open_header(data)
    image.draft(None, (size[0] // step, size[1] // step))
    pixels = np.atleast_3d(np.asarray(image))
    if (pixels[-1] == FILLER).all() and not (pixels[0] == FILLER).all():
        raise ValueError("its pixels end early")
    return pixels


def _tells_of_loss(warning: str, data: bytes) -> bool:
    """Data left over is padding, unless there is much of it or a disk's sector was wiped."""
    if (left_over := LEFT_OVER.search(warning)) and bytes(64) + END not in data:
        is_wiped = data.find(bytes(512), data.rfind(SCAN), data.rfind(END)) > 0
        return is_wiped or int(left_over[1]) > max(256, len(data) / 100)
    return bool(LOST.search(warning))
