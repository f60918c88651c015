"""How soon the page shows a correction, in Chromium.

python -m benchmarks.page [PHOTO]    # a drawn 12 MP scan by default
"""

import statistics
import sys
from pathlib import Path

from benchmarks.harness import OURS, running, sheet
from tests.browsing import button, chromium, on_screen, opened

ROUNDS = 9
# In the page, since the driver's own calls take as long as some corrections.
WATCH = """wanted => addEventListener("pointerup", ({ timeStamp }) => {
    const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const until = async (holds) => {
        for (let held; !held; await frame()) held = holds();
        return performance.now() - timeStamp;
    };
    window.times = frame().then(async () => [
        performance.now() - timeStamp,
        await until(() => count.textContent === wanted && progress.hidden),
    ]);
}, { once: true, capture: true })"""
MIDDLE = """remover => {
    const box = outlines.querySelector(`[data-coin="${remover.dataset.coin}"] path`).getBBox();
    return [box.x + box.width / 2, box.y + box.height / 2];
}"""


def milliseconds(page, place, count):
    """From a click to the next frame, and to one that has the service's answer for these coins."""
    page.evaluate(WATCH, f"{count} coins")
    page.mouse.click(*place)
    return page.evaluate("times")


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
    return *removing, *adding


if __name__ == "__main__":
    photo = Path(sys.argv[1]).read_bytes() if sys.argv[1:] else sheet(12, 3, 4, grain=4)
    with running(OURS) as ours, chromium() as browser:
        print(
            "| Currency | Removal shown | measured | Tap shown | measured |\n" + "| --- " * 5 + "|"
        )
        with opened(browser, f"http://127.0.0.1:{ours.port}") as page:
            file = {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo}
            page.set_input_files("#choose", file)
            page.get_by_label("Remove coin ").first.wait_for()
            for currency in ("", "euro"):
                page.select_option("#currency", currency)
                times = zip(*(remove_and_add(page) for _ in range(ROUNDS)), strict=True)
                row = " | ".join(f"{statistics.median(each):.0f}" for each in times)
                print(f"| {currency or 'None'} | {row} |")
