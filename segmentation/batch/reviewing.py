"""A results folder held open for a person to go through, as `coinseg review` does."""

import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from natsort import natsorted

from segmentation.batch import corrections, layout, summaries
from segmentation.batch.job import sum_up
from segmentation.batch.layout import Json
from segmentation.batch.pairs import Pairs
from segmentation.batch.photos import Photo, look_again
from segmentation.batch.recipes import fingerprint
from segmentation.batch.report import as_card, soundness
from segmentation.batch.results import Crew, open_results
from segmentation.batch.runners import ThisMachine
from segmentation.batch.task import Job
from segmentation.batch.versions import Version, as_given, read_version
from segmentation.errors import OptionError
from segmentation.given import Coins, read_coins
from segmentation.imaging.decoding import open_image
from segmentation.options import Options


class Review:
    """Holds the folder's lock until it is closed. Threads may share one.

    Corrections and ticks are saved at once. The outputs and tables follow on `refresh`, or on the
    next job if that never comes.
    """

    def __init__(self, out: Path) -> None:
        if not (out / layout.STATE).is_file():
            raise OptionError(
                f"{out} holds no results of this coinseg. Run `coinseg segment` with it as --out "
                "first; that also brings an older folder up to date."
            )
        with ExitStack() as stack:
            results = self._results = stack.enter_context(open_results(out))
            self.out = results.out
            for photo in results.photos.values():
                look_again(photo, self.out)
            if results.photos and not any(photo.stamp for photo in results.photos.values()):
                raise OptionError(
                    f"The photos of {out} are no longer in their place. Run `coinseg segment` on "
                    "them again, which redoes nothing."
                )
            self._pairs = Pairs(results)
            stored = results.state["model"]
            model = Path(layout.restored_path(stored, self.out)) if stored else None
            model = model if model and model.exists() else None
            self._job = Job(self.out, "", model, "cpu", fingerprint(model, "cpu"))
            self._held = stack.pop_all()
        self._saving, self._refreshing = threading.Lock(), threading.Lock()
        self._pages: dict[str, tuple[int, list[Json]]] = {}
        self._counts: dict[str, int] = {}  # by outlines, of corrections that are not made yet
        self._is_behind = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            self.refresh()

    @property
    def skipped(self) -> dict[str, str]:
        reasons = summaries.left_out(self._results)
        photos = self._results.photos
        return {
            name: reason
            for name, reason in reasons.items()
            if name not in photos or not self._results.belongs(photos[name])
        }

    def cards(self) -> list[Json]:
        """One for each page, the likeliest to be wrong first and the accepted last."""
        results, cards = self._results, []
        for name in self._names:
            photo = results.photos[name]
            marks = results.corrections.pages(name, photo.picture)
            for page in self._summaries(photo):
                own = marks.get(str(page["page"]), {})
                count = self._counts.get(own.get("outlines", ""), page["count"])
                cards.append(as_card(name, page | {"count": count}, own, results.state["expect"]))
        return sorted(cards, key=soundness)

    def source(self, file: str) -> Path:
        photo = self._photo(file)
        try:
            is_same = layout.stamp(os.stat(photo.source)) == photo.stamp
            if is_same or layout.checksum(photo.source) == photo.picture:
                return Path(photo.source)
        except OSError:
            pass
        raise OptionError(f"{file} has changed or gone since the job. Run the job again.")

    def options(self, file: str, page: int) -> Options:
        made = self._photo(file, page).made
        assert made and made.recipe
        return Options(
            **(made.recipe.cutting or {}) | made.recipe.options | {"page": page, "exclude": []}
        )

    def coins(self, file: str, page: int) -> list[Json]:
        """As `Segmenter.segment` takes them."""
        photo = self._photo(file, page)
        assert photo.made
        saved = corrections.read_coins(self.out, file, photo.picture).get(str(page))
        if saved is not None and all("outline" in coin for coin in saved):
            return saved
        outlines = next(own for number, own, _ in photo.made.pages if number == page)
        return read_version(self.out, file, outlines).coins

    def marks(self, file: str, page: int) -> dict[str, bool]:
        own = self._results.corrections.pages(file, self._photo(file, page).picture)
        return {flag: bool(own.get(str(page), {}).get(flag)) for flag in ("corrected", "accepted")}

    def correct(self, file: str, page: int, coins: Coins) -> None:
        photo, given = self._photo(file, page), read_coins(coins)
        if all(coin.id and coin.outline for coin in given):
            kept = as_given(given)
        else:
            picture = open_image(self.source(file), page)
            kept = as_given(self._job.segmenter.segment(picture, coins=given).coins)
        with self._saving:
            self._results.corrections.save(file, photo.picture, page, kept)
            self._counts[Version(photo.picture, page, kept).digest] = len(kept)
            self._is_behind = True

    def accept(self, file: str, page: int, accepted: bool = True) -> None:
        """A tick also keeps the outlines as they are, through other models."""
        photo, store = self._photo(file, page), self._results.corrections
        with self._saving:
            corrected = self.marks(file, page)["corrected"]
            kept = self.coins(file, page) if accepted or corrected else None
            store.save(file, photo.picture, page, kept, corrected=corrected, accepted=accepted)
            self._is_behind = True

    def forget(self, file: str, page: int | None = None) -> None:
        photo = self._photo(file, page)
        with self._saving:
            if page is None:
                self._results.forget(photo)
            else:
                self._results.corrections.save(file, photo.picture, page, None)
            self._is_behind = True

    def refresh(self) -> list[str]:
        """Redo the outputs and tables of what was saved since. Gives what the user should know."""
        with self._refreshing:
            if not self._is_behind:
                return []
            self._is_behind, results = False, self._results
            try:
                crew = Crew(replace(self._job, aside=results.keeper.aside), ThisMachine(1), False)
                tasks = [
                    replace(task, recipe=task.recipe._replace(engine=crew.job.engine))
                    for task in results.lagging()
                ]
                results.make_photos(crew, tasks, len(tasks))
                sum_up(results, self._pairs, crew)
            except BaseException:
                self._is_behind = True
                raise
            failed = [task.name for task in tasks if task.name in results.failures]
            said = [*results.notes, *(f"{name}: {results.failures[name]}" for name in failed)]
            results.start_afresh()
            return said

    @cached_property
    def _names(self) -> list[str]:
        results = self._results
        return natsorted(name for name, photo in results.photos.items() if results.belongs(photo))

    def _photo(self, file: str, page: int | None = None) -> Photo:
        photo = self._results.photos.get(file)
        if not (photo and photo.made and self._results.belongs(photo)):
            raise OptionError(f"{file} is not a photo of this job.")
        if page is not None and page not in (own[0] for own in photo.made.pages):
            raise OptionError(f"{file} has no page {page} in this job.")
        return photo

    def _summaries(self, photo: Photo) -> list[Json]:
        assert photo.made
        version = photo.made.version
        if self._pages.get(photo.name, [None])[0] != version:
            record = layout.read(layout.record_of(self.out, photo.name)) or {"pages": []}
            self._pages[photo.name] = version, record["pages"]
        return self._pages[photo.name][1]
