"""A user's coins as regions: outlines as they are, and circles and taps at the true edge."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.edges.stage import likeliest, outline
from segmentation.edges.tracing import EdgeNetwork
from segmentation.errors import OptionError
from segmentation.finding.network import Network
from segmentation.finding.pointing import likely_sizes, rings_at
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import circle, framed, polygon_of, rings_of
from segmentation.given import GivenCoin
from segmentation.imaging.pyramid import Pyramid
from segmentation.result import Region

SMALLEST_AREA_PX = 1
CORNERS = 48


def place_coins(
    given: Sequence[GivenCoin], network: Network, edges: EdgeNetwork, pyramid: Pyramid
) -> list[Region]:
    kept = [_kept(coin, index, pyramid.extent) for index, coin in enumerate(given) if coin.outline]
    sizes = likely_sizes([float(np.ptp(r.pieces[0], axis=0).max()) for r in kept], pyramid.extent)
    marks = {index: coin for index, coin in enumerate(given) if not coin.outline}
    taken = [polygon_of(region.pieces) for region in kept] if marks else []
    rough = []
    points = {index: shapely.Point(coin.center) for index, coin in marks.items() if coin.center}
    for index, coin in marks.items():
        point = points[index]
        loop = _loop(coin, point)
        if not (loop or point).intersects(shapely.box(0, 0, *pyramid.extent)):
            raise OptionError(f"coins[{index}] lies outside the picture.")
        # A view serves coins of a wide range of sizes.
        widths = np.array([2 * shapely.minimum_bounding_radius(loop)]) if loop else sizes[::3]
        seen = rings_at(network, pyramid, loop or point, widths)
        others = [other for other in points.values() if other is not point]
        if seen and (loop or not _is_another(polygon_of(seen[0]), taken, others)):
            rough.append(_region(coin, *seen))
        elif loop:
            rough.append(_region(coin, rings_of(loop)[0][:1], []))
        else:
            guesses = [circle(point.x, point.y, size, CORNERS) for size in sizes]
            rough.append(_region(coin, [likeliest(edges, pyramid, guesses, point)], []))
    return kept + outline(edges, pyramid, rough, kept)


def _loop(coin: GivenCoin, middle: shapely.Point) -> BaseGeometry | None:
    """What the user drew round the coin, unless they only tapped it."""
    if coin.sketch and (drawn := polygon_of([np.array(coin.sketch)])).area > SMALLEST_AREA_PX:
        return drawn
    return middle.buffer(coin.diameter_px / 2) if coin.diameter_px else None


def _kept(coin: GivenCoin, index: int, extent: Array) -> Region:
    pieces, holes = (
        [np.array(ring) for ring in rings]
        for rings in ([coin.outline, *coin.other_pieces], coin.holes)
    )
    shown = framed(polygon_of(pieces, holes), extent)
    if shown.area < SMALLEST_AREA_PX:
        raise OptionError(f"coins[{index}] covers nothing of the picture.")
    # What was whole and within the frame keeps its very corners, in their order.
    stated = sum(shapely.Polygon(r).area for r in pieces) - sum(
        shapely.Polygon(r).area for r in holes
    )
    is_sound = abs(shown.area - stated) < SMALLEST_AREA_PX / 10
    return _region(coin, *((pieces, holes) if is_sound else rings_of(shown)))


def _region(coin: GivenCoin, pieces: list[Array], holes: list[Array]) -> Region:
    name = coin.name if coin.name_chosen else None
    return Region(pieces, holes, coin.score, coin.doubtful, coin.id, name, coin.name_chosen)


def _is_another(
    seen: BaseGeometry, taken: Sequence[BaseGeometry], taps: Sequence[shapely.Point]
) -> bool:
    """Whether the U-Net has seen a coin that the list has already, or two tapped ones as one."""
    is_kept = any((seen & shape).area > seen.area / 2 for shape in taken)
    return is_kept or any(map(seen.covers, taps))
