"""What a 12 MP file's format costs over HTTP, beside what the quickest library's decode must."""

import io
import sys
import timeit
from contextlib import suppress
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pi_heif
import tifffile
from PIL import Image

from benchmarks.harness import OURS, as_jpeg, running, saved_as, sheet
from segmentation.imaging.decoding import open_image
from segmentation.tuning import tune_process

TRIES = 7
DECODERS = {
    "Pillow": lambda data: Image.open(io.BytesIO(data)).load(),
    "OpenCV": lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR).shape,
    "libpng": imagecodecs.png_decode,
    "libwebp": imagecodecs.webp_decode,
    "tifffile": lambda data: tifffile.imread(io.BytesIO(data), maxworkers=1),
    "pi-heif": lambda data: pi_heif.open_heif(data).data,
}


def quickest_decode(data):
    times = {}
    for name, decode in DECODERS.items():
        with suppress(Exception):  # not its format
            times[name] = min(timeit.repeat(lambda d=decode: d(data), number=1, repeat=3))
    return min((1000 * seconds, name) for name, seconds in times.items())


def served(server, data):
    return 1000 * min(server.ask("/v1/mask", data).seconds for _ in range(TRIES))


if __name__ == "__main__":
    tune_process()
    scan = sheet(12, 3, 4, grain=4)
    files = {kind: saved_as(scan, kind) for kind in ("PNG", "WEBP", "TIFF")}
    files |= {Path(path).name: Path(path).read_bytes() for path in sys.argv[1:]}
    print("| File | ms | As a JPEG | Decode alone | Ratio to their sum |\n" + "| --- " * 5 + "|")
    with running(OURS) as server:
        for name, data in files.items():
            jpeg = as_jpeg(open_image(data).rgb())
            own, plain, (decode, library) = (
                served(server, data),
                served(server, jpeg),
                quickest_decode(data),
            )
            cells = (
                name,
                f"{own:.0f}",
                f"{plain:.0f}",
                f"{decode:.0f} ({library})",
                f"{own / (plain + decode):.2f}",
            )
            print("| " + " | ".join(cells) + " |", flush=True)
