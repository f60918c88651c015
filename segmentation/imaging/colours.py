"""What a pixel's values mean, and how to bring them from one meaning to another."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import imagecodecs
import numpy as np
from PIL import ImageCms

from segmentation.geometry.patches import Array

SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}  # by channels
SRGB_CHROMATICITY = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)  # white, red, green, blue
RELATIVE_INTENT = 1  # white stays white


@dataclass(frozen=True)
class Colours:
    """With no profile, the values are taken as sRGB."""

    profile: bytes | None = None
    gamma: float | None = None  # a PNG's, which the profile then repeats


def _made_profile(name: Literal["srgb", "rgb", "gray"], **curves: Any) -> bytes:
    """With a fixed date, so that equal profiles are equal bytes."""
    profile = imagecodecs.cms_profile(name, **curves)
    return profile[:24] + np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes() + profile[36:]


SRGB = Colours(_made_profile("srgb"))
LAB = Colours(ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes())


def stated_colours(info: Mapping[Any, Any], channels: int) -> Colours:
    """From Pillow's names for what a file states. A profile for other channels says nothing."""
    space, profile, gamma = SPACES[channels], info.get("icc_profile"), info.get("gamma")
    if isinstance(profile, bytes) and profile[16:20].lower().strip() == space.encode():
        return Colours(profile)
    if "srgb" in info or not gamma or not 0.1 <= gamma <= 10:
        return Colours()
    points = info.get("chromaticity", ())
    points = points if len(points) == 8 and min(points) > 0 else SRGB_CHROMATICITY
    try:
        curves = {"gamma": 1 / gamma, "whitepoint": points[:2]}
        if space == "gray":
            return Colours(_made_profile("gray", **curves), gamma)
        return Colours(_made_profile("rgb", **curves, primaries=points[2:]), gamma)
    except imagecodecs.CmsError:
        return Colours()


def convert(pixels: Array, source: Colours, target: Colours, channels: int = 3) -> Array | None:
    """(h, w, `channels`) in `target`, or None if a profile is broken or works one way only."""
    try:
        converted = imagecodecs.cms_transform(
            np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels),
            source.profile or _made_profile("srgb"),
            target.profile or _made_profile("srgb"),
            colorspace="lab" if source == LAB else SPACES[pixels.shape[2]],
            outcolorspace=SPACES[channels],
            planar=False,
            outplanar=False,
            intent=RELATIVE_INTENT,
        )
    except imagecodecs.CmsError:
        return None
    return np.atleast_3d(converted)


def to_srgb(pixels: Array, colours: Colours) -> Array:
    """(h, w, 3) from grey, RGB, Lab or CMYK."""
    if colours.profile and (converted := convert(pixels, colours, SRGB)) is not None:
        return converted
    if pixels.shape[2] == 4:
        *inks, black = cv2.split(~pixels)
        scale = 1 / np.iinfo(pixels.dtype).max
        return cv2.merge([cv2.multiply(ink, black, scale=scale) for ink in inks])
    return pixels.repeat(3 // pixels.shape[2], axis=2)
