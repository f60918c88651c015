import http.client
import io
import json
import os
import re
import shutil
import signal
import socket
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import numpy as np
import onnx
import psutil
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from segmentation import pretrained, render
from segmentation.datasets.synthetic.trays import draw_tray, grid
from tests import helpers
from tests.helpers import Service, coinseg, csv_rows, decoded, encoded, wait_until
from tests.test_images import png_header


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """One worker, low limits and a key, in a pod with Services coinseg and coinseg-model."""
    folder = tmp_path_factory.mktemp("strict")
    env = {
        "COINSEG_API_KEY": "sesame\n",
        "COINSEG_MAX_BYTES": "200000",
        "COINSEG_CORS_ORIGINS": "http://localhost:3000",
        "COINSEG_MODEL": str(shutil.copy(pretrained.INT8_MODEL, folder / "model.onnx")),
        "COINSEG_PORT": "tcp://127.0.0.1:80",
        "COINSEG_PORT_80_TCP_PORT": "80",
        "COINSEG_SERVICE_HOST": "127.0.0.1",
        "COINSEG_MODEL_PORT": "tcp://127.0.0.1:80",
        "COINSEG_MODEL_SERVICE_PORT_HTTP": "80",
    }
    flags = ("--workers", 1, "--queue", 2, "--max-pixels", 300_000, "--upload-timeout", 2)
    with Service(folder, *flags, env=env) as service:
        service.client.headers["Authorization"] = "Bearer sesame"
        yield service


@pytest.fixture(scope="module")
def noise():
    """A request for an overlay that is more than the system's socket buffers hold."""
    image = encoded(np.random.default_rng(0).integers(0, 256, (4000, 5000, 3), np.uint8), "JPEG")
    form = httpx.Request("POST", "/", files={"image": image}, data={"coins": "[]"})
    headers = "".join(f"{name}: {value}\r\n" for name, value in form.headers.items())
    return f"POST /v1/overlay HTTP/1.1\r\nHost: a\r\n{headers}\r\n".encode() + form.read()


def connect(service, sent=b""):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    connection.sendall(sent)
    return connection


def begin_upload(service, length):
    head = f"POST /v1/coins HTTP/1.1\r\nHost: a\r\nX-API-Key: sesame\r\nContent-Length: {length}"
    return connect(service, f"{head}\r\n\r\nx".encode())


def status_from(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        reply.read()
        return reply.status


def in_hand(service, pool, image, count):
    """The replies to come, once the service holds that many requests, in order."""
    replies = []
    for _ in range(count):
        replies.append(pool.submit(service.post, "/v1/coins", content=image))
        wait_until(lambda: service.metric("coinseg_in_hand") == len(replies))
    return replies


@contextmanager
def suspended(service):
    (worker,) = workers_of(service)
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def workers_of(service):
    children = psutil.Process(service.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def test_the_mask_comes_from_a_form_or_a_raw_body(service, segmenter, tray_png):
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # what curl --data-binary says
    for request in (
        {"files": {"image": tray_png}},
        {"content": tray_png},
        {"content": tray_png, "headers": form},
    ):
        reply = service.post("/v1/mask", **request)
        assert (reply.headers["content-type"], reply.headers["x-coin-count"]) == ("image/png", "6")
        assert (decoded(reply.content) == segmenter.segment(tray_png).mask).all()


def test_the_raw_mask_is_served(service, segmenter, tray_png):
    reply = service.post("/v1/mask?raw=true", content=tray_png)
    assert (decoded(reply.content) == segmenter.segment(tray_png, raw=True).raw_classes).all()


def test_http_gives_the_same_bytes_as_python(service, segmenter, tray_png):
    outputs = "mask,labels,overlay,preview,json,csv,coco,crops"
    query = {"px_per_mm": 5, "currency": "euro", "exclude": [2]}
    expected = dict(render(segmenter.segment(tray_png, **query), outputs, "tray.png"))
    upload = {"files": {"image": ("tray.png", tray_png)}}
    bundle = zipfile.ZipFile(
        io.BytesIO(
            service.post("/v1/bundle", params=query | {"outputs": outputs}, **upload).content
        )
    )
    assert {name: bundle.read(name) for name in bundle.namelist()} == expected
    for route, name in (("coins", "coins.json"), ("overlay", "overlay.jpg"), ("csv", "coins.csv")):
        assert service.post(f"/v1/{route}", params=query, **upload).content == expected[name]


def test_a_file_name_reaches_the_table_and_nothing_else(service, tray_png):
    reply = service.post("/v1/crops", files={"image": ("=../../銭.png", tray_png)})
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    assert archive.namelist() == [*(f"coin-00{n}.png" for n in range(1, 7)), "coins.csv"]
    assert csv_rows(archive.read("coins.csv"))[0]["file"].endswith("銭.png")
    assert "銭" not in str(reply.headers) + service.log.read_text()


def test_bad_requests_get_a_4xx_that_names_the_cause(service, tray, tray_png):
    pages = encoded(tray, "TIFF", save_all=True, append_images=[Image.fromarray(tray)])
    broken_form = {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}
    for path, request, status, cause in [
        ("coins", {"content": b"hello"}, 400, "not an image"),
        ("coins", {}, 400, "empty"),
        ("mask", {"content": tray_png[:5000]}, 400, "truncated"),
        ("coins", broken_form, 400, "multipart"),
        ("coins", {"content": png_header(20_000, 20_000)}, 413, "megapixels"),
        ("coins", {"content": pages}, 422, "2 pages"),
        ("coins", {"files": {"file": tray_png}}, 422, "named image"),
        ("coins", {"files": {"image": tray_png}, "data": {"dpi": "600"}}, 422, "query parameters"),
        ("coins?dpi=-1", {"content": tray_png}, 422, "dpi"),
        ("coins?dip=1", {"content": tray_png}, 422, "dip"),
        ("bundle?outputs=mask,pdf", {"content": tray_png}, 422, "pdf"),
    ]:
        reply = service.post(f"/v1/{path}", **request)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_a_large_upload_arrives_whole_as_a_form_or_raw(service, segmenter):
    tiff = encoded(draw_tray((1500, 2000), grid(3, 4, 300, 480)), "TIFF")
    ((_, expected),) = render(segmenter.segment(tiff), "json")
    assert service.post("/v1/coins", content=tiff).content == expected
    for name in ("scan.tif", None):
        assert service.post("/v1/coins", files={"image": (name, tiff)}).content == expected


@pytest.mark.parametrize("end", [b"", b"\r\n--b--\r\n"], ids=["cut short", "no image"])
def test_refused_forms_are_not_kept_in_memory(service, end):
    head = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    form, process = head + bytes(60_000_000) + end, psutil.Process(service.process.pid)
    before = process.memory_info().rss
    for _ in range(5):
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        assert service.post("/v1/coins", content=form, headers=headers).is_client_error
    wait_until(lambda: process.memory_info().rss < before + len(form) / 2, 5)


def test_the_model_route_says_what_is_really_in_use(service, segmenter):
    model = service.get("/v1/model").json()
    assert (model["device"], model["checksum"]) == (
        segmenter.network.device,
        segmenter.network.checksum,
    )
    assert 0 < model["alpha"] < 1 and 0 < model["beta"] < 1
    assert model["limits"]["pixels"] > 140e6


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_link_within_the_service_and_so_work_under_a_path_prefix(service, page):
    links = re.findall(r"""(?:href=|src=|url: )["']([^"'#]+)""", service.get(page).text)
    assert len(links) >= 4 and "://" not in service.get("/docs").text
    for link in links:
        assert not link.startswith("/") and service.get(link).is_success, link
    assert service.get("/docs-openapi.json").json()["servers"] == [{"url": "."}]


def test_results_under_concurrency_equal_one_clients_and_are_all_counted(service, tray):
    images = [encoded(np.roll(tray, shift, axis=1)) for shift in range(8)]
    alone = [service.post("/v1/coins", content=image).content for image in images]
    before = service.metric('coinseg_stage_seconds_count{stage="network"}')
    with ThreadPoolExecutor(8) as pool:
        together = list(
            pool.map(lambda image: service.post("/v1/coins", content=image).content, images * 3)
        )
    assert together == alone * 3
    assert service.metric('coinseg_stage_seconds_count{stage="network"}') == before + 24


def test_replies_carry_timings_and_a_request_id_that_is_logged(service, tray_png):
    reply = service.post("/v1/coins", content=tray_png, headers={"X-Request-ID": "tray-7"})
    assert reply.headers["x-request-id"] == "tray-7"
    assert all(
        f"{stage};dur=" in reply.headers["server-timing"]
        for stage in ("decode", "predict", "encode")
    )
    wait_until(lambda: "tray-7 POST /v1/coins 200" in service.log.read_text())


def test_it_listens_on_loopback_and_opens_no_other_connection(service, tray_png):
    service.post("/v1/coins", content=tray_png)
    processes = [psutil.Process(service.process.pid), *workers_of(service)]
    ends = {
        end.ip for p in processes for c in p.net_connections() for end in (c.laddr, c.raddr) if end
    }
    assert ends == {"127.0.0.1"}


def test_slow_and_vanished_clients_hold_nothing(service, tray_png):
    with ExitStack() as stack:
        for _ in range(80):
            stack.enter_context(begin_upload(service, 10_000))
        assert service.post("/v1/coins", content=tray_png).status_code == 200
    wait_until(lambda: service.metric("coinseg_claimed_bytes") == 0)


def test_a_killed_worker_is_replaced(service, tray_png):
    for worker in workers_of(service):
        worker.kill()
    wait_until(lambda: service.post("/v1/coins", content=tray_png).status_code == 200)


def test_a_killed_service_leaves_no_worker(tmp_path):
    with Service(tmp_path, "--workers", 2) as service:
        workers = workers_of(service)
        service.process.kill()
        assert len(workers) == 2 and not psutil.wait_procs(workers, 20)[1]


def test_a_pattern_of_100_000_dots_ends(service):
    y, x = np.indices((3800, 3800), np.float32) % 12 - 5.5
    reply = service.post(
        "/v1/coins", content=encoded(np.where(np.hypot(x, y) < 5, 170, 30).astype(np.uint8))
    )
    assert reply.status_code == 413 or reply.json()["count"] == 0


def test_an_unread_reply_counts_against_the_budget_until_it_is_dropped(tmp_path, noise):
    with Service(tmp_path, "--workers", 1, "--upload-timeout", 3) as service:
        with connect(service, noise) as connection, http.client.HTTPResponse(connection) as reply:
            reply.begin()
            whole = reply.read()
        wait_until(lambda: service.metric("coinseg_claimed_bytes") == 0)
        assert decoded(whole).shape == (4000, 5000, 3)
        with connect(service, noise) as connection:
            connection.recv(1, socket.MSG_PEEK)
            assert service.metric("coinseg_claimed_bytes") == len(whole)
            wait_until(lambda: service.metric("coinseg_claimed_bytes") == 0)
            with connection.makefile("rb") as rest, suppress(ConnectionResetError):
                assert len(rest.read()) < len(whole)


def test_limits_key_and_origins_come_from_flags_and_the_environment(strict, tray_png):
    with httpx.Client(base_url=strict.url, trust_env=False) as stranger:
        paths = ("/v1/model", "/metrics", "/health/live", "/")
        assert [stranger.get(path).status_code for path in paths] == [401, 401, 200, 200]
        assert stranger.post("/v1/coins", headers={"X-API-Key": "x"}).status_code == 401
    for origin, allowed in (("http://localhost:3000", True), ("http://localhost:4000", False)):
        reply = strict.post("/v1/coins", content=tray_png, headers={"Origin": origin})
        assert reply.is_success and ("access-control-allow-origin" in reply.headers) == allowed
    for body in (bytes(200_001), iter([bytes(50_000)] * 5), png_header(600, 600)):
        assert strict.post("/v1/coins", content=body).status_code == 413
    assert "sesame" not in strict.log.read_text()


@pytest.mark.parametrize("key", ["", " "])
def test_an_empty_key_stops_the_start(key):
    env = os.environ | {"COINSEG_API_KEY": key}
    assert "COINSEG_API_KEY" in coinseg("serve", "--port", 0, status=2, env=env, timeout=60)


def test_a_stalled_upload_times_out_and_a_huge_one_is_refused_unread(strict):
    for length, status in ((10_000, b"408"), (10**10, b"413")):
        with begin_upload(strict, length) as connection:
            assert connection.recv(100).split()[1] == status


def test_a_client_that_never_finishes_a_request_is_dropped_and_an_idle_one_is_kept(strict):
    whole, half = b"GET /health/live HTTP/1.1\r\nHost: a\r\n\r\n", b"GET / HTTP/1.1\r\nHo"
    with ExitStack() as stack:
        idle, again = (stack.enter_context(connect(strict, whole)) for _ in range(2))
        refused = stack.enter_context(begin_upload(strict, 10**10))
        for connection, status in ((idle, 200), (again, 200), (refused, 413)):
            assert status_from(connection) == status
        again.sendall(half)
        refused.sendall(b"more")
        fresh = [stack.enter_context(connect(strict, sent)) for sent in (b"", half)]
        for connection in (*fresh, again, refused):
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""
        time.sleep(5)  # uvicorn's own keep-alive
        idle.sendall(whole)
        assert status_from(idle) == 200


@pytest.mark.skipif(sys.platform != "linux", reason="limits open files with a POSIX shell")
def test_more_silent_clients_than_open_files_leave_the_probes_up(tmp_path, monkeypatch):
    limited = ["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", *helpers.COINSEG]
    monkeypatch.setattr(helpers, "COINSEG", limited)
    with Service(tmp_path, "--workers", 1) as service, ExitStack() as stack:
        for _ in range(20):
            for _ in range(10):
                stack.enter_context(connect(service))
            with connect(service, b"GET /health/ready HTTP/1.1\r\nHost: a\r\n\r\n") as probe:
                assert status_from(probe) == 200


def test_a_worker_that_dies_at_work_costs_that_request_alone(strict, tray_png):
    with ThreadPoolExecutor(2) as pool:
        (worker,) = workers_of(strict)
        worker.suspend()
        replies = in_hand(strict, pool, tray_png, 2)
        worker.kill()
        assert [reply.result().status_code for reply in replies] == [503, 200]


def test_a_hung_worker_gives_504_and_is_replaced(tmp_path, tray_png):
    with Service(tmp_path, "--workers", 1, "--work-timeout", 3) as service:
        (worker,) = workers_of(service)
        worker.suspend()
        reply = service.post("/v1/coins", content=tray_png)
        assert reply.status_code == 504 and "3 seconds" in reply.json()["detail"]
        wait_until(lambda: service.post("/v1/coins", content=tray_png).is_success)


def test_it_is_unready_while_no_worker_can_start_and_recovers_by_itself(strict, tray_png):
    model = strict.log.with_name("model.onnx")
    away = model.rename(model.with_suffix(".away"))
    with ThreadPoolExecutor(3) as pool:
        (worker,) = workers_of(strict)
        worker.suspend()
        replies = in_hand(strict, pool, tray_png, 2)
        worker.kill()
        assert [reply.result().status_code for reply in replies] == [503, 503]
    assert [strict.get(f"/health/{p}").status_code for p in ("ready", "live")] == [503, 200]
    assert "No worker" in strict.post("/v1/coins", content=tray_png).text
    assert "Cannot read the model" in strict.log.read_text()
    away.rename(model)
    wait_until(lambda: strict.get("/health/ready").is_success)
    assert strict.post("/v1/coins", content=tray_png).is_success


def test_past_the_queue_the_reply_is_503_while_the_probes_answer(strict, tray_png):
    with ThreadPoolExecutor(2) as pool, suspended(strict):
        replies = in_hand(strict, pool, tray_png, 2)
        excess = strict.post("/v1/coins", content=tray_png)
        assert (excess.status_code, excess.headers["retry-after"]) == (503, "1")
        assert strict.get("/health/ready").status_code == 200
    assert [reply.result().status_code for reply in replies] == [200, 200]


def test_past_the_memory_the_reply_is_503_and_sigterm_finishes_what_is_in_hand(tmp_path, tray_png):
    large = encoded(np.zeros((1500, 2000), np.uint8))
    with Service(tmp_path, "--workers", 1, "--memory-mb", 20) as service:
        workers = workers_of(service)
        with ThreadPoolExecutor(2) as pool, suspended(service):
            replies = in_hand(service, pool, tray_png, 2)
            excess = service.post("/v1/coins", content=large)
            assert (excess.status_code, excess.headers["retry-after"]) == (503, "1")
            for process in (service.process, *workers):
                process.send_signal(signal.SIGTERM)
            wait_until(lambda: "Shutting down" in service.log.read_text())
        assert [reply.result().status_code for reply in replies] == [200, 200]
        assert not psutil.wait_procs(workers, 20)[1]


def test_stalled_clients_do_not_hold_sigterm(tmp_path, noise):
    with Service(tmp_path, "--workers", 1, "--upload-timeout", 600) as service:
        with (
            connect(service, noise) as reader,
            begin_upload(service, 10_000),
        ):
            reader.recv(1, socket.MSG_PEEK)
            service.process.terminate()
            service.process.wait(50)
        assert "graceful shutdown exceeded" not in service.log.read_text()


def test_a_bad_model_stops_the_start_with_its_cause(tmp_path):
    (tmp_path / "corrupt.onnx").write_bytes(pretrained.INT8_MODEL.read_bytes()[:9999])
    model = onnx.load(pretrained.INT8_MODEL)
    for name, metadata in (
        ("foreign", {}),
        ("future", {"coinseg": json.dumps({"format_version": 99})}),
    ):
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / f"{name}.onnx")
    causes = {
        "missing": "Cannot read",
        "corrupt": "corrupt or not",
        "foreign": "not a coinseg model",
        "future": "newer coinseg",
    }
    for name, cause in causes.items():
        assert cause in coinseg(
            "serve", "--workers", 1, "--model", tmp_path / f"{name}.onnx", status=1, timeout=60
        )


def test_cuda_never_falls_back_silently():
    said = coinseg(
        "serve",
        "--device",
        "cuda",
        "--workers",
        1,
        status=1,
        timeout=60,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert "Cannot run on CUDA" in said


def test_no_request_from_the_spec_gives_a_500(service, tray_png):
    checks = [
        schemathesis.checks.not_a_server_error,
        schemathesis.checks.response_schema_conformance,
    ]
    schema = schemathesis.openapi.from_url(f"{service.url}/openapi.json")

    @settings(max_examples=150)
    @given(st.one_of(*(schema.as_strategy(mode) for mode in schemathesis.GenerationMode)))
    def call(case):
        case.call_and_validate(checks=checks)
        if case.method == "POST":  # again with a real image, so that the options reach the workers
            case.body, case.media_type = tray_png, "application/octet-stream"
            case.call_and_validate(checks=checks)

    call()
