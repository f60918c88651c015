"""The 12 MP inputs on which coinseg gains least over Hough circles: other formats, many coins."""

from benchmarks.harness import HOUGH, OURS, running, saved_as, sheet
from benchmarks.speed import alternate

ROUNDS, REQUESTS = 3, 12


def row(name, photo, radius, hough):
    """With a new service, so that the memory is this input's alone."""
    batch = [photo] * REQUESTS
    with running(OURS) as ours:
        paths = {ours: "/v1/mask", hough: f"/v1/mask?radius={radius}"}
        counts = ", ".join(server.ask(path, photo).count for server, path in paths.items())
        with ours.watching(ours.megabytes) as memory:
            ours.rate("/v1/mask", batch)
        own, peer = alternate((ours, hough), ROUNDS, lambda s: s.rate(paths[s], batch))
    print(
        f"| {name} | {len(photo) / 1e6:.1f} MB | {counts} | {own:.3g} | {peer:.3g} | "
        f"{own / peer:.2f} | {max(memory):.0f} MB |",
        flush=True,
    )


if __name__ == "__main__":
    dozen = sheet(12, 3, 4, grain=4)
    inputs = {
        "12 coins, JPEG": (dozen, 0),
        "12 coins, WebP": (saved_as(dozen, "WEBP"), 0),
        "12 coins, PNG": (saved_as(dozen, "PNG"), 0),
        "12 coins, TIFF": (saved_as(dozen, "TIFF"), 0),
        "300 coins, JPEG": (sheet(12, 15, 20, grain=4), 80),
        "1,000 coins, JPEG": (sheet(12, 25, 40, grain=4), 40),
    }
    print(
        "| Scan | File | Found | Masks a second | Hough | Ratio | Memory |\n" + "| --- " * 7 + "|"
    )
    with running(HOUGH) as hough:
        for name, (photo, radius) in inputs.items():
            row(name, photo, radius, hough)
