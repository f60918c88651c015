"""The mask, the label image and the overlay."""

import cv2
import numpy as np

from segmentation.geometry.patches import Array
from segmentation.imaging.pyramid import Pyramid
from segmentation.outputs.png import classes_png, pixels_png
from segmentation.result import Coin, Result

PREVIEW_SIDE = 1600
SURE_COLOUR, FLAGGED_COLOUR = (0, 230, 118), (255, 109, 0)
SUBPIXEL_BITS = 3


def mask_png(result: Result) -> bytes:
    return classes_png(result.mask if result.raw_classes is None else result.raw_classes)


def labels_png(result: Result) -> bytes:
    return pixels_png(result.labels)


def overlay_jpeg(result: Result, longest: int | None = None) -> bytes:
    rgb = photo(result, longest)
    draw_coins(rgb, result.coins, rgb.shape[1] / result.shape[1])
    return jpeg(rgb)


def preview_jpeg(result: Result) -> bytes:
    return jpeg(photo(result, PREVIEW_SIDE))


def jpeg(rgb: Array) -> bytes:
    """Spoils `rgb`, to spare a copy of a large scan."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR, rgb)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def photo(result: Result, longest: int | None) -> Array:
    """A writable copy of the upright photo, at most `longest` pixels along its long side."""
    if longest is None or max(result.shape) <= longest:
        return result.picture.writable_rgb()
    height, width = (max(1, round(side * longest / max(result.shape))) for side in result.shape)
    return Pyramid(result.picture).view(np.array([0, 0, *result.shape[::-1]]), (width, height)).rgb


def draw_coins(rgb: Array, coins: list[Coin], scale: float) -> None:
    for coin in coins:
        is_flagged = coin.doubtful or coin.name_doubtful or coin.covered or coin.cut_off
        colour = FLAGGED_COLOUR if is_flagged else SURE_COLOUR
        size = coin.diameter_px * scale
        draw_rings(
            rgb,
            [ring * scale for ring in coin.rings],
            colour,
            max(1, round(min(size / 40, max(rgb.shape) / 500))),
        )
    for coin in coins:
        height = max(11, round(min(coin.diameter_px * scale / 3.5, max(rgb.shape) / 16)))
        font, text = cv2.FONT_HERSHEY_SIMPLEX, str(coin.id)
        (wide, tall), _ = cv2.getTextSize(text, font, height / 30, 2)
        x, y = (coin.outline.mean(axis=0) * scale - (wide / 2, -tall / 2)).astype(int).tolist()
        cv2.rectangle(
            rgb,
            (x - height // 8, y - tall),
            (x + wide + height // 8, y + height // 5),
            (20, 20, 20),
            -1,
        )
        cv2.putText(rgb, text, (x, y), font, height / 30, (255, 255, 255), 2, cv2.LINE_AA)


def draw_rings(
    rgb: Array,
    rings: list[Array],
    colour: tuple[int, int, int],
    width: int,
    line: int = cv2.LINE_AA,
) -> None:
    points = [np.rint((ring - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32) for ring in rings]
    cv2.polylines(rgb, points, True, colour, width, line, SUBPIXEL_BITS)
