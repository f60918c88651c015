"""A page to send to someone, which lists a job's photos with the likeliest to be wrong first."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from segmentation.batch import layout
from segmentation.batch.layout import Json

MOST_SHOWN = 5000
TEMPLATE = Path(__file__).with_name("report.html.jinja")
FLAGS = ("doubtful", "covered", "cut_off", "doubtful_names")


def as_card(name: str, page: Json, marks: Json, expect: int | None) -> Json:
    """`page` is from the photo's record, and `marks` from its corrections."""
    card = page | {flag: bool(marks.get(flag)) for flag in ("corrected", "accepted")}
    reasons = []
    if expect is not None and card["count"] != expect:
        reasons.append(f"expected {expect}")
    elif expect is None and not card["count"]:
        reasons.append("no coins")
    if not card["corrected"]:
        reasons += [f"{card[flag]} {flag.replace('_', ' ')}" for flag in FLAGS if card.get(flag)]
    return card | {
        "file": name,
        "reasons": [] if card["accepted"] else reasons,
        "miscount": 0 if expect is None else abs(card["count"] - expect),
        "thumbnail": f"{card['folder']}/{layout.THUMBNAIL}",
    }


def soundness(card: Json) -> tuple[float, ...]:
    return card["accepted"], not card["reasons"], -card["miscount"], card["lowest_score"] or 0


class Report:
    def __init__(self) -> None:
        self._cards: list[Json] = []
        self._photos = self._flagged = 0

    def add(self, card: Json, has_overlay: bool) -> None:
        self._photos += 1
        self._flagged += bool(card["reasons"])
        link = f"{card['folder']}/overlay.jpg" if has_overlay else card["thumbnail"]
        self._cards.append(card | {"link": link})
        if len(self._cards) > 2 * MOST_SHOWN:
            self._cards = self._worst()

    def page(self, skipped: Mapping[str, str]) -> bytes:
        template: jinja2.Template = jinja2.Template(TEMPLATE.read_text("utf-8"), autoescape=True)
        return template.render(
            cards=self._worst(),
            skipped=list(skipped.items())[:MOST_SHOWN],
            photos=self._photos,
            flagged=self._flagged,
        ).encode(errors="backslashreplace")

    def _worst(self) -> list[Json]:
        return sorted(self._cards, key=soundness)[:MOST_SHOWN]
