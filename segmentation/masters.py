"""A picture's pixels as faithfully as the file holds them, for cutting coins from."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

from segmentation.errors import ImageError
from segmentation.images import Picture, turn_upright
from segmentation.patches import Array

PNG_DEPTH_BYTE = 24


@dataclass(frozen=True)
class Master:
    pixels: Array  # (H, W, 1 or 3), uint8 or uint16, upright
    profile: bytes | None
    dpi: tuple[float, float] | None


def read_master(picture: Picture) -> Master:
    header = picture.header
    profile = header.info.get("icc_profile") or None
    if header.mode.startswith("I;16"):
        pixels = turn_upright(np.asarray(picture.decode()).astype(np.uint16), picture.orientation)
    elif _has_deep_colour(picture):
        pixels = _read_deep_colour(picture)
    elif header.mode == "CMYK" and profile:
        pixels, profile = _to_srgb(picture, profile)
    elif header.mode in ("L", "LA", "1", "I", "F"):
        pixels = picture.rgb()[..., :1]
    else:
        pixels = picture.rgb()
    return Master(np.atleast_3d(pixels), None if header.mode == "LAB" else profile, picture.dpi)


def _has_deep_colour(picture: Picture) -> bool:
    """Whether the file has 16 bits a channel, of which Pillow keeps only 8."""
    header = picture.header
    if header.format == "PNG":
        return isinstance(picture.data, bytes) and picture.data[PNG_DEPTH_BYTE] == 16
    bits = header.getexif().get(ExifTags.Base.BitsPerSample) if header.format == "TIFF" else None
    return header.mode in ("RGB", "RGBA") and np.max(bits or 8) == 16


def _read_deep_colour(picture: Picture) -> Array:
    data = np.frombuffer(picture.data, np.uint8)  # type: ignore[arg-type]
    try:
        _, pages = cv2.imdecodemulti(
            data, cv2.IMREAD_UNCHANGED, None, (picture.frame, picture.frame + 1)
        )
        # OpenCV, like Pillow, turns a TIFF upright itself and leaves a PNG as stored.
        pixels = turn_upright(pages[0], picture.orientation)
    except (cv2.error, IndexError) as error:
        raise ImageError(
            "The 16-bit pixels are damaged, or packed in a rare way. Save as LZW TIFF."
        ) from error
    return pixels[..., 2::-1]


def _to_srgb(picture: Picture, profile: bytes) -> tuple[Array, bytes | None]:
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        image: Image.Image | None = ImageCms.profileToProfile(
            picture.decode(), source, srgb, outputMode="RGB"
        )
    except (OSError, ImageCms.PyCMSError):
        return picture.rgb(), None  # a broken profile says nothing about the colours
    return turn_upright(np.asarray(image), picture.orientation), srgb.tobytes()
