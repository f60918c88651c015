"""Which file shows the other side of which, by their names alone."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from segmentation.batch.inputs import printable
from segmentation.datasets.formats.names import plain

ENDINGS = tuple(
    re.compile(rf"(?<=[^/])[-_ ]+({words})$", re.IGNORECASE)
    for words in ("obverse|obv|front|a|o", "reverse|rev|back|b|r")
)


class Partners(NamedTuple):
    obverse: str
    reverse: str
    stem: str  # what their names share, below the folders that were given


def match_files(
    files: Iterable[str], folders: Sequence[str]
) -> tuple[list[Partners], dict[str, int]]:
    """From one folder or two. Also gives the side, 0 or 1, of each file with no one partner."""
    sides: tuple[dict[str, PurePosixPath], ...] = ({}, {})
    lone = {}
    for file in files:
        folder = max((f for f in folders if file.startswith(os.path.join(f, ""))), key=len)
        name = PurePosixPath(printable(os.path.relpath(file, folder)))
        if len(folders) == 2:
            sides[folders.index(folder)][file] = name
        elif found := [at for at, ending in enumerate(ENDINGS) if ending.search(name.stem)]:
            sides[found[0]][file] = name
        else:
            lone[file] = 0

    def whole(name: PurePosixPath, _side: int) -> str:
        return str(name.with_suffix(""))

    def shortened(name: PurePosixPath, side: int) -> str:
        return ENDINGS[side].sub("", whole(name, side))

    pairs = []
    for stem in (whole, shortened):
        for with_suffix in (True, False):
            pairs += _take_pairs(sides, stem, with_suffix)
    return pairs, lone | {file: side for side, names in enumerate(sides) for file in names}


def _take_pairs(
    sides: Sequence[dict[str, PurePosixPath]],
    stem: Callable[[PurePosixPath, int], str],
    with_suffix: bool,
) -> list[Partners]:
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate(sides):
        for file, name in names.items():
            groups[plain(stem(name, side) + name.suffix * with_suffix)][side].append(file)
    pairs = []
    for fronts, backs in groups.values():
        if len(fronts) == len(backs) == 1:
            del sides[1][backs[0]]
            pairs.append(Partners(fronts[0], backs[0], stem(sides[0].pop(fronts[0]), 0)))
    return pairs
