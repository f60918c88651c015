"""What a large results folder costs: writing its tables, a rerun with nothing to do, a review.

    python -m benchmarks.folder 20000

One photo of six coins is really done. The others are links to it, each with a record of its own.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from segmentation.batch import layout
from segmentation.datasets.synthetic.trays import draw_tray, grid

BOX = 1000  # photos a subfolder; a file can have only so many links
SEGMENT = ["-m", "segmentation", "segment", "in", "--out", "out", "--outputs", "coco"]
REVIEW = [
    "-c",
    "import pathlib, segmentation.batch.reviewing as r; r.Review(pathlib.Path('out')).cards()",
]


def run(folder: Path, arguments: list[str]) -> str:
    with subprocess.Popen([sys.executable, *arguments], cwd=folder) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB"


def multiply(folder: Path, count: int) -> None:
    out, record = folder / "out", (folder / "out/first.jpg.coins/record.json").read_text()
    for box in range(0, count, BOX):
        scan = shutil.copy(folder / "in/first.jpg", folder / f"scan-{box}")
        made = shutil.copytree(out / "first.jpg.coins", folder / f"made-{box}")
        files = set(os.listdir(made)) - {"record.json"}
        names = [f"{box}/{number}.jpg" for number in range(box, min(count, box + BOX))]
        (folder / f"in/{box}").mkdir()
        for name in names:
            os.link(scan, f"{folder}/in/{name}")
        stamps = layout.stamp(os.stat(folder / "in/first.jpg")), layout.stamp(os.stat(scan))
        for name in names:
            os.makedirs(own := f"{out}/{layout.folder_of(name)}")
            for file in files:
                os.link(f"{made}/{file}", f"{own}/{file}")
            Path(own, "record.json").write_text(record.replace("first.jpg", name).replace(*stamps))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).joinpath("in").mkdir()
        tray = draw_tray((400, 600), grid(2, 3, 120, 200), seed=1, paper=(15, 22, 60))
        Image.fromarray(tray).save(folder / "in/first.jpg")
        print("One photo:", run(folder, SEGMENT))
        multiply(folder, int(sys.argv[1]) - 1)
        print("Writing the tables:", run(folder, SEGMENT))
        print("Nothing to do:", run(folder, SEGMENT))
        print("Opening a review:", run(folder, REVIEW))


if __name__ == "__main__":
    main()
