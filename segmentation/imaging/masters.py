"""A picture's pixels as faithfully as the file holds them, for cutting coins from."""

import cv2
import numpy as np

from segmentation.geometry.patches import Array
from segmentation.imaging.decoding import Picture
from segmentation.imaging.levels import between, find_levels

TOO_DARK = 1 / 16  # of its range: such a picture looks black, as 12 bits do when stored in 16


class Master:
    """Upright grey or RGB, then any alpha. Only what is read is converted, to 8 or 16 bits."""

    def __init__(self, picture: Picture) -> None:
        if picture.scales_while_decoding:  # the overlay may need the same pixels
            pixels = picture.rgb()[..., : 1 if picture.mode == "L" else 3]
        else:
            pixels = _upright_view(picture.stored(), picture.orientation)
        self._pixels = pixels
        channels = 1 if pixels.shape[2] < 3 else 3  # without alpha
        self.colours = picture.colours(channels)
        self._kind = np.uint8 if pixels.itemsize == 1 else np.uint16
        black, white = self._levels = find_levels(pixels)
        full = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        if black[0] >= 0 and full * TOO_DARK < white[0] <= full:
            black[:], white[:channels] = 0, full

    def read(self, start: Array, stop: Array) -> Array:
        """The box between two corners (x, y), always with alpha, which is 0 beyond the picture."""
        (left, top), (right, bottom) = corners = np.clip(
            [start, stop], 0, self._pixels.shape[1::-1]
        )
        part = between(self._pixels[top:bottom, left:right], self._levels, self._kind)
        if part.shape[2] == 1:
            part = cv2.merge([part, np.full_like(part, np.iinfo(self._kind).max)])
        elif part.shape[2] == 3:
            part = cv2.cvtColor(part, cv2.COLOR_RGB2RGBA)
        (before, above), (after, below) = np.abs(corners - [start, stop]).tolist()
        return cv2.copyMakeBorder(part, above, below, before, after, cv2.BORDER_CONSTANT, value=0)


def _upright_view(pixels: Array, orientation: int) -> Array:
    """`turn_upright` with no copy, which a large scan has no room for."""
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return pixels[:: -1 if down else 1, :: -1 if across else 1]
