"""A job over a results folder: take the inputs in, do what is not done yet, and sum it up."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from segmentation.batch import catalogue, layout, summaries
from segmentation.batch.exports import match_entries
from segmentation.batch.importing import import_entry
from segmentation.batch.inputs import Inputs, find_inputs, printable
from segmentation.batch.layout import Json
from segmentation.batch.migration import RESCANNED, carry_over
from segmentation.batch.notes import Notes
from segmentation.batch.pairs import Pairs
from segmentation.batch.photos import Photo, identify
from segmentation.batch.recipes import Recipe, fingerprint, make_recipe
from segmentation.batch.results import Crew, Results, open_results
from segmentation.batch.runners import Runner, ThisMachine
from segmentation.batch.task import Job, PhotoTask
from segmentation.datasets.formats.outlines import Entry, read_entries
from segmentation.errors import OptionError
from segmentation.options import Device, Options

EXCLUDE_ONE = (
    "--exclude would strike that coin from every photo. Give one photo, or correct them with "
    "`coinseg review`."
)


@dataclass(frozen=True)
class Request:
    out: Path
    outputs: Sequence[str]
    options: Options = field(default_factory=Options)
    expect: int | None = None
    outlines: Path | None = None
    categories: Sequence[str] = ()
    forget_corrections: Sequence[Path] = ()
    names: Path | None = None
    model: Path | None = None
    device: Device = "auto"
    runner: Runner = field(default_factory=ThisMachine)
    say: Callable[[str], object] = print


@dataclass(frozen=True)
class Outcome:
    totals: Json
    reused: int
    failures: dict[str, str]
    notes: Notes


def segment_photos(paths: Sequence[Path], request: Request) -> Outcome:
    inputs = find_inputs(paths, request.out)
    if request.options.exclude and len(inputs.stamps) > 1:
        raise OptionError(EXCLUDE_ONE)
    with begin(inputs, request) as run:
        results = run.results
        recipe = make_recipe(run.crew.job.engine, request.options, request.outputs)
        if run.rows is None:
            return run.finish([recipe.settings], lambda _: recipe)
        photos = results.photos.values()
        shares = catalogue.share_out(
            run.rows,
            {photo.name: [printable(photo.source)] for photo in photos if photo.is_given},
            [
                file
                for p in photos
                if p.made and p.stamp and not p.is_given
                for file in p.made.named
            ],
            results.notes,
        )
        return run.finish(
            [recipe.settings], lambda photo: recipe._replace(catalogue=shares.get(photo.name, []))
        )


@contextmanager
def begin(inputs: Inputs, request: Request, tables: Sequence[str] = ()) -> Iterator["Run"]:
    """All that can refuse a job does so before any result changes."""
    entries = read_entries(request.outlines, request.categories) if request.outlines else None
    rows = catalogue.read_catalogue(request.names) if request.names else None
    model = request.model and request.model.resolve()
    device, reason = request.runner.choose_device(model, request.device)
    engine = fingerprint(model, device)
    with open_results(request.out) as results:
        with_coco = "coco" in request.outputs or summaries.is_ours(results, summaries.COCO)
        pairs = Pairs(results)
        names = [summaries.COINS, summaries.PHOTOS, summaries.REPORT, *tables]
        summaries.claim(results, names + [summaries.COCO] * with_coco, request.outlines)
        _pass_over_our_pictures(inputs, results, pairs)
        results.failures = identify(inputs, results.photos, results.out)
        request.say(f"Running on {'a GPU' if device == 'cuda' else 'the CPU'}: {reason}.")
        job = Job(results.out, results.keeper.aside, model, device, engine)
        state: Json = {"coco": with_coco, "expect": request.expect}
        state["model"] = model and layout.stored_path(model, results.out)
        yield Run(request, inputs, results, pairs, Crew(job, request.runner), entries, rows, state)


@dataclass(frozen=True)
class Run:
    request: Request
    inputs: Inputs
    results: Results
    pairs: Pairs
    crew: Crew
    entries: list[Entry] | None
    rows: list[Json] | None
    state: Json

    def finish(self, settings: list[str], wanted: Callable[[Photo], Recipe]) -> Outcome:
        """`settings` are those of the recipes that are `wanted` for the given photos."""
        results = self.results
        forgotten = [self._find(path) for path in self.request.forget_corrections]
        given = [photo for photo in results.photos.values() if photo.is_given]
        results.remember(settings=settings, skipped=self._skipped_before(), **self.state)
        for photo in results.photos.values():
            if photo.stamp and photo.made and not photo.made.picture:
                carry_over(results, photo)
        _follow_renamed(results, given)
        for photo in forgotten:
            results.forget(photo)

        redone: set[str] = set()
        if self.entries is not None and self.request.outlines:
            present = [photo for photo in results.photos.values() if photo.stamp]
            found = match_entries(self.entries, present, self.request.outlines, results.notes)
            # What differs from our outlines shows only once there are some.
            listed = [results.photos[name] for name in dict.fromkeys(name for name, _ in found)]
            new = [p for p in listed if p.is_given and not (p.made and p.made.picture == p.picture)]
            redone |= self._make(new, wanted)
            for (name, page), entry in found.items():
                if results.photos[name] not in forgotten:
                    import_entry(results, results.photos[name], page, entry)
        redone |= self._make(given, wanted)
        results.make_photos(self.crew, lagging := results.lagging(), len(lagging))

        self._account(given)
        totals = sum_up(results, self.pairs, self.crew, self.request.outlines)
        return Outcome(totals, len(given) - len(redone), results.failures, results.notes)

    def _make(self, photos: list[Photo], wanted: Callable[[Photo], Recipe]) -> set[str]:
        results = self.results

        def task(photo: Photo) -> PhotoTask:
            recipe = wanted(photo).after(photo.made and photo.made.recipe)
            return PhotoTask(photo.name, photo.source, recipe.settings, recipe)

        def is_done(photo: Photo) -> bool:
            made = photo.made
            is_same = made and made.is_whole and made.recipe == wanted(photo).after(made.recipe)
            return bool(is_same) and results.is_current(photo)

        waiting = [photo for photo in photos if not is_done(photo)]
        for photo in waiting:
            if photo.made and photo.made.named:
                stale = catalogue.given_up(photo.made.named, task(photo).recipe.catalogue)
                results.keeper.release(layout.record_of(results.out, photo.name), stale)
        before = {p.name: p.made.picture for p in waiting if p.made}
        results.make_photos(self.crew, map(task, waiting), len(waiting))
        for name, picture in before.items():
            marks = results.corrections.pages(name, picture).values()
            if results.photos[name].picture != picture and any(m["corrected"] for m in marks):
                results.notes.add(RESCANNED, name)
        return {photo.name for photo in waiting}

    def _find(self, path: Path) -> Photo:
        """By its path, or by its name in the tables."""
        photos, real = self.results.photos, os.path.realpath(path)
        same = (p for p in photos.values() if path.exists() and os.path.realpath(p.source) == real)
        if photo := next(same, None) or photos.get(printable(str(path))):
            return photo
        raise OptionError(f"--forget-corrections: {path} is not a photo of {self.request.out}.")

    def _skipped_before(self) -> Json:
        """An earlier job's failures stay listed, while they are there and are not tried again."""
        results = self.results
        return {
            name: (source, reason)
            for name, (source, reason) in results.state.get("skipped", {}).items()
            if os.path.lexists(path := layout.restored_path(source, results.out))
            and not any(Path(path).is_relative_to(given) for given in self.inputs.given)
            and not (name in results.photos and results.photos[name].is_given)
        }

    def _account(self, given: list[Photo]) -> None:
        results, notes = self.results, self.results.notes
        skipped = dict(results.state["skipped"])
        for name, reason in results.failures.items():
            photo = results.photos.get(name)
            source = photo.source if photo else os.path.join(self.inputs.root, name)
            skipped[name] = layout.stored_path(source, results.out), reason
        results.remember(skipped=skipped)
        for photo in results.photos.values():
            if photo.is_given or not photo.made or photo.name in results.failures:
                continue
            if not photo.stamp:
                notes.add("No longer in their place, and so left out of the tables", photo.name)
            elif not results.is_current(photo):
                notes.add(
                    "Changed, or done with other settings, and so left out of the tables",
                    photo.name,
                )
        for photo in given:
            recipe = photo.made and photo.made.recipe
            if recipe and recipe.catalogue is not None and results.is_listed(photo):
                for page in (layout.read(layout.record_of(results.out, photo.name)) or {})["pages"]:
                    where = photo.name + f", page {page['page']}" * (page["pages"] > 1)
                    for problem in page["problems"]:
                        notes.problem(catalogue.MISMATCHES, f"{where}: {problem}.")


def sum_up(results: Results, pairs: Pairs, crew: Crew, spared: Path | None = None) -> Json:
    """Bring the pairs and the tables up to date with the photos. Gives the totals."""
    totals = {}
    if pairs.by_stem or "unpaired" in results.state:
        pairs.make(crew)
        totals = pairs.write_table()
    totals |= summaries.write(results, spared)
    results.tell_of(results.keeper.moved)
    return totals


def _pass_over_our_pictures(inputs: Inputs, results: Results, pairs: Pairs) -> None:
    for pair in pairs.by_stem.values():
        for file in pair.files:
            inputs.stamps.pop(str(results.out / file), None)


def _follow_renamed(results: Results, given: list[Photo]) -> None:
    """A picture's corrections go with it to a new name, but not to a copy of it."""
    left: dict[str, list[str]] = defaultdict(list)
    for name, picture in results.corrections.headings:
        photo = results.photos.get(name)
        if name not in results.failures and not (
            photo and photo.stamp and photo.know_picture() == picture
        ):
            left[picture].append(name)
    for photo in given if left else ():
        # One that lay here all along is a second photo. A rename changes the file's stamp.
        if photo.made and photo.made.stamp == photo.stamp and results.follows_corrections(photo):
            continue
        names = left.get(photo.know_picture())
        if names and (photo.name, photo.picture) not in results.corrections.headings:
            results.corrections.rename(names.pop(0), photo.picture, photo.name)
