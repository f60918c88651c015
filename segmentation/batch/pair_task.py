"""The pictures of one obverse and its reverse, from the outlines that the folder holds."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from segmentation.batch import catalogue, layout
from segmentation.batch.layout import Json
from segmentation.batch.owning import Keeper, Staged
from segmentation.batch.task import Job, with_coins
from segmentation.batch.versions import read_version
from segmentation.errors import ImageError, OptionError
from segmentation.imaging.decoding import Picture, read_file
from segmentation.measuring.pairing import pair_coins
from segmentation.options import Layout
from segmentation.outputs import pictures
from segmentation.outputs.cutouts import cut_outs
from segmentation.outputs.finishing import finish
from segmentation.result import Coin, Result

TWO_SCANS = "pair"  # the stem where two files were given, and not folders
OVERLAYS, UNNAMED = ("obverse.jpg", "reverse.jpg"), "unnamed"


class Plan(NamedTuple):
    """What was asked for. It is kept in the pair's record, so that corrections can be followed."""

    obverse: str
    reverse: str
    stem: str
    layout: Layout
    options: Json
    reverse_page: int | None
    catalogue: list[Json] | None = None

    def record(self, out: Path) -> Path:
        return out / layout.PAIRS / f"{layout.digest(self.stem)}.json"


class Side(NamedTuple):
    name: str
    source: str
    picture: str
    outlines: list[tuple[int, str]]  # of each page


@dataclass(frozen=True)
class PairTask:
    plan: Plan
    sides: tuple[Side, Side]
    basis: str

    @property
    def name(self) -> str:
        return self.plan.stem

    @property
    def sources(self) -> list[str]:
        return [side.source for side in self.sides]

    def run(self, job: Job, keeper: Keeper, staged: Staged) -> None:
        plan = self.plan
        front = _result(job, self.sides[0], plan.options, "--page")
        back = _result(job, self.sides[1], {"page": plan.reverse_page}, "--reverse-page")
        pairing = pair_coins(front, back, plan.layout)
        page = front.options.page or 1
        entries, problems = catalogue.assign(
            plan.catalogue, [coin.id for coin in front.coins], page, [page]
        )

        def row(coin: Coin, **own: object) -> Json:
            sizes = {key: getattr(coin, key) for key in ("diameter_px", "diameter_mm", "name")}
            entry: Json = entries.get(coin.id, {}) if "obverse_id" in own else {}
            return {**sizes, **entry.get("columns", {}), **own}

        rows = []
        fronts = list(cut_outs(front, [one for one, _ in pairing.pairs]))  # one master at a time
        backs = cut_outs(back, [other for _, other in pairing.pairs])
        for (one, other), *cuts in zip(pairing.pairs, fronts, backs, strict=True):
            suffix, data = finish(cuts, front.options)
            stem = entries[one.id]["stem"] if one.id in entries else self._stem(one, front.count)
            staged.add(stem + suffix, data)
            rows.append(row(one, picture=stem + suffix, obverse_id=one.id, reverse_id=other.id))
        for side, coins in (("obverse", pairing.lone_obverses), ("reverse", pairing.lone_reverses)):
            for coin in coins:
                x, y = coin.center
                problem = f"{side.title()} coin {coin.id}, at x={x:.0f} y={y:.0f}, has no partner."
                rows.append(row(coin, **{f"{side}_id": coin.id}, problem=problem))
        if plan.stem == TWO_SCANS:
            for name, result in zip(OVERLAYS, (front, back), strict=True):
                staged.add(name, pictures.overlay_jpeg(result, pictures.PREVIEW_SIDE))
        record = {
            "plan": plan._asdict(),
            "basis": self.basis,
            "layout": pairing.layout,
            "rows": rows or [{"problem": "Neither shows a coin."}],
            "problems": problems,
        }
        keeper.publish(staged, plan.record(job.out), record)

    def _stem(self, coin: Coin, count: int) -> str:
        stem = self.plan.stem
        if stem == TWO_SCANS:
            stem = f"{stem}-{coin.id:03d}"
        elif count > 1:
            stem = f"{stem}-pair-{coin.id:03d}"
        return stem if self.plan.catalogue is None else f"{UNNAMED}/{stem}"


def _result(job: Job, side: Side, options: Json, flag: str) -> Result:
    data, outlines = read_file(Path(side.source)), dict(side.outlines)
    if hashlib.sha256(data).hexdigest() != side.picture:
        raise ImageError(f"{side.name} changed during the job. Run it again.")
    page = options.get("page") or 1
    picture = Picture(data, page)
    if picture.pages > 1 and not options.get("page"):
        raise OptionError(f"{side.name} has {picture.pages} pages. Choose one with {flag}.")
    if page not in outlines:
        raise OptionError(f"Page {page} of {side.name} was left out of the last job.")
    coins = read_version(job.out, side.name, outlines[page]).coins
    return with_coins(job, picture, options | {"page": page}, coins)
