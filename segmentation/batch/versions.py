"""Each set of outlines that a page has had. All are kept, to tell what a person changed in one."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from segmentation.batch import layout
from segmentation.batch.layout import Json
from segmentation.files import write_whole
from segmentation.given import GivenCoin
from segmentation.outputs import dump_json
from segmentation.result import Coin

KEPT_FIELDS = ("id", "outline", "holes", "other_pieces", "score", "doubtful")


class Version(NamedTuple):
    picture: str
    page: int
    coins: list[Json]
    is_corrected: bool = False

    @property
    def digest(self) -> str:
        return layout.digest([self.picture, self.page, self.coins])

    def save(self, out: Path, name: str) -> str:
        outlines, data = self.digest, dump_json(self._asdict())
        path = out / layout.outlines_of(name, outlines)
        if _read(path) is None:
            write_whole(path, data)
        return outlines


def read_version(out: Path, name: str, outlines: str) -> Version:
    return Version(**orjson.loads((out / layout.outlines_of(name, outlines)).read_bytes()))


def all_versions(out: Path, name: str) -> Iterator[Version]:
    pattern = Path(layout.outlines_of("", "*")).name
    return filter(None, map(_read, sorted((out / layout.folder_of(name)).glob(pattern))))


def as_given(coins: Iterable[Coin | GivenCoin]) -> list[Json]:
    """What is needed to give these coins to the segmenter again, as plain JSON."""
    given = [
        {key: getattr(coin, key) for key in KEPT_FIELDS}
        | ({"name": coin.name, "name_chosen": True} if coin.name_chosen else {})
        for coin in coins
    ]
    return list(orjson.loads(dump_json(given)))


def _read(path: Path) -> Version | None:
    try:
        return Version(**orjson.loads(path.read_bytes()))
    except (FileNotFoundError, orjson.JSONDecodeError):
        return None
