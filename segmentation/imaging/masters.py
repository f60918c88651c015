"""A picture's pixels as faithfully as the file holds them, for cutting coins from."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageCms

from segmentation.errors import ImageError
from segmentation.geometry.patches import Array
from segmentation.imaging.colours import Colours
from segmentation.imaging.decoding import Picture, turn_upright

PNG_DEPTH_BYTE = 24
UNREADABLE = "The 16-bit pixels are damaged, or packed in a rare way. Save as an interleaved TIFF."


@dataclass(frozen=True)
class Master:
    pixels: Array  # (H, W, 1 or 3), uint8 or uint16, upright
    colours: Colours
    dpi: tuple[float, float] | None

    @property
    def channels(self) -> int:
        """Without alpha."""
        return 1 if self.pixels.shape[2] < 3 else 3


def read_master(picture: Picture) -> Master:
    header = picture.header
    profile = header.info.get("icc_profile") or None
    if header.mode.startswith("I;16"):
        pixels = turn_upright(np.asarray(picture.decode()).astype(np.uint16), picture.orientation)
    elif _has_deep_colour(picture):
        planar = picture.tiff_tag("PlanarConfiguration") == 2
        pixels = _read_planes(picture) if planar else _read_deep_colour(picture)
    elif header.mode == "CMYK" and profile:
        pixels, profile = _to_srgb(picture, profile)
    elif header.mode in ("L", "LA", "1", "I", "F"):
        pixels = picture.rgb()[..., :1]
    else:
        pixels = picture.rgb()
    if pixels.shape[:2] != picture.shape:
        raise ImageError(UNREADABLE)
    return Master(
        np.atleast_3d(pixels), Colours(None if header.mode == "LAB" else profile), picture.dpi
    )


def _has_deep_colour(picture: Picture) -> bool:
    """Whether the file has 16 bits a channel, of which Pillow keeps only 8."""
    header = picture.header
    if header.format == "PNG":
        return isinstance(picture.data, bytes) and picture.data[PNG_DEPTH_BYTE] == 16
    bits = picture.tiff_tag("BitsPerSample")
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
        raise ImageError(UNREADABLE) from error
    return pixels[..., 2::-1]


def _read_planes(picture: Picture) -> Array:
    """OpenCV garbles a TIFF that stores its channels one after another."""
    import tifffile  # noqa: PLC0415 (slow to import)

    try:
        planes = tifffile.imread(io.BytesIO(picture.data), key=picture.frame)  # type: ignore[arg-type]
        pixels = np.dstack(list(planes[:3])).astype(np.uint16)
    except Exception as error:  # tifffile, too, raises every kind
        raise ImageError(UNREADABLE) from error
    return turn_upright(pixels, picture.tiff_tag("Orientation") or 1)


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
