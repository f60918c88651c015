"""The page, in real Chromium."""

import base64
import shutil
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.helpers import csv_rows, decoded, encoded

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


@pytest.fixture
def page(browser, service):
    page = browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda r: service.url in r.url or faults.append(r.url))
    page.goto(service.url)
    yield page
    page.close()
    assert not faults


def add(page, **files):
    page.set_input_files(
        "#choose", [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    )


def download(page, button):
    with page.expect_download() as pending:
        page.get_by_role("button", name=button, exact=True).click()
    return pending.value.path()


def test_a_collector_counts_scales_strikes_and_downloads(page, tray_png):
    add(page, **{"<img src=x>.png": tray_png})
    expect(page.locator("#count")).to_have_text("6 coins")
    expect(page.locator("#photos")).to_contain_text("<img src=x>.png")
    page.locator("#drawing [data-coin='3'] path").click()
    expect(page.locator("tr.chosen")).to_have_attribute("data-coin", "3")
    page.fill("#millimetres", "23,25")
    page.keyboard.press("Enter")
    page.select_option("#currency", "euro")
    expect(page.locator("#total")).to_have_text("Total 3.23, with 1 unnamed")
    page.get_by_label("Strike out coin 6").click()
    expect(page.locator("#total")).to_have_text("Total 3.23, with 0 unnamed")
    assert [row["name"] for row in csv_rows(download(page, "CSV").read_bytes())][-1] == "20 cent"
    assert len(zipfile.ZipFile(download(page, "Cut-outs")).namelist()) == 6
    assert decoded(download(page, "Mask").read_bytes())[[110, 345], [110, 510]].tolist() == [1, 0]
    page.locator("#views").get_by_text("Mask").click()
    expect(page.locator("#mask")).to_be_visible()

    add(page, next=tray_png)
    expect(page.locator("#total")).to_have_text("Total 3.23, with 1 unnamed")


def test_a_ruler_can_be_marked_by_keyboard(page, tray_png):
    add(page, tray=tray_png)
    expect(page.locator("#ruler")).to_be_visible()
    page.locator("#ruler").press("Enter")
    for key in ["Enter", *["Shift+ArrowRight"] * 10, "Enter", *"24.8", "Enter"]:  # 124 px
        page.keyboard.press(key)
    expect(page.locator("#scale-text")).to_contain_text("5.00 px a mm")
    expect(page.locator("#rows tr").first).to_contain_text("25.7")


@pytest.mark.parametrize(
    "event",
    [
        "new ClipboardEvent('paste', {clipboardData: data})",
        "new DragEvent('drop', {dataTransfer: data})",
    ],
)
def test_photos_can_be_pasted_and_dropped(page, tray_png, event):
    script = """text => {
        const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], 'a.png'));
        document.dispatchEvent(EVENT);
    }"""
    page.evaluate(script.replace("EVENT", event), base64.b64encode(tray_png).decode())
    expect(page.locator("#count")).to_have_text("6 coins")


def test_on_a_phone_errors_show_and_each_page_of_a_tiff_is_a_photo(page, tray):
    page.set_viewport_size({"width": 360, "height": 740})
    add(
        page,
        bad=b"%PDF",
        two=encoded(tray, "TIFF", save_all=True, append_images=[Image.fromarray(tray[:230])]),
    )
    expect(page.get_by_role("alert")).to_contain_text("PDF")
    page.get_by_role("button", name="3 coins two, page 2").click()
    expect(page.locator("#picture")).to_have_js_property("naturalHeight", 230)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
