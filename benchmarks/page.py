"""How soon the page shows a correction, in Chromium.

python -m benchmarks.page [PHOTO]    # a drawn 12 MP scan by default
"""

import statistics
import sys
import time
from pathlib import Path

from benchmarks.harness import OURS, running, sheet
from tests.browsing import button, chromium, on_screen, opened

ROUNDS = 9
SETTLED = """count => document.querySelector("#count").textContent === count
    && !document.querySelector("#outlines .rough") && !progress.checkVisibility()"""
MIDDLE = """remover => {
    const box = outlines.querySelector(`[data-coin="${remover.dataset.coin}"] path`).getBBox();
    return [box.x + box.width / 2, box.y + box.height / 2];
}"""


def milliseconds(page, place, count):
    """From a click until that many coins have their true outlines, and nothing is awaited."""
    page.mouse.move(*place)
    began = time.perf_counter()
    page.mouse.click(*place)
    page.wait_for_function(SETTLED, arg=f"{count} coins")
    return 1000 * (time.perf_counter() - began)


def remove_and_add(page):
    removers = page.get_by_label("Remove coin ")
    count, middle = removers.count(), removers.first.evaluate(MIDDLE)
    removers.first.scroll_into_view_if_needed()
    box = removers.first.bounding_box()
    removing = milliseconds(
        page, (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), count - 1
    )
    button(page, "Add coin").click()
    adding = milliseconds(page, on_screen(page, *middle), count)
    page.keyboard.press("Escape")
    return removing, adding


if __name__ == "__main__":
    photo = Path(sys.argv[1]).read_bytes() if sys.argv[1:] else sheet(12, 3, 4, grain=4)
    with running(OURS) as ours, chromium() as browser:
        print("| Currency | Removing, ms | Adding by a tap, ms |\n" + "| --- " * 3 + "|")
        with opened(browser, f"http://127.0.0.1:{ours.port}") as page:
            file = {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo}
            page.set_input_files("#choose", file)
            page.get_by_label("Remove coin ").first.wait_for()
            for currency in ("", "euro"):
                page.select_option("#currency", currency)
                times = zip(*(remove_and_add(page) for _ in range(ROUNDS)), strict=True)
                removing, adding = map(statistics.median, times)
                print(f"| {currency or 'None'} | {removing:.0f} | {adding:.0f} |")
