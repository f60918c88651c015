"""`coinseg review`, on a real results folder."""

import re
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from tests.browsing import button, chromium, needs_chromium, on_screen, opened, press, shows
from tests.helpers import COINSEG, coinseg, csv_rows, decoded, encoded, wait_until

ODD_NAME = "box #1/<b>銭 &.png"


@pytest.fixture(scope="module")
def results(tmp_path_factory, tray, tray_png):
    root = tmp_path_factory.mktemp("review")
    (root / "scans/box #1").mkdir(parents=True)
    for name, data in {"a.png": tray_png, ODD_NAME: tray_png, "z.png": encoded(tray[:230])}.items():
        (root / "scans" / name).write_bytes(data)
    (root / "private.png").write_bytes(tray_png)
    coinseg("segment", root / "scans", "--out", root / "out", "--expect", 6, "--px-per-mm", 5)
    return root / "out"


@contextmanager
def reviewing(results):
    command = [*COINSEG, "review", results, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield url, client, process
        finally:
            process.terminate()


def ids_in_table(results, name):
    rows = csv_rows((results / "coins.csv").read_bytes())
    return [int(row["id"]) for row in rows if row["file"] == name]


@needs_chromium
def test_a_curator_corrects_and_accepts_and_the_folder_follows(results):
    def cutouts():
        return len([path for path in results.rglob("*.png") if "coin-" in path.name])

    before = cutouts()
    with chromium() as browser:
        with reviewing(results) as (url, _, process), opened(browser, url) as page:
            shows(page, 3)  # the photo that lacks coins comes first
            expect(page.locator("#reasons")).to_contain_text("expected 6")
            expect(page.locator("#left")).to_have_text("3 of 3 photos left")
            expect(page.locator("#accept")).to_be_enabled()
            page.get_by_label("Remove coin 2").click()
            press(page, "Space")
            expect(page.locator("#left")).to_have_text("2 of 3 photos left")
            wait_until(
                lambda: page.wait_for_timeout(50) or ids_in_table(results, "z.png") == [1, 3]
            )
            assert cutouts() == before - 1

            page.fill("#filter", "銭")
            press(page, "Enter")
            shows(page, 6)
            # Only the save is to fail, and not a read that happens to come first.
            page.route(
                "**/review/coins*",
                lambda route: route.abort() if route.request.method == "PUT" else route.fallback(),
            )
            press(page, "1", "Delete")
            expect(page.get_by_role("alert")).to_contain_text(f"{ODD_NAME}: Not saved")
            page.unroute("**/review/coins*")
            button(page, "Try again").click()
            button(page, "Add coin").click()
            page.mouse.click(*on_screen(page, 110, 110))
            expect(page.locator("#saved")).to_have_text("Everything is saved")
            page.reload()
            expect(page.locator("#rows th")).to_have_text(["2", "3", "4", "5", "6", "7"])
        assert process.returncode == 0
        assert ids_in_table(results, ODD_NAME) == [2, 3, 4, 5, 6, 7]

        with reviewing(results) as (url, _, _), opened(browser, url) as page:
            expect(page.locator("#left")).to_have_text("2 of 3 photos left")
            button(page, "✓ 2 coins z.png").click()
            button(page, "Discard corrections").click()
            shows(page, 3)
            expect(page.locator("#left")).to_have_text("3 of 3 photos left")
    assert ids_in_table(results, "z.png") == [1, 2, 3]


def test_it_answers_only_its_own_page_and_only_about_its_job(results):
    with reviewing(results) as (url, client, process):
        listening = [c for c in psutil.Process(process.pid).net_connections() if not c.raddr]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        photo = {"file": "a.png", "page": 1}
        assert decoded(client.get("/review/full", params=photo).content).shape == (460, 620, 3)
        seen = client.get("/review/coins", params=photo).json()
        change = {"version": seen["version"], "coins": seen["result"]["coins"][:2]}
        for headers in (
            {"Host": "other.example"},
            {"Host": "localhost.other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert client.get("/review/preview", params=photo, headers=headers).status_code == 403
            refused = client.put("/review/coins", params=photo, json=change, headers=headers)
            assert refused.status_code == 403
        for file in ("../private.png", str(results.parent / "private.png"), "coins.csv"):
            reply = client.get("/review/preview", params={"file": file, "page": 1})
            assert reply.status_code == 422 and "not a photo of this job" in reply.text
        assert client.get("/coins.csv").status_code == 404
        assert client.put("/review/coins", params=photo, json=change | {"coins": [{}]}).is_error
        assert client.get("/review/coins", params=photo).json() == seen

        # A second tab, which has not seen the first one's change, may not write over it.
        saved = client.put("/review/coins", params=photo, json=change, headers={"Origin": url})
        stale = client.put("/review/coins", params=photo, json=change | {"coins": []})
        assert (saved.status_code, stale.status_code) == (200, 409)
        wait_until(lambda: ids_in_table(results, "a.png") == [1, 2])
        assert (
            client.get("/review/coins", params=photo).json()["version"] == saved.json()["version"]
        )
        said = coinseg("review", results, "--port", url.split(":")[-1], status=1)
        assert "another --port" in said
