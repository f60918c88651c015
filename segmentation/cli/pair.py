import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from pydantic import PositiveInt

from segmentation.errors import CoinsegError
from segmentation.options import Layout, Options

app = App()


@app.default
def pair(
    obverse: Path,
    reverse: Path,
    /,
    *,
    out: Path,
    layout: Layout = "auto",
    options: Annotated[Options, Parameter(name="*")] = Options(),
    reverse_page: PositiveInt | None = None,
    model: Path | None = None,
) -> int:
    """Put both sides of each coin side by side, from two scans of one tray.

    The exit status is 1 if a coin has no partner. Scale, --page and --exclude are the obverse's.

    Args:
        obverse: The scan of one side.
        reverse: The scan of the other.
        out: A new or empty folder for the results.
        layout: Coins turned in-place, or the tray mirrored left to right or flipped top to bottom.
        reverse_page: The reverse's page, if its file has several.
        model: An ONNX file from `coinseg train`, in place of the shipped model.
    """
    from segmentation import Result, Segmenter
    from segmentation.files import require_empty, write_whole
    from segmentation.measuring.pairing import pair_coins
    from segmentation.outputs.pairs import pair_files

    def read(path: Path, own: Options) -> Result:
        try:
            return segmenter.segment(path, own)
        except CoinsegError as error:
            raise CoinsegError(f"{path}: {error}") from error

    require_empty(out)
    segmenter = Segmenter(model)
    front, back = read(obverse, options), read(reverse, Options(page=reverse_page))
    pairing = pair_coins(front, back, layout)
    for name, data in pair_files(front, back, pairing):
        write_whole(out / name, data)
    print(f"{len(pairing.pairs)} pairs, {pairing.layout}. See {out / 'pairs.csv'}.")
    for side, coins in (("Obverse", pairing.lone_obverses), ("Reverse", pairing.lone_reverses)):
        for coin in coins:
            x, y = coin.center
            print(
                f"{side} coin {coin.id}, at x={x:.0f} y={y:.0f}, has no partner.", file=sys.stderr
            )
    return int(bool(pairing.lone_obverses or pairing.lone_reverses))
