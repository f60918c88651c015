"""coinseg against Hough circles, on the same cores in alternating rounds."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import cv2
import cyclopts

from benchmarks import textbook
from benchmarks.harness import COINSEG, CORES, HOUGH, OURS, as_jpeg, running
from segmentation.datasets.synthetic.folders import draw_photos
from segmentation.files import find_images
from segmentation.imaging.decoding import open_image

ROUTES = ("/v1/coins", "/v1/mask")


def row(work, ours, theirs, ratio):
    print(f"| {work} | {ours:.3g} | {theirs:.3g} | {ratio:.2f} |", flush=True)


def timed(*command):
    began = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - began


def alternate(servers, rounds, measure):
    return [
        median(own)
        for own in zip(*([measure(s) for s in servers] for _ in range(rounds)), strict=True)
    ]


def twelve_megapixels(photos):
    """The folder's own 12 MP JPEGs if it has some, else its first photos enlarged."""
    pictures = [open_image(photo) for photo in photos]
    own = [p.data for p in pictures if 11e6 < p.pixels < 17e6 and p.scales_while_decoding]
    return own or [
        as_jpeg(cv2.resize(p.rgb(), None, fx=(k := (12e6 / p.pixels) ** 0.5), fy=k), 4)
        for p in pictures[:6]
    ]


def flat_out(servers, path, name, batch, rounds):
    ours, theirs = alternate(servers, rounds, lambda server: server.rate(path, batch))
    row(f"{path}, {name} a second", ours, theirs, ours / theirs)
    return ours


def over_http(photos, rounds, peer):
    large = twelve_megapixels(photos)
    rates, stages = {}, {}
    with running(OURS) as ours, running(peer) as hough:
        for name, batch in (("photos", photos), ("12 MP", large * (36 // len(large) + 1))):
            for path in ROUTES:
                rates[name, path] = flat_out((ours, hough), path, name, batch, rounds)
                stages[f"{path}, {name}"] = [a.stages for a in ours.flood(path, batch, 1)[0]]
        for path in ROUTES:
            pair = alternate(
                (ours, hough),
                rounds,
                lambda s, p=path: 1000 * median(a.seconds for a in s.flood(p, photos, 1)[0]),
            )
            row(f"{path}, median ms for one client", *pair, pair[1] / pair[0])
    return rates["photos", "/v1/mask"], stages


def folder_against_service(folder, photos, rounds):
    """The CLI's time includes its start; the service is already running."""

    def seconds(server):
        if server:
            return server.flood("/v1/mask", photos, 4 * CORES)[1]
        with tempfile.TemporaryDirectory() as out:
            return timed(*COINSEG, "segment", folder, "--out", out, "--outputs", "mask")

    with running(OURS) as ours:
        cli, served = (len(photos) / s for s in alternate((None, ours), min(rounds, 3), seconds))
    row("coinseg segment against our /v1/mask, photos a second", cli, served, cli / served)


def from_the_shell(photos, rounds):
    with tempfile.TemporaryDirectory() as scratch:
        folder, many = Path(scratch, "in"), photos * (1000 // len(photos) + 1)
        folder.mkdir()
        for number, photo in enumerate(many):
            (folder / f"{number}.jpg").write_bytes(photo)
        folder_against_service(folder, many, rounds)
        floor = median(
            timed(sys.executable, "-c", "import segmentation, onnxruntime, cv2, fastapi")
            for _ in range(5)
        )
        one = median(
            timed(*COINSEG, "segment", folder / "0.jpg", "--out", f"{scratch}/{n}")
            for n in range(5)
        )
        row("One-photo CLI run against importing the libraries, s", one, floor, one / floor)
    starts = []
    for _ in range(5):
        began = time.perf_counter()
        with running(OURS):
            starts.append(time.perf_counter() - began)
    row(
        "Start to ready against importing the libraries, s",
        median(starts),
        floor,
        median(starts) / floor,
    )


def main(folder: Path | None = None, /, *, rounds: int = 5, brief: bool = False):
    """Time both servers on a folder of photos, or on generated ones; if brief, flat out alone."""
    photos = (
        [path.read_bytes() for path in find_images(folder)]
        if folder
        else [as_jpeg(scene.rgb, 3) for scene in draw_photos(60, 1200, seed=0)]
    )
    if not photos:
        sys.exit(f"{folder} holds no photos.")
    print(
        f"{len(photos)} photos, {CORES} cores\n\n| Work | coinseg | Peer | Ratio |\n| --- | "
        "--- | --- | --- |"
    )
    if brief:
        with running(OURS) as ours, running(HOUGH) as hough:
            for path in ROUTES:
                flat_out((ours, hough), path, "photos", photos * (30 // len(photos) + 1), rounds)
        return
    rate, stages = over_http(photos, rounds, HOUGH)
    slow = 1 / textbook.seconds_a_photo(CORES)
    row(
        "/v1/mask against a textbook U-Net's network alone, photos a second",
        rate,
        slow,
        rate / slow,
    )
    from_the_shell(photos, rounds)
    print(
        "\n| Mean ms | First decode | U-Net and check | Edges | Rest of predict | Encode |\n"
        + "| --- " * 6
        + "|"
    )
    for name, timings in stages.items():
        decode, network, edges, predict, encode = (
            mean(t.get(stage, 0) for t in timings)
            for stage in ("decode", "network", "edges", "predict", "encode")
        )
        parts = decode, network, edges, predict - network - edges, encode
        print(f"| {name} | " + " | ".join(f"{part:.1f}" for part in parts) + " |")


if __name__ == "__main__":
    cyclopts.run(main)
