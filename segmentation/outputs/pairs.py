"""Both sides of each coin in one picture, and a table of who is whose partner."""

from collections.abc import Iterator

from segmentation.measuring.pairing import Pairing
from segmentation.outputs import File, pictures
from segmentation.outputs.cutouts import cut_outs
from segmentation.outputs.finishing import finish
from segmentation.outputs.tables import Row, as_csv
from segmentation.result import Coin, Result

COLUMNS = ("picture", "obverse_id", "reverse_id", "diameter_px", "diameter_mm", "name")


def pair_files(obverse: Result, reverse: Result, pairing: Pairing) -> Iterator[File]:
    fronts = list(cut_outs(obverse, [one for one, _ in pairing.pairs]))
    backs = cut_outs(reverse, [other for _, other in pairing.pairs])
    table = []
    for (one, other), *sides in zip(pairing.pairs, fronts, backs, strict=True):
        suffix, data = finish(sides, obverse.options)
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
