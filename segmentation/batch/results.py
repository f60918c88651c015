"""A results folder in use, by a job or a review: what it holds, and bringing that up to date."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from segmentation.batch import layout
from segmentation.batch.corrections import Corrections, file_of
from segmentation.batch.layout import Json
from segmentation.batch.notes import Notes
from segmentation.batch.owning import Keeper
from segmentation.batch.photos import Photo, read_photo, read_photos
from segmentation.batch.recipes import Recipe
from segmentation.batch.runners import Runner
from segmentation.batch.task import Done, Job, PhotoTask, Task


@dataclass(frozen=True)
class Crew:
    job: Job
    runner: Runner
    shows_progress: bool = True


class Results:
    def __init__(self, out: Path) -> None:
        self.shown, self.out = out, out.resolve()
        self.state: Json = layout.read(self.out / layout.STATE) or {}
        self.photos = read_photos(self.out)
        self.corrections = Corrections(self.out)
        self.failures: dict[str, str] = {}
        self._recipes: dict[str, Recipe] = {}
        self.start_afresh()

    def start_afresh(self) -> None:
        """New notes, and a new folder for what is set aside."""
        self.notes = Notes()
        self.keeper = Keeper(self.out, time.strftime(f"{layout.ASIDE}/%Y-%m-%d-%H%M%S"))

    def remember(self, **fields: object) -> None:
        if self.state != (state := self.state | fields):
            self.state = state
            layout.write(self.out / layout.STATE, state)

    def follows_corrections(self, photo: Photo) -> bool:
        assert photo.made
        wanted = self.corrections.pages(photo.name, photo.picture)
        return all(
            wanted[str(page)]["outlines"] in (outlines, given) if str(page) in wanted else not given
            for page, outlines, given in photo.made.pages
        )

    def belongs(self, photo: Photo) -> bool:
        """Whether the photo is in its place, and was done as the last job does them."""
        made = photo.made
        return bool(
            made and made.picture == photo.picture and made.settings in self.state["settings"]
        )

    def is_current(self, photo: Photo) -> bool:
        is_sound = bool(photo.made and photo.made.is_sound)
        return is_sound and self.belongs(photo) and self.follows_corrections(photo)

    def is_listed(self, photo: Photo) -> bool:
        return photo.name not in self.failures and self.is_current(photo)

    def lagging(self) -> list[PhotoTask]:
        """Photos outside this job's input that were corrected, or whose last task was cut short."""
        return [
            PhotoTask(photo.name, photo.source, photo.made.settings, photo.made.recipe)
            for photo in self.photos.values()
            if not photo.is_given and photo.made and photo.made.recipe
            if self.belongs(photo) and not self.is_current(photo)
        ]

    def forget(self, photo: Photo) -> None:
        if (photo.name, photo.know_picture()) in self.corrections.headings:
            self.keeper.set_aside(file_of(photo.name, photo.picture))
            self.keeper.moved.pop()
            del self.corrections.headings[photo.name, photo.picture]
            where = self.shown / self.keeper.aside
            self.notes.add(
                f"Back to the model's outlines; the corrections are in {where}", photo.name
            )

    def make_photos(self, crew: Crew, tasks: Iterable[PhotoTask], count: int) -> None:
        for done in self.run(crew, tasks, count, "photo"):
            self.failures.pop(done.name, None)
            if done.error:
                self.failures[done.name] = done.error
            elif fresh := read_photo(self.out, done.name, self._recipes):
                photo = self.photos[done.name]
                assert fresh.made
                photo.made, photo.picture = fresh.made, fresh.made.picture

    def run(self, crew: Crew, tasks: Iterable[Task], count: int, unit: str) -> Iterator[Done]:
        if not count:
            return
        tqdm.monitor_interval = 0  # no thread may run while workers are forked
        hidden = None if crew.shows_progress else True
        finished = crew.runner.run(crew.job, tasks, count)
        for done in tqdm(finished, f"{unit.title()}s", count, unit=unit, disable=hidden):
            self.tell_of(done.moved, done.kept)
            yield done

    def tell_of(self, moved: Iterable[str], kept: Iterable[str] = ()) -> None:
        where = self.shown / self.keeper.aside
        for name in moved:
            self.notes.add(f"Moved to {where}, since they were or may have been edited", name)
        for name in kept:
            self.notes.add("Kept in place, since you added or edited them", name)


@contextmanager
def open_results(out: Path) -> Iterator[Results]:
    with layout.holding(out):
        try:
            yield Results(out)
        finally:
            shutil.rmtree(out / layout.SCRATCH, ignore_errors=True)
