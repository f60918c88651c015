"""A page that lists a job's photos, the likeliest to be wrong first."""

from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from segmentation.files import RESULTS_SUFFIX

MOST_SHOWN = 5000
TEMPLATE = Path(__file__).with_name("review.html.jinja")


def review_page(
    photos: list[dict[str, Any]],
    failed: list[dict[str, str]],
    expect: int | None,
    has_overlays: bool,
) -> str:
    cards = [
        {
            **photo,
            "reasons": _reasons(photo, expect),
            "overlay": str(
                PurePosixPath(photo["file"] + RESULTS_SUFFIX, photo["folder"], "overlay.jpg")
            ),
        }
        for photo in sorted(photos, key=lambda photo: _suspicion(photo, expect), reverse=True)[
            :MOST_SHOWN
        ]
    ]
    template: jinja2.Template = jinja2.Template(TEMPLATE.read_text("utf-8"), autoescape=True)
    flagged = sum(bool(_reasons(photo, expect)) for photo in photos)
    return template.render(
        cards=cards, failed=failed, photos=len(photos), flagged=flagged, has_overlays=has_overlays
    )


def _suspicion(photo: dict[str, Any], expect: int | None) -> tuple[float, ...]:
    miscount = 0 if expect is None else abs(photo["count"] - expect)
    return bool(_reasons(photo, expect)), miscount, -(photo["lowest_score"] or 0)


def _reasons(photo: dict[str, Any], expect: int | None) -> list[str]:
    reasons = []
    if expect is not None and photo["count"] != expect:
        reasons.append(f"expected {expect}")
    elif expect is None and not photo["count"]:
        reasons.append("no coins")
    flags = () if photo["corrected"] else ("doubtful", "covered", "cut_off")
    return reasons + [f"{photo[flag]} {flag.replace('_', ' ')}" for flag in flags if photo[flag]]
