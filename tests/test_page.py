"""The page, in real Chromium."""

import base64
import random
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from segmentation.geometry.polygons import circle
from tests.browsing import PHONE, button, chromium, needs_chromium, on_screen, opened, press, shows
from tests.helpers import SIX, Service, csv_rows, decoded, encoded

pytestmark = needs_chromium
SNAP_ERROR = 2.5  # pixels


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, service):
    with opened(browser, service.url) as tab:
        yield tab


@pytest.fixture
def phone(browser, service):
    with opened(browser, service.url, **PHONE) as tab:
        yield tab


def add(page, *files, kind=""):
    chosen = [{"name": name, "mimeType": kind, "buffer": data} for name, data in files]
    page.set_input_files("#choose", chosen)


def download(page, name):
    with page.expect_download() as pending:
        button(page, name).click()
    return pending.value.path()


def table(page, name="CSV"):
    return csv_rows(download(page, name).read_bytes())


def row(page, number):
    return page.locator(f"#rows tr[data-coin='{number}']")


def set_scale(page, coin, millimetres):
    row(page, coin).locator("th").click()
    page.fill("#millimetres", millimetres)
    press(page, "Enter")
    expect(row(page, coin)).to_contain_text(f"{millimetres.replace(',', '.')} mm")


def drag(page, points):
    first, *rest = (on_screen(page, *point) for point in points)
    page.mouse.move(*first)
    page.mouse.down()
    for place in rest:
        page.mouse.move(*place)
    page.mouse.up()


def circles(rows):
    return np.array([[float(r[k]) for k in ("center_x", "center_y", "diameter_px")] for r in rows])


def test_a_collector_scales_names_removes_and_downloads(page, tray_png):
    add(page, ("<img src=x>.png", tray_png))
    shows(page, 6)
    expect(page.locator("#photos")).to_contain_text("<img src=x>.png")
    set_scale(page, 3, "23,25")
    page.select_option("#currency", "euro")
    for number, name in enumerate(["2 euro", "50 cent", "1 euro", "2 cent", "None of these"], 1):
        row(page, number).locator("th").click()
        page.select_option("#name", label=name)
    page.get_by_label("Remove coin 6").click()
    expect(page.locator("#total")).to_have_text("Total 3.52 EUR (1 unnamed)")
    assert [r["name"] for r in table(page)] == ["2 euro", "50 cent", "1 euro", "2 cent", ""]
    with zipfile.ZipFile(download(page, "Cut-outs")) as archive:
        assert len(archive.namelist()) == 6 and archive.testzip() is None
    assert decoded(download(page, "Mask").read_bytes())[[110, 345], [110, 510]].tolist() == [1, 0]
    page.select_option("#view", "mask")
    expect(page.locator("#mask")).to_have_js_property("naturalWidth", 620)

    page.get_by_label("Remove coin 3").click()  # the scale outlives its coin
    assert float(table(page)[0]["diameter_mm"]) == pytest.approx(25.75, abs=0.4)
    page.select_option("#currency", "us")  # which has no "2 euro"
    assert {r["name_chosen"] for r in table(page)} == {"False"}


def test_the_mouse_adds_redraws_and_splits_coins_and_undoes_it_all(page, tray):
    add(page, ("tray.jpg", encoded(tray, "JPEG", quality=95)), kind="image/jpeg")
    shows(page, 6)
    found = table(page)
    for number in (1, 2, 3):
        page.get_by_label(f"Remove coin {number}").click()
    button(page, "Add coin").click()
    page.mouse.click(*on_screen(page, 120, 100))
    drag(page, circle(312, 118, 86, 12).tolist())
    drag(page, [(440, 105), (500, 105), (562, 107)])
    shows(page, 6)
    added = table(page)[3:]
    assert [r["id"] for r in added] == ["7", "8", "9"]
    assert circles(added) == pytest.approx(np.array(SIX[:3]), abs=SNAP_ERROR)

    # Two coins in one outline, drawn with snapping off, are then split.
    page.get_by_label("Remove coin 5").click()
    row(page, 4).locator("th").click()
    button(page, "Redraw").click()
    page.uncheck("#snap")
    drag(page, [(60, 270), (390, 270), (390, 400), (60, 400)])
    shows(page, 5)
    assert float(table(page)[0]["area_px"]) == pytest.approx(330 * 130, rel=0.02)
    page.mouse.click(*on_screen(page, 220, 330))
    button(page, "Split").click()
    page.check("#snap")
    for x, y, _ in SIX[3:5]:
        page.mouse.click(*on_screen(page, x, y))
    shows(page, 6)
    halves = [r for r in table(page) if r["id"] in ("4", "10")]
    assert circles(halves) == pytest.approx(np.array(SIX[3:5]), abs=SNAP_ERROR)

    press(page, *["Control+z"] * 9)
    assert table(page) == found
    press(page, "Control+Shift+z")
    shows(page, 5)
    button(page, "Discard corrections").click()
    shows(page, 6)


def test_the_keyboard_reaches_any_coin_and_keeps_its_place(page, tray_png):
    add(page, ("tray.png", tray_png))
    shows(page, 6)
    press(page, "5", "ArrowUp", "ArrowRight")
    expect(page.locator("#card-title")).to_have_text("Coin 3")
    press(page, "Enter", *"23.25", "Enter")
    expect(row(page, 3)).to_contain_text("23.25 mm")
    expect(page.locator("#stage")).to_be_focused()
    press(page, "ArrowDown", "Delete")
    expect(row(page, 6)).to_contain_text("removed")
    press(page, "ArrowLeft", "r", "]", "Enter")
    shows(page, 5)
    assert circles(table(page))[4] == pytest.approx(SIX[4], abs=SNAP_ERROR)
    assert page.locator("#rows [tabindex='0'], #rows button:not([tabindex])").count() == 1

    # The marker stops at the picture's edge, which is 310 px from its centre.
    press(page, "m", "Enter", *["Shift+ArrowRight"] * 30, "Enter", *"62", "Enter")
    expect(page.locator("#scale-text")).to_contain_text("5.00 px a mm")
    expect(page.locator("#stage")).to_be_focused()


def test_a_scale_belongs_to_its_photo_unless_the_camera_is_fixed(page, tray, tray_png):
    def sizes():
        return {r["file"]: r["diameter_mm"] for r in table(page, "CSV of all") if r["id"] == "1"}

    for name, millimetres in (("a", "25.75"), ("b", "30.00")):
        add(page, (name, tray_png))
        shows(page, 6)
        expect(row(page, 1)).to_contain_text("px")
        set_scale(page, 1, millimetres)
    add(page, ("c", tray_png), ("small", encoded(tray[:230])))
    assert sizes() == {"a": "25.75", "b": "30.0", "c": "", "small": ""}
    button(page, "6 coins a").click()
    page.check("#fixed")
    add(page, ("d", tray_png))
    lent = sizes()
    assert (lent["b"], lent["small"]) == ("30.0", "")
    assert [float(lent[name]) for name in "acd"] == pytest.approx([25.75] * 3, abs=0.1)


def test_photos_are_counted_and_downloaded_together_and_can_be_removed(page, tray, tray_png):
    pages = encoded(tray, "TIFF", save_all=True, append_images=[Image.fromarray(tray[:230])])
    add(page, ("銭.png", tray_png), ("銭.png", tray_png), ("bad", b"%PDF"), ("two.tif", pages))
    expect(page.locator("#all-count")).to_have_text("4 photos: 21 coins")
    expect(page.locator("#all-total")).to_have_text("1 failed and left out")
    button(page, "Remove this photo").click()
    expect(page.locator("#all-count")).to_have_text("3 photos: 15 coins")
    button(page, "Bring it back").click()
    with zipfile.ZipFile(download(page, "ZIP of all")) as archive:
        assert archive.testzip() is None
        rows = csv_rows(archive.read("coins.csv"))
        assert decoded(archive.read("4-two-2/mask.png")).shape == (230, 620)
        assert (
            len(archive.namelist()) == 1 + 21 + 2 * 4 and "1-銭/coin-006.png" in archive.namelist()
        )
    photos = [("銭.png", "1"), ("銭 (2).png", "1"), ("two.tif", "1"), ("two.tif", "2")]
    assert [(r["file"], r["page"]) for r in rows] == [p for p in photos for _ in range(6)][:21]


def test_a_service_that_fails_or_stalls_never_leaves_a_wrong_figure(page, tray_png):
    page.clock.install()
    add(page, ("tray.png", tray_png))
    page.select_option("#currency", "euro")
    expect(page.locator("#total")).to_contain_text("EUR")
    page.route("**/v1/*", lambda route: route.fulfill(status=502, body="<html>"))
    page.get_by_label("Remove coin 1").click()
    expect(page.locator("#total")).to_have_text("Total not known")
    expect(page.locator("#count")).to_have_text("5 coins")
    page.unroute("**/v1/*")
    button(page, "Try again").click()
    expect(page.locator("#total")).to_contain_text("EUR")

    held, place = [], row(page, 3).bounding_box()
    page.route("**/v1/coins*", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/v1/coins*"):
        page.get_by_label("Remove coin 2").click()
    expect(page.locator("#progress")).to_be_visible()
    assert row(page, 3).bounding_box() == place
    page.get_by_label("Remove coin 3").click()
    expect(page.locator("#count")).to_have_text("3 coins")
    expect(page.locator("#total")).to_have_text("Total …")
    page.clock.fast_forward(10_000)
    button(page, "Try again").click()
    shows(page, 3)
    rows = table(page)
    assert [r["id"] for r in rows] == ["4", "5", "6"]
    total = sum(float(r["value"] or 0) for r in rows)
    expect(page.locator("#total")).to_contain_text(f"Total {total:.2f} EUR")


def test_after_any_corrections_and_failures_the_table_is_the_spreadsheet(page, tray_png):
    add(page, ("tray.png", tray_png))
    shows(page, 6)
    dice, luck = random.Random(1), random.Random(2)
    page.route("**/v1/coins*", lambda r: r.abort() if luck.random() < 0.4 else r.continue_())
    steps = [["Delete"], ["r", "Enter"], ["Control+z"], ["Control+y"], ["Enter", *"20", "Enter"]]
    for _ in range(3):
        for _ in range(5):
            press(page, "Escape", "ArrowRight", dice.choice(["ArrowDown", "ArrowLeft", "ArrowUp"]))
            press(page, *dice.choice(steps))
        rows = table(page)
        sizes = [
            f"{float(r['diameter_mm']):.2f} mm" if r["diameter_mm"] else re.compile("px")
            for r in rows
        ]
        expect(page.locator("#count")).to_contain_text(f"{len(rows)} coin")
        expect(page.locator("#rows tr:not(.removed) th")).to_have_text([r["id"] for r in rows])
        expect(page.locator("#rows tr:not(.removed) td:nth-child(2)")).to_have_text(sizes)


def test_the_work_and_the_key_outlast_a_reload_until_they_are_cleared(browser, tmp_path, tray_png):
    def give(key):
        page.fill("#key", key)
        press(page, "Enter")

    with (
        Service(tmp_path, "--workers", "1", "--api-key", "ключ") as service,
        opened(browser, service.url) as page,
    ):
        add(page, ("tray.png", tray_png))
        give("鍵")
        expect(page.locator("#key-form")).to_contain_text("not accepted")
        give("ключ")
        shows(page, 6)
        page.get_by_label("Remove coin 2").click()
        set_scale(page, 1, "25.75")
        before = table(page)
        page.reload()
        shows(page, 5)
        expect(page.locator("#picture")).to_have_js_property("naturalWidth", 620)

        page.route("**/v1/bundle*", lambda route: route.fulfill(status=401), times=1)
        button(page, "CSV").click()
        with page.expect_download() as pending:
            give("ключ")
        assert csv_rows(pending.value.path().read_bytes()) == before

        page.once("dialog", lambda dialog: dialog.accept())
        button(page, "Clear everything").click()
        page.reload()
        expect(page.locator("#key-form")).to_contain_text("needs its key")
        expect(page.locator("#welcome")).to_be_visible()


def test_on_a_phone_all_is_in_sight_and_fingers_correct_and_zoom(phone, tray):
    large = Image.fromarray(tray).resize((1860, 1380))
    add(phone, ("bad", b"%PDF"), ("large.tif", encoded(large, "TIFF")))
    expect(phone.get_by_role("alert")).to_contain_text("PDF")
    expect(phone.get_by_role("alert")).to_be_in_viewport(ratio=1)
    button(phone, "6 coins large.tif").tap()
    shows(phone, 6)
    for x, y, diameter in np.array(SIX[::-1]) * 3:
        (left, top), (right, bottom) = (
            on_screen(phone, x + side, y + side) for side in (-diameter / 2, diameter / 2)
        )
        phone.touchscreen.tap(*on_screen(phone, x, y))
        expect(phone.locator("#card")).to_be_in_viewport(ratio=1)
        card = phone.locator("#card").bounding_box()
        across = max(card["x"] - right, left - card["x"] - card["width"])
        down = max(card["y"] - bottom, top - card["y"] - card["height"])
        assert 0 < max(across, down) < 20
        button(phone, "Close").tap()
    phone.touchscreen.tap(*on_screen(phone, 930, 680))
    button(phone, "Add a coin here").tap()
    expect(phone.locator("#count")).to_have_text("7 coins")
    button(phone, "Undo").tap()
    shows(phone, 6)
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390

    x, y = on_screen(phone, 930, 690)
    before = on_screen(phone, 1030, 690)[0] - x
    touch = phone.context.new_cdp_session(phone)
    for kind, gap in (("Start", 20), ("Move", 80), ("Move", 160), ("End", 0)):
        points = [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1) if gap]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(phone.locator("#sharp")).to_have_js_property("naturalWidth", 1860)
    assert on_screen(phone, 1030, 690) == pytest.approx([x + 8 * before, y], abs=3)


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
    shows(page, 6)
