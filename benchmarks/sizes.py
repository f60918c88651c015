"""Every output over HTTP on small and huge scans, in milliseconds."""

from benchmarks.harness import OURS, running, sheet
from segmentation.options import OUTPUTS

SCANS = [(0.3, 1, 1), (12, 1, 1), (12, 25, 40), (140, 1, 1), (140, 25, 40)]
PATHS = {name: f"/v1/bundle?outputs={name}" for name in OUTPUTS} | {"raw mask": "/v1/mask?raw=true"}

if __name__ == "__main__":
    print("| MP | Coins | " + " | ".join(PATHS) + " |\n" + "| --- " * (len(PATHS) + 2) + "|")
    with running(OURS) as server:
        for megapixels, rows, columns in SCANS:
            photo = sheet(megapixels, rows, columns)
            tries = [
                [server.ask(path, photo) for _ in range(1 if megapixels > 99 else 2)]
                for path in PATHS.values()
            ]
            cells = [
                f"{1000 * t[-1].seconds:.0f}" if t[-1].status == 200 else f"HTTP {t[-1].status}"
                for t in tries
            ]
            print(f"| {megapixels} | {rows * columns} | " + " | ".join(cells) + " |", flush=True)
