"""Both sides of each coin in one picture, and a table of who is whose partner."""

from collections.abc import Iterator

import numpy as np

from segmentation.geometry.patches import Array
from segmentation.imaging.masters import Master, read_master
from segmentation.measuring.pairing import Pairing
from segmentation.outputs import File, pictures
from segmentation.outputs.cutouts import cut_out, encode_cutout
from segmentation.outputs.tables import Row, as_csv
from segmentation.result import Coin, Result

COLUMNS = ("picture", "obverse_id", "reverse_id", "diameter_px", "diameter_mm", "name")


def pair_files(obverse: Result, reverse: Result, pairing: Pairing) -> Iterator[File]:
    front, back = read_master(obverse.picture), read_master(reverse.picture)
    # One file holds one profile and one resolution, so it keeps only what both sides share.
    shared = Master(
        front.pixels,
        front.profile if front.profile == back.profile else None,
        front.dpi if front.dpi == back.dpi else None,
    )
    table = []
    for one, other in pairing.pairs:
        both = _side_by_side(
            cut_out(front, one, obverse.options), cut_out(back, other, obverse.options)
        )
        suffix, data = encode_cutout(both, shared, obverse.options)
        name = f"pair-{one.id:03d}{suffix}"
        table.append(_row(one, picture=name, obverse_id=one.id, reverse_id=other.id))
        yield name, data
    table += [_row(coin, obverse_id=coin.id) for coin in pairing.lone_obverses]
    table += [_row(coin, reverse_id=coin.id) for coin in pairing.lone_reverses]
    yield "pairs.csv", as_csv(table, COLUMNS)
    yield "obverse.jpg", pictures.overlay_jpeg(obverse, pictures.PREVIEW_SIDE)
    yield "reverse.jpg", pictures.overlay_jpeg(reverse, pictures.PREVIEW_SIDE)


def _row(coin: Coin, **own: object) -> Row:
    return {**vars(coin), **own}


def _side_by_side(*sides: Array) -> Array:
    height, channels = max(len(side) for side in sides), max(side.shape[2] for side in sides)
    kind = np.result_type(*sides)
    fitted = []
    for side in sides:
        alike = side[..., [0, 0, 0, 1]] if side.shape[2] < channels else side
        spare = height - len(side)
        padded = np.pad(alike, [(spare // 2, spare - spare // 2), (0, 0), (0, 0)])
        fitted.append(padded.astype(kind) * (np.iinfo(kind).max // np.iinfo(side.dtype).max))
    return np.hstack(fitted)
