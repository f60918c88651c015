"""What the page can do to a results folder. Saving is quick, and the outputs follow afterwards."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from fastapi import HTTPException

from segmentation import Segmenter
from segmentation.batch.reviewing import Review
from segmentation.errors import CoinsegError
from segmentation.given import Coins
from segmentation.imaging.decoding import Picture, open_image
from segmentation.measuring.currencies import read_currency
from segmentation.outputs import dump_json, render
from segmentation.outputs.tables import as_json
from segmentation.result import Result

Json = dict[str, Any]
PICTURES_KEPT = 3  # the one on show, the next, and the last
PAUSE_SECONDS = 1.5  # the outputs wait for one, so as not to slow a run of corrections

log = logging.getLogger("coinseg")


class _Decoded:
    """A picture that keeps its pixels, for one thread at a time."""

    def __init__(self, picture: Picture) -> None:
        self.picture, self.lock = picture, threading.Lock()
        self._keeping = picture.keeping_pixels()  # never left: the pixels go with this object
        self._keeping.__enter__()


class Desk:
    def __init__(self, review: Review) -> None:
        self._review, self._segmenter = review, Segmenter(device="cpu")
        self._decoded = lru_cache(PICTURES_KEPT)(
            lambda file, page: _Decoded(open_image(review.source(file), page))
        )
        self._opening, self._saving = threading.Lock(), threading.Lock()
        self._notes: list[str] = []
        self._timer = self._refresh_soon()  # an earlier review may have been cut short

    def photos(self) -> Json:
        fields = ("file", "page", "pages", "count", "reasons", "accepted")
        cards = [{field: card[field] for field in fields} for card in self._review.cards()]
        left_out = len(self._review.skipped)
        notes = [f"Files that the job left out: {left_out}. See review.html."] if left_out else []
        return {"name": self._review.out.name, "photos": cards, "notes": notes}

    def picture(self, file: str, page: int, output: str) -> bytes:
        with self._picture(file, page) as picture:
            return next(render(self._segmenter.segment(picture, coins=[]), output))[1]

    def read(self, file: str, page: int) -> Json:
        coins = self._review.coins(file, page)
        return self._answer(file, page, self._measure(file, page, coins), coins)

    def correct(self, file: str, page: int, version: str, coins: Coins | None) -> Json:
        """None withdraws the corrections."""
        result = None if coins is None else self._measure(file, page, coins)
        with self._changing(file, page, version):
            if result is None:
                self._review.forget(file, page)
            else:
                self._review.correct(file, page, result.coins)
            saved = self._review.coins(file, page)
        if result is None:
            self._refresh()  # which finds the model's outlines again
            saved = self._review.coins(file, page)
        answer = self._answer(file, page, result or self._measure(file, page, saved), saved)
        return answer | self._news()

    def accept(self, file: str, page: int, version: str, accepted: bool) -> Json:
        with self._changing(file, page, version):
            self._review.accept(file, page, accepted)
        return self._news()

    def close(self) -> None:
        self._timer.cancel()
        self._refresh()

    def _measure(self, file: str, page: int, coins: Coins) -> Result:
        with self._picture(file, page) as picture:
            return self._segmenter.segment(picture, self._review.options(file, page), coins=coins)

    def _answer(self, file: str, page: int, result: Result, saved: list[Json]) -> Json:
        currency = result.options.currency
        return {
            "result": as_json(result),
            "names": [coin.name for coin in read_currency(currency).coins] if currency else [],
            "version": _version(saved),
            **self._review.marks(file, page),
        }

    @contextmanager
    def _picture(self, file: str, page: int) -> Iterator[Picture]:
        with self._opening:  # the page asks for a photo's coins and its picture at once
            decoded = self._decoded(file, page)
        with decoded.lock:
            yield decoded.picture

    @contextmanager
    def _changing(self, file: str, page: int, version: str) -> Iterator[None]:
        """Refuses to write over coins that the page has not seen."""
        with self._saving:
            if version != _version(self._review.coins(file, page)):
                raise HTTPException(409, f"{file} has been changed since it was opened.")
            yield
            self._timer.cancel()
            self._timer = self._refresh_soon()

    def _refresh_soon(self) -> threading.Timer:
        timer = threading.Timer(PAUSE_SECONDS, self._refresh)
        timer.start()
        return timer

    def _refresh(self) -> None:
        try:
            notes = self._review.refresh()
        except (CoinsegError, OSError) as error:
            notes = [f"Your changes are saved, but the cut-outs and tables are behind: {error}"]
        for note in notes:
            log.warning(note)
        self._notes += notes

    def _news(self) -> Json:
        notes, self._notes = self._notes, []
        return {"notes": notes}


def _version(coins: list[Json]) -> str:
    return hashlib.sha256(dump_json(coins)).hexdigest()
