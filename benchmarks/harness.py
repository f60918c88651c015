"""Servers on loopback, a light client, and photos to send."""

import http.client
import io
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil
from joblib import cpu_count
from PIL import Image

from segmentation.datasets.synthetic.trays import draw_tray, grid

CORES = cpu_count()
COINSEG = [sys.executable, "-m", "segmentation"]
OURS = [*COINSEG, "serve"]
HOUGH = [sys.executable, "-m", "uvicorn", "benchmarks.hough:app", "--workers", str(CORES)]
FORM = {"Content-Type": "multipart/form-data; boundary=coinseg-benchmark"}


@dataclass
class Answer:
    status: int
    seconds: float
    stages: dict
    count: str | None


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def ask(self, path, photo=None):
        """A new connection each time, so that no worker of a server is left without clients."""
        body = photo and (
            b"--coinseg-benchmark\r\n"
            b'Content-Disposition: form-data; name="image"; filename="photo"\r\n\r\n'
            b"%b\r\n--coinseg-benchmark--\r\n" % photo
        )
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        began = time.perf_counter()
        try:
            connection.request("POST" if body else "GET", path, body, FORM)
            reply = connection.getresponse()
            reply.read()
        finally:
            connection.close()
        timings = (
            part.split(";dur=") for part in reply.getheader("server-timing", "").split(", ") if part
        )
        return Answer(
            reply.status,
            time.perf_counter() - began,
            {k: float(v) for k, v in timings},
            reply.getheader("x-coin-count"),
        )

    def flood(self, path, photos, clients):
        """The answers, and the seconds that all took together."""
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            answers = list(pool.map(lambda photo: self.ask(path, photo), photos))
        return answers, time.perf_counter() - began

    def rate(self, path, photos):
        """Photos a second, flat out."""
        answers, seconds = self.flood(path, photos, 4 * CORES)
        assert {answer.status for answer in answers} == {200}
        return len(photos) / seconds

    def megabytes(self):
        """Resident memory of all its processes; shared pages count in each."""
        root = psutil.Process(self.process.pid)
        return sum(p.memory_info().rss for p in (root, *root.children(recursive=True))) / 1e6

    @contextmanager
    def watching(self, look, every=0.05):
        seen, done = [], threading.Event()

        def watch():
            while not done.wait(every):
                seen.append(look())

        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield seen
        finally:
            done.set()
            thread.join()


@contextmanager
def running(command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [*command, "--port", str(port)], cwd=Path(__file__).parent.parent, **quiet
    )
    server = Server(process, port)
    try:
        for _ in range(6000):
            try:
                server.ask("/health/ready")
                break
            except ConnectionError:
                time.sleep(0.01)
        yield server
    finally:
        process.terminate()
        process.wait()


def as_jpeg(rgb, grain=0.0, quality=90):
    """`grain` adds a camera's noise, without which a large JPEG decodes unrealistically fast."""
    if grain:
        noise = (
            np.random.default_rng(0).normal(0, grain, (len(rgb), rgb.shape[1], 1)).astype(np.int16)
        )
        rgb = (rgb + noise).clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def saved_as(jpeg, kind):
    file = io.BytesIO()
    Image.open(io.BytesIO(jpeg)).save(file, kind)
    return file.getvalue()


def sheet(megapixels, rows, columns, grain=0.0):
    """A 4:3 scan with a grid of coins."""
    height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
    pitch = min(height / rows, height * 4 / 3 / columns)
    return as_jpeg(
        draw_tray(
            (height, height * 4 // 3), grid(rows, columns, 0.8 * pitch, pitch), 1, (40, 70, 120)
        ),
        grain,
    )
