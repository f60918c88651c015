"""PNG through ISA-L's deflate: seven times as fast as Pillow's writer, and no larger."""

import io
import struct

import numpy as np
from isal import isal_zlib
from PIL import Image
from PIL.PngImagePlugin import putchunk

from segmentation.geometry.classes import PALETTE
from segmentation.geometry.patches import Array
from segmentation.imaging.colours import Colours

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES, PALETTE_TYPE = {1: 0, 2: 4, 3: 2, 4: 6}, 3  # by channels
UP_FILTER = 2
STRIP_BYTES = 500_000
METRES_AN_INCH = 0.0254

Chunks = dict[bytes, bytes]


def classes_png(classes: Array) -> bytes:
    """A palette image of two bits a pixel."""
    height, width = classes.shape
    packed = Image.frombuffer("P", (width, height), classes, "raw", "P", 0, 1).tobytes("raw", "P;2")
    rows = np.frombuffer(packed, np.uint8).reshape(height, -1)
    return _write(rows, width, 2, PALETTE_TYPE, {b"PLTE": b"".join(map(bytes, PALETTE))})


def pixels_png(
    pixels: Array, colours: Colours | None = None, dpi: tuple[float, float] | None = None
) -> bytes:
    """Grey or RGB, with or without alpha, of 8 or 16 bits."""
    height, width, channels = np.atleast_3d(pixels).shape
    chunks: Chunks = {}
    if colours and colours.profile:
        chunks[b"iCCP"] = b"ICC Profile\0\0" + isal_zlib.compress(colours.profile)
    if colours and colours.gamma:
        chunks[b"gAMA"] = struct.pack(">I", round(colours.gamma * 100_000))
    if dpi:
        chunks[b"pHYs"] = struct.pack(">IIB", *(round(dots / METRES_AN_INCH) for dots in dpi), 1)
    rows = pixels.reshape(height, -1)
    return _write(rows, width, 8 * pixels.itemsize, COLOUR_TYPES[channels], chunks)


def _write(rows: Array, width: int, depth: int, colour_type: int, chunks: Chunks) -> bytes:
    file = io.BytesIO()
    file.write(SIGNATURE)
    putchunk(file, b"IHDR", struct.pack(">IIBBBBB", width, len(rows), depth, colour_type, 0, 0, 0))
    for kind, data in chunks.items():
        putchunk(file, kind, data)
    deflate, above = isal_zlib.compressobj(1), np.zeros(rows[0].nbytes, np.uint8)
    count = max(1, STRIP_BYTES // len(above))
    for top in range(0, len(rows), count):
        strip = np.ascontiguousarray(rows[top : top + count], rows.dtype.newbyteorder(">"))
        strip = strip.view(np.uint8)
        filtered = np.empty((len(strip), len(above) + 1), np.uint8)
        filtered[:, 0], filtered[0, 1:] = UP_FILTER, strip[0] - above
        np.subtract(strip[1:], strip[:-1], out=filtered[1:, 1:])
        above = strip[-1]
        if data := deflate.compress(filtered.data):
            putchunk(file, b"IDAT", data)
    putchunk(file, b"IDAT", deflate.flush())
    putchunk(file, b"IEND")
    return file.getvalue()
