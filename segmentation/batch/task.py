"""One photo's share of a job. It is safe to stop at any moment, and to repeat."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from segmentation.batch import catalogue, corrections, layout
from segmentation.batch.layout import Json
from segmentation.batch.owning import Keeper, Staged
from segmentation.batch.recipes import Recipe, measuring
from segmentation.batch.versions import Version, as_given
from segmentation.errors import CoinsegError, OptionError
from segmentation.files import RECORD
from segmentation.imaging.decoding import Picture, read_file
from segmentation.options import Device, Options
from segmentation.outputs import File, coco, dump_json, pictures, render, tables
from segmentation.result import Result
from segmentation.segmenter import Segmenter
from segmentation.tuning import tune_process

THUMBNAIL_SIDE = 480


@dataclass(frozen=True)
class Job:
    """What all tasks share."""

    out: Path
    aside: str
    model: Path | None
    device: Device
    engine: str

    @property
    def segmenter(self) -> Segmenter:
        return _segmenter(self.model, self.device, self.engine)


class Task(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def sources(self) -> list[str]: ...

    def run(self, job: Job, keeper: Keeper, staged: Staged) -> None: ...


class Done(NamedTuple):
    name: str
    error: str | None
    moved: list[str]
    kept: list[str]


@cache
def _segmenter(model: Path | None, device: Device, _engine: str) -> Segmenter:
    tune_process()
    return Segmenter(model, device)


def run_task(job: Job, task: Task) -> Done:
    keeper, error = Keeper(job.out, job.aside), None
    try:
        with keeper.staging() as staged:
            task.run(job, keeper, staged)
    except (CoinsegError, OSError) as cause:
        error = str(cause)
    except MemoryError:
        error = "There is not enough memory for it. Scale it down, or lower --memory-mb."
    except Exception as cause:  # noqa: BLE001 (one odd photo must not end a night's job)
        error = f"coinseg failed on it: {cause!r}"
    return Done(task.name, error and error.encode(errors="backslashreplace").decode(),
                keeper.moved, keeper.kept)  # fmt: skip


def with_coins(job: Job, picture: Picture, options: Json, coins: list[Json] | None) -> Result:
    """A coin that is to be excluded may have been taken out of `coins` already."""
    if coins is not None:
        ids = {coin.get("id") for coin in coins}
        options = options | {"exclude": [one for one in options.get("exclude", []) if one in ids]}
    return job.segmenter.segment(picture, Options(**options), coins=coins)


@dataclass(frozen=True)
class PhotoTask:
    name: str
    source: str
    settings: str
    recipe: Recipe

    @property
    def sources(self) -> list[str]:
        return [self.source]

    def run(self, job: Job, keeper: Keeper, staged: Staged) -> None:
        stamp = layout.stamp(os.stat(self.source))  # first, so that a later change shows
        data = read_file(Path(self.source))
        checksum = hashlib.sha256(data).hexdigest()
        given = corrections.read_coins(job.out, self.name, checksum)
        chosen = self.recipe.options.get("page")
        first = Picture(data, chosen or 1)
        if first.pages > 1 and not chosen and self.recipe.options.get("exclude"):
            raise OptionError(f"The file has {first.pages} pages, so --exclude needs --page.")
        pages: list[Json] = []
        shares: list[Json] = []
        for page in [chosen] if chosen else range(1, first.pages + 1):
            picture = Picture(data, page) if pages else first
            with picture.keeping_pixels():
                summary, share = self._page(job, staged, picture, page, given.get(str(page)))
            own = given.get(str(page))
            version = Version(checksum, page, summary.pop("coins"), own is not None)
            summary["outlines"] = version.save(job.out, self.name)
            summary["given"] = None if own is None else Version(checksum, page, own).digest
            pages.append(summary)
            shares.append(share)
        folder = layout.folder_of(self.name)
        staged.add(f"{folder}/{layout.ROWS}", dump_json([r for s in shares for r in s["rows"]]))
        staged.add(f"{folder}/{layout.COCO}", dump_json([share["coco"] for share in shares]))
        record = {
            "name": self.name,
            "source": layout.stored_path(self.source, job.out),
            "picture": checksum,
            "stamp": stamp,
            "settings": self.settings,
            "recipe": self.recipe._asdict(),
            "pages": pages,
        }
        keeper.publish(staged, layout.record_of(job.out, self.name), record)
        for path in sorted((job.out / folder).rglob("[!.]*")):
            name = path.relative_to(job.out).as_posix()
            if name not in staged.checksums and path.name != RECORD and path.is_file():
                keeper.kept.append(name)

    def _page(
        self, job: Job, staged: Staged, picture: Picture, page: int, given: list[Json] | None
    ) -> tuple[Json, Json]:
        """Stages the page's files; gives its summary, and its share of the tables."""
        recipe = self.recipe
        result = with_coins(job, picture, recipe.options | {"page": page}, given)
        coins = as_given(result.coins)
        folder = layout.folder_of(self.name) + (f"/page-{page}" if picture.pages > 1 else "")
        rows = tables.rows(result, self.name)
        done = [page] if "page" in recipe.options else range(1, picture.pages + 1)
        entries, problems = catalogue.assign(recipe.catalogue, [c["id"] for c in coins], page, done)
        if recipe.cutting is not None:
            cut = self._cut_outs(job, result, coins)
            for row, (file, data) in zip(rows, cut, strict=True):
                entry = entries.get(row["id"])
                named = entry and f"{layout.NAMED}/{entry['stem']}{Path(file).suffix}"
                row["picture"] = named or f"{folder}/{file}"
                staged.add(row["picture"], data)
        if others := [output for output in recipe.outputs if output != "crops"]:
            for file, data in render(result, others, self.name):
                staged.add(f"{folder}/{file}", data)
        staged.add(f"{folder}/{layout.THUMBNAIL}", pictures.overlay_jpeg(result, THUMBNAIL_SIDE))
        for row in rows:
            row.update(entries.get(row["id"], {}).get("columns", {}))
        summary = _summary(result) | {
            "folder": folder,
            "coins": coins,
            "problems": problems,
        }
        return summary, {"rows": rows, "coco": coco.entry(result, self.name)}

    def _cut_outs(self, job: Job, result: Result, coins: list[Json]) -> Iterator[File]:
        options = (self.recipe.cutting or {}) | {"page": result.options.page}
        if measuring(options) == measuring(self.recipe.options | {"page": result.options.page}):
            result = replace(result, options=Options(**options))
        else:  # they were made with a scale, and this run has none
            result = with_coins(job, result.picture, options, coins)
        return render(result, ["crops"], self.name)


def _summary(result: Result) -> Json:
    height, width = result.shape
    return {
        "page": result.options.page,
        "pages": result.picture.pages,
        "width": width,
        "height": height,
        "count": result.count,
        "total": result.total,
        "currency": result.currency,
        "unnamed": result.unnamed,
        "doubtful_names": result.doubtful_names,
        "px_per_mm": round(result.scale.px_per_mm, 4) if result.scale else None,
        "scale_source": result.scale.source if result.scale else None,
        **{
            flag: sum(getattr(coin, flag) for coin in result.coins)
            for flag in ("doubtful", "covered", "cut_off")
        },
        "doubtful_ids": [coin.id for coin in result.coins if coin.doubtful],
        "lowest_score": min((coin.score for coin in result.coins), default=None),
    }
