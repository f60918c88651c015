"""A finished picture as a file. Colours and resolution are all the metadata that it carries."""

import io

import cv2
import numpy as np
import tifffile
from PIL import Image

from segmentation.geometry.patches import Array
from segmentation.imaging.colours import Colours
from segmentation.options import Format
from segmentation.outputs.png import pixels_png

Dpi = tuple[float, float]
JPEG_QUALITY = 95
MOST_DPI = 65_535  # that a JPEG can state


def encode(
    pixels: Array, kind: Format | None, colours: Colours, dpi: Dpi | None
) -> tuple[str, bytes]:
    """The suffix and the bytes. With no `kind`, PNG for 8 bits and TIFF for 16."""
    is_deep, channels = pixels.dtype == np.uint16, pixels.shape[2]
    dpi = dpi if dpi and min(dpi) >= 1 and max(dpi) <= MOST_DPI else None
    kind = kind or ("tiff" if is_deep else "png")
    if kind == "png":
        return ".png", pixels_png(pixels, colours, dpi)
    file, pixels = io.BytesIO(), pixels[..., 0] if channels == 1 else pixels
    if kind == "jpg":
        Image.fromarray(cv2.convertScaleAbs(pixels, alpha=1 / 257) if is_deep else pixels).save(
            file,
            "JPEG",
            quality=JPEG_QUALITY,
            subsampling="4:4:4",
            icc_profile=colours.profile,
            dpi=dpi or (0, 0),
        )
        return ".jpg", file.getvalue()
    tifffile.imwrite(
        file,
        pixels,
        photometric="minisblack" if channels < 3 else "rgb",
        extrasamples=None if channels % 2 else ["unassalpha"],
        iccprofile=colours.profile,
        resolution=dpi,
        resolutionunit="inch" if dpi else None,
        metadata=None,
    )
    return ".tif", file.getvalue()
