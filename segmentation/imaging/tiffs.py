"""TIFF, as tifffile reads it: which of its images are pages, and their pixels."""

import io
import itertools
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from segmentation.errors import ImageError
from segmentation.imaging.limits import MAX_PAGES, MAX_PIXELS

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MODES = {
    PHOTOMETRIC.MINISWHITE: "L", PHOTOMETRIC.MINISBLACK: "L", PHOTOMETRIC.PALETTE: "P",
    PHOTOMETRIC.RGB: "RGB", PHOTOMETRIC.YCBCR: "RGB", PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB", PHOTOMETRIC.ICCLAB: "LAB",
}  # fmt: skip
MOST_SAMPLES = 8
RAW = "This is camera RAW, of which only a thumbnail can be read. Export it as TIFF or JPEG."

# Their warnings name no file, and what matters is raised.
for library in ("tifffile", "imagecodecs"):
    logging.getLogger(library).addHandler(logging.NullHandler())


@contextmanager
def opened(data: bytes) -> Iterator[TiffFile]:
    with io.BytesIO(data) as stream, TiffFile(stream) as file:
        yield file


def pages(file: TiffFile) -> list[TiffPage]:
    """Not thumbnails, masks, a scanner's infrared plane, nor a pyramid's smaller levels."""
    images = [image.aspage() for image in itertools.islice(file.pages, MAX_PAGES + 1)]
    if len(images) > MAX_PAGES:
        return images
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if not images or any(file.filehandle.read(file.tiff.offsetsize)):
        raise ValueError("a page is missing")
    images = [i for i in images if not (i.is_reduced or i.is_mask or i.photometric == 4)]
    file.filehandle.seek(8)
    if not images or images[0].is_dng or file.filehandle.read(3) == b"CR\2":
        raise ImageError(RAW)
    shrinks = [False, *itertools.starmap(_shrinks, itertools.pairwise(images)), False]
    # One smaller image in strips may be a page of its own, scanned more coarsely.
    return [
        image
        for at, image in enumerate(images)
        if not (shrinks[at] and (image.is_tiled or shrinks[at - 1] or shrinks[at + 1]))
    ]


def _shrinks(large: TiffPage, small: TiffPage) -> bool:
    factor = round(large.imagewidth / small.imagewidth)
    sides = ((large.imagewidth, small.imagewidth), (large.imagelength, small.imagelength))
    return factor > 1 and all(abs(long / factor - short) <= 1 for long, short in sides)


def mode(page: TiffPage) -> str:
    """Pillow's name for its channels, without alpha."""
    is_plain = page.samplesperpixel <= MOST_SAMPLES and page.imagedepth == 1
    if (
        page.photometric not in MODES
        or not is_plain
        or page.dtype is None
        or page.dtype.kind == "c"
    ):
        raise ImageError("This TIFF holds no grey, RGB, CMYK or Lab picture. Export it as RGB.")
    if page.is_tiled and math.prod(page.chunks[:2]) > MAX_PIXELS:
        raise ValueError("its tiles are larger than any image")
    return MODES[PHOTOMETRIC(page.photometric)]


def read(data: bytes, index: int) -> NDArray[Any] | Image.Image:
    """(H, W, C) in the page's mode, then any alpha. Lab is coded as ICC has it."""
    with opened(data) as file:
        page = file.pages[index].aspage()
        pixels, channels = _samples(data, page), Image.getmodebands(mode(page))
        if page.colormap is not None and mode(page) == "P":
            colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            if len(colours) > 256:
                return np.asarray(colours[pixels[..., 0]], np.uint8)
            image = Image.fromarray(pixels[..., 0].astype(np.uint8))
            image.putpalette(colours.astype(np.uint8).tobytes())
            return image
    if pixels.dtype.kind in "bu" and page.bitspersample != 8 * pixels.itemsize:
        pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        pixels = pixels * (np.iinfo(pixels.dtype).max // (2**page.bitspersample - 1))
    # A further channel of unspecified meaning is not alpha: scanners keep infrared there.
    extra = (*page.extrasamples, EXTRASAMPLE.UNASSALPHA)[0]
    pixels = pixels[..., : channels + (extra != EXTRASAMPLE.UNSPECIFIED)]
    white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels = np.dstack([white - pixels[..., 0], pixels[..., 1:]])
    if page.photometric == PHOTOMETRIC.CIELAB:  # its a and b are signed
        pixels = pixels ^ np.array([0, 1, 1, 0][: pixels.shape[2]], pixels.dtype) * (white // 2 + 1)
    if extra == EXTRASAMPLE.ASSOCALPHA and pixels.shape[2] > channels:
        pixels = pixels.copy()
        for row in pixels:
            row[:, :-1] = np.minimum(row[:, :-1] / np.maximum(row[:, -1:] / white, 1e-6), white)
    return pixels


def _samples(data: bytes, page: TiffPage) -> NDArray[Any]:
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
        raise ValueError("its pixels end early")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG:
        turn = (page.tags.valueof("Orientation", 1) - 1) % 4  # libtiff flips these; undo that
        rgba = imagecodecs.tiff_decode(data, page.index, asrgb=True)
        return rgba[:: -1 if turn > 1 else 1, :: -1 if turn in (1, 2) else 1, :3]
    if page.is_final and page.dtype:  # the file's own bytes, and no copy of them
        kind = page.dtype.newbyteorder(page.parent.byteorder)
        samples = np.frombuffer(data, kind, page.size, page.dataoffsets[0])
    elif (
        page.compression in (COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE)
        and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK)
        and page.bitspersample in (8, 16)
    ):
        samples = imagecodecs.tiff_decode(data, page.index)  # up to twice as fast
    else:
        samples = page.asarray(maxworkers=1)
    planes, _, height, width, _ = page.shaped
    samples = samples.reshape(planes, height, width, -1)
    return samples[0] if planes == 1 else samples[..., 0].transpose(1, 2, 0)
