"""The service under load on loopback: memory, overload and huge scans. Every loop is bounded."""

from collections import Counter
from statistics import median

import cv2
import numpy as np

from benchmarks.harness import CORES, OURS, as_jpeg, running, sheet
from segmentation.datasets.synthetic.folders import draw_photos


def overload(server, title, path, photos, clients):
    def look():
        return server.ask("/health/ready"), server.megabytes()

    with server.watching(look) as seen:
        answers, _ = server.flood(path, photos, clients)
    refusals = [answer.seconds for answer in answers if answer.status == 503]
    print(
        f"{title}: statuses {dict(Counter(answer.status for answer in answers))}, "
        f"median 503 in {1000 * median(refusals or [0]):.0f} ms, "
        f"probes {dict(Counter(probe.status for probe, _ in seen))} "
        f"within {1000 * max(probe.seconds for probe, _ in seen):.0f} ms, "
        f"peak {max(memory for _, memory in seen):.0f} MB",
        flush=True,
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    large = sheet(12, 3, 4, grain=4)
    mixed = [large] + [
        as_jpeg(cv2.resize(scene.rgb, (side, round(side * rng.uniform(0.7, 1)))))
        for scene, side in zip(
            draw_photos(49, 600, 0), rng.integers(200, 1800, 49).tolist(), strict=True
        )
    ]
    with running(OURS) as server:
        overload(server, "12 MP masks flat out", "/v1/mask", [large] * 200, 4 * CORES)
        overload(server, "12 MP of 1,000 coins", "/v1/mask", [sheet(12, 25, 40, 4)] * 20, 4 * CORES)
        for thousand in range(1, 6):
            overload(server, f"Mixed sizes, thousand {thousand}", "/v1/mask", mixed * 20, 4 * CORES)
        overload(server, "Ten times the queue", "/v1/coins", mixed[1:] * 30, 320 * CORES)
        overload(server, "Twenty 140 MP scans", "/v1/mask", [sheet(140, 5, 7)] * 20, 20)
        print("Still ready:", server.ask("/health/ready").status == 200)
