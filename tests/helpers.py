import csv
import io
import os
import socket
import subprocess
import sys
import time

import httpx
import numpy as np
from PIL import Image

from segmentation.datasets.synthetic.trays import draw_tray

COINSEG = [sys.executable, "-m", "segmentation"]
# At 5 px a mm these are 2 euro, 1 cent, 1 euro, 2 cent, 20 cent and a coin of no currency.
SIX = [
    (110, 110, 128.75), (310, 120, 81.25), (500, 105, 116.25),
    (120, 340, 93.75), (320, 330, 111.25), (510, 345, 145.0),
]  # fmt: skip


def six_coins():
    return draw_tray((460, 620), SIX, seed=1, paper=(15, 22, 60))


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def decoded(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def coinseg(*arguments, status=0, **options):
    done = subprocess.run(
        [*COINSEG, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    """A real `coinseg serve` on loopback."""

    def __init__(self, folder, *flags, env=None):
        self.port, self.log = free_port(), folder / "service.log"
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.get, self.post = self.client.get, self.client.post
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*COINSEG, "serve", "--port", str(self.port), *map(str, flags)],
                stderr=log, env=os.environ | (env or {}),
            )  # fmt: skip

    def __enter__(self):
        wait_until(self._is_ready)
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.wait(70)

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.get("/health/ready").is_success
        except httpx.TransportError:
            return False

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))
