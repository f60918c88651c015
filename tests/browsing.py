"""Driving the page in real Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
needs_chromium = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


@contextmanager
def opened(browser, url, **device):
    """A tab that must raise no error, and ask no other site for anything."""
    with browser.new_context(**device) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda r: url in r.url or faults.append(r.url))
        page.goto(url)
        yield page
    assert not faults


def on_screen(page, x, y):
    """Where a point of the photo is in the window."""
    script = """([x, y]) => {
        const place = new DOMPoint(x, y).matrixTransform(drawing.getScreenCTM());
        return [place.x, place.y];
    }"""
    return page.evaluate(script, [x, y])


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, count):
    """Wait until that many coins are counted, and all have their true outlines."""
    expect(page.locator("#count")).to_have_text(f"{count} coins")
    expect(page.locator("#outlines .rough")).to_have_count(0)
    expect(page.locator("#progress")).to_be_hidden()
