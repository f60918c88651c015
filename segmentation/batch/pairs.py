"""A folder's pairs: which are wanted, which must be made again, and pairs.csv."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from natsort import natsorted

from segmentation.batch import catalogue, layout, summaries
from segmentation.batch.layout import Json
from segmentation.batch.pair_task import OVERLAYS, TWO_SCANS, PairTask, Plan, Side
from segmentation.batch.results import Crew, Results
from segmentation.outputs import tables

COLUMNS = (
    "picture", "obverse_id", "reverse_id", "diameter_px", "diameter_mm", "name", "obverse_file",
    "reverse_file", "problem",
)  # fmt: skip
UNPAIRED = "Not paired"


class Pair(NamedTuple):
    plan: Plan
    basis: str = ""  # of its pictures as they are; empty if they are unfinished
    files: tuple[str, ...] = ()
    is_asked: bool = False  # by this job, and not only by an earlier one


class Pairs:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.by_stem: dict[str, Pair] = {}
        self._failures: dict[str, tuple[str, str]] = {}  # the basis that failed, and why
        for path in sorted((results.out / layout.PAIRS).glob("[!.]*.json")):
            self._take(layout.read(path))

    def ask(self, plans: Sequence[Plan]) -> None:
        """A pair keeps the stem that it had here, and does not take that of another."""
        had = {side: stem for stem, pair in self.by_stem.items() for side in _pages_of(pair.plan)}
        folded = {stem.casefold() for stem in self.by_stem}
        for plan in plans:
            earlier = (had[side] for side in _pages_of(plan) if side in had)
            stem = next((stem for stem in earlier if not self.by_stem[stem].is_asked), None)
            if stem is None:
                own = str(PurePosixPath(plan.obverse).with_suffix(""))
                base = own if plan.stem == TWO_SCANS else plan.stem
                stems = itertools.chain(
                    [plan.stem, base], (f"{base} ({n})" for n in itertools.count(2))
                )
                stem = next(stem for stem in stems if stem.casefold() not in folded)
                folded.add(stem.casefold())
            plan = plan._replace(stem=stem)  # noqa: PLW2901
            self.by_stem[stem] = self.by_stem.get(stem, Pair(plan))._replace(
                plan=plan, is_asked=True
            )

    def make(self, crew: Crew) -> int:
        """Gives how many had to be made."""
        out = self.results.out
        tasks = {task.name: task for task in self._tasks()}
        for stem, task in tasks.items():
            named = [f for f in self.by_stem[stem].files if "/" not in f and f not in OVERLAYS]
            stale = catalogue.given_up(named, task.plan.catalogue)
            self.results.keeper.release(task.plan.record(out), stale)
        for done in self.results.run(crew, tasks.values(), len(tasks), "pair"):
            task = tasks[done.name]
            if done.error:
                self._failures[done.name] = task.basis, done.error
            else:
                self._failures.pop(done.name, None)
                self._take(layout.read(task.plan.record(out)), self.by_stem[done.name].is_asked)
        return len(tasks)

    def write_table(self) -> Json:
        """Gives the number of `pairs`, and the `layouts` found."""
        results = self.results
        totals: Json = {"pairs": 0, "layouts": set()}

        def rows() -> Iterator[Json]:
            for _, pair in natsorted(self.by_stem.items(), key=lambda item: item[0]):
                plan, record = pair.plan, self._outcome(pair)
                for row in record["rows"]:
                    yield row | {"obverse_file": plan.obverse, "reverse_file": plan.reverse}
                    totals["pairs"] += "picture" in row
                    if pair.is_asked and "problem" in row:
                        sides = f"{plan.obverse} and {plan.reverse}"
                        results.notes.problem(UNPAIRED, f"{sides}: {row['problem']}")
                totals["layouts"] |= {record.get("layout", "auto")} - {"auto"}
                for problem in record.get("problems", ()) if pair.is_asked else ():
                    results.notes.problem(catalogue.MISMATCHES, f"{plan.obverse}: {problem}.")
            yield from results.state.get("unpaired", ())

        extra = catalogue.columns(pair.plan.catalogue for pair in self.by_stem.values())
        with summaries.staged_tables(results, [summaries.PAIRS]) as files:
            tables.write_csv(files[summaries.PAIRS], rows(), (*COLUMNS, *extra))
        return totals

    def _outcome(self, pair: Pair) -> Json:
        """Its record, or in place of that why its pictures are not current."""
        names = pair.plan.obverse, pair.plan.reverse
        photos = [self.results.photos.get(name) for name in names]
        if not pair.is_asked and not all(photo and photo.stamp for photo in photos):
            return {"rows": []}
        if (task := self._task(pair)) is None:
            return {"rows": [{"problem": "A side was left out; photos.csv says why."}]}
        basis, error = self._failures.get(task.name, ("", "It is not made yet."))
        record = layout.read(pair.plan.record(self.results.out))
        is_current = record and task.basis == pair.basis != basis
        return record if record and is_current else {"rows": [{"problem": error}]}

    def _tasks(self) -> Iterator[PairTask]:
        for pair in self.by_stem.values():
            task = self._task(pair)
            if task is None or self._failures.get(task.name, [""])[0] == task.basis:
                continue
            files = (self.results.out / file for file in pair.files if pair.is_asked)
            if task.basis != pair.basis or not all(map(os.path.lexists, files)):
                yield task

    def _task(self, pair: Pair) -> PairTask | None:
        sides, engines = [], []
        for name in (pair.plan.obverse, pair.plan.reverse):
            photo = self.results.photos.get(name)
            if not (photo and photo.made and photo.made.recipe and self.results.is_listed(photo)):
                return None
            outlines = [(page, own) for page, own, _ in photo.made.pages]
            sides.append(Side(name, photo.source, photo.picture, outlines))
            engines.append(photo.made.recipe.engine)
        basis = layout.digest([pair.plan._asdict(), engines, [side.outlines for side in sides]])
        return PairTask(pair.plan, (sides[0], sides[1]), basis)

    def _take(self, record: Json | None, is_asked: bool = False) -> None:
        if record:
            plan, basis = Plan(**record["plan"]), "" if "replacing" in record else record["basis"]
            files = tuple(record["files"] | record.get("replacing", {}))
            self.by_stem[plan.stem] = Pair(plan, basis, files, is_asked)


def _pages_of(plan: Plan) -> list[tuple[str, int]]:
    return [(plan.obverse, plan.options.get("page", 1)), (plan.reverse, plan.reverse_page or 1)]
