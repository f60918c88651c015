"""A user's coins as regions: outlines as they are, and circles and taps at the true edge."""

from collections.abc import Sequence

import numpy as np
import shapely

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
    rough = []
    for index, coin in enumerate(given):
        if coin.outline or not coin.center:
            continue
        x, y = coin.center
        drawn = circle(x, y, coin.diameter_px, CORNERS) if coin.diameter_px else None
        place = shapely.Point(x, y) if drawn is None else shapely.Polygon(drawn)
        if not place.intersects(shapely.box(0, 0, *pyramid.extent)):
            raise OptionError(f"coins[{index}] lies outside the picture.")
        # A view serves coins of a wide range of sizes.
        widths = sizes[::3] if drawn is None else np.array([coin.diameter_px])
        seen = rings_at(network, pyramid, place, widths)
        if seen and not (drawn is None and _is_among(seen[0][0], kept)):
            rough.append(_region(coin, *seen))
        else:
            guesses = [circle(x, y, size, CORNERS) for size in sizes] if drawn is None else [drawn]
            rough.append(_region(coin, [likeliest(edges, pyramid, guesses)], []))
    return kept + outline(edges, pyramid, rough, kept)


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


def _is_among(ring: Array, kept: Sequence[Region]) -> bool:
    """Whether the U-Net has merely seen again a coin that the user's list has already."""
    shape = polygon_of([ring])
    return any((shape & polygon_of(region.pieces)).area > shape.area / 2 for region in kept)
