"""People's corrections and ticks. Each belongs to one picture under one name, until withdrawn.

A file has two lines of JSON: a heading, which is all that most jobs read, and the coins.
"""

from pathlib import Path

import orjson

from segmentation.batch import layout
from segmentation.batch.layout import Json
from segmentation.batch.versions import Version
from segmentation.errors import OptionError
from segmentation.files import write_whole
from segmentation.outputs import dump_json


def file_of(name: str, picture: str) -> str:
    return f"{layout.CORRECTIONS}/{picture[:16]}-{layout.digest(name)}.jsonl"


def read_coins(out: Path, name: str, picture: str) -> dict[str, list[Json]]:
    """By page."""
    path = out / file_of(name, picture)
    try:
        return dict(orjson.loads(path.read_bytes().partition(b"\n")[2]))
    except FileNotFoundError:
        return {}
    except orjson.JSONDecodeError:
        raise _damaged(path) from None


class Corrections:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.headings: dict[tuple[str, str], Json] = {}
        for path in sorted((out / layout.CORRECTIONS).glob("[!.]*.jsonl")):
            with path.open("rb") as file:
                heading = layout.parse(file.readline(), path)
            if heading is None:
                raise _damaged(path)
            if path == out / file_of(heading["name"], heading["picture"]):  # not someone's backup
                self.headings[heading["name"], heading["picture"]] = heading

    def pages(self, name: str, picture: str) -> dict[str, Json]:
        """Of each page that has any: its `outlines`' digest, and `corrected` and `accepted`."""
        return dict(self.headings.get((name, picture), {}).get("pages", {}))

    def imported(self, name: str, picture: str) -> list[str]:
        return list(self.headings.get((name, picture), {}).get("imported", []))

    def save(
        self,
        name: str,
        picture: str,
        page: int,
        coins: list[Json] | None,
        *,
        corrected: bool = True,
        accepted: bool = False,
        imported: str | None = None,
    ) -> None:
        """With `coins` None, the page returns to the model."""
        pages, stored = self.pages(name, picture), read_coins(self.out, name, picture)
        if coins is None:
            pages.pop(str(page), None)
            stored.pop(str(page), None)
        else:
            outlines = Version(picture, page, coins).digest
            pages[str(page)] = {"outlines": outlines, "corrected": corrected, "accepted": accepted}
            stored[str(page)] = coins
        once = self.imported(name, picture) + ([imported] if imported else [])
        self._write({"name": name, "picture": picture, "pages": pages, "imported": once}, stored)

    def rename(self, name: str, picture: str, new: str) -> None:
        heading = self.headings[name, picture] | {"name": new}
        self._write(heading, read_coins(self.out, name, picture))
        (self.out / file_of(name, picture)).unlink()
        del self.headings[name, picture]

    def _write(self, heading: Json, coins: dict[str, list[Json]]) -> None:
        heading = {"format_version": layout.FORMAT_VERSION} | heading
        key = heading["name"], heading["picture"]
        data = dump_json(heading) + b"\n" + dump_json(coins)
        write_whole(self.out / file_of(*key), data, durable=True)
        self.headings[key] = heading


def _damaged(path: Path) -> OptionError:
    return OptionError(f"{path}, a photo's corrections, is damaged. Restore it, or move it away.")
