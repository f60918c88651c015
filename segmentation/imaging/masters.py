"""A picture's pixels as faithfully as the file holds them, for cutting coins from."""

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
        self._pixels, self.shape = pixels, picture.shape
        self.channels = 1 if pixels.shape[2] < 3 else 3  # without alpha
        self.colours = picture.colours(self.channels)
        self._kind = np.uint8 if pixels.itemsize == 1 else np.uint16
        black, white = self._levels = find_levels(pixels)
        full = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
        if black[0] >= 0 and full * TOO_DARK < white[0] <= full:
            black[:], white[: self.channels] = 0, full

    def read(self, rows: slice | Array, columns: slice | Array) -> Array:
        return between(self._pixels[rows, columns], self._levels, self._kind)


def _upright_view(pixels: Array, orientation: int) -> Array:
    """`turn_upright` with no copy, which a large scan has no room for."""
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return pixels[:: -1 if down else 1, :: -1 if across else 1]
