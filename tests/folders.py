"""Small projects of scans, and jobs over them run in this process, for the folder tests."""

import json
from functools import cache
from pathlib import Path

from segmentation.batch.job import Request, segment_photos
from segmentation.batch.runners import ThisMachine
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.geometry.polygons import circle
from segmentation.options import Options
from tests.helpers import csv_rows, encoded

THREE = [(40, 40, 52), (105, 78, 50), (165, 42, 46)]


@cache
def pixels(count=3, shift=0):
    coins = [(x + shift, y, size) for x, y, size in THREE[:count]]
    return draw_tray((120, 208), coins, seed=2 + shift, paper=(15, 22, 60))


def scan(count=3, shift=0):
    """All are of one size in bytes, as a scanner's uncompressed files are."""
    return encoded(pixels(count, shift), "TIFF")


def put(*names, data=None):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(scan() if data is None else data)


class Here(ThisMachine):
    """Spares each of many small jobs the loading of the model."""

    def choose_device(self, model, device):
        return "cpu", "asked for"


def request(out="out", outputs="crops,coco", outlines=None, forget=(), names=None, **fields):
    own = {key: fields.pop(key) for key in ("expect", "model") if key in fields}
    return Request(
        Path(out), outputs.split(","), Options(**fields), outlines=outlines and Path(outlines),
        forget_corrections=[*map(Path, forget)], names=names and Path(names), runner=Here(1),
        say=len, **own,
    )  # fmt: skip


def job(*paths, **fields):
    return segment_photos([*map(Path, paths or ["in"])], request(**fields))


def said(outcome):
    return "\n".join(outcome.notes)


def table(name="out/coins.csv"):
    return csv_rows(Path(name).read_bytes())


def column(key, name="out/photos.csv"):
    return {row["file"]: row[key] for row in table(name)}


def contents(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def exported(name="out/annotations.json", as_a_tool=True):
    """Labelling tools drop the fields that they do not know."""
    document = json.loads(Path(name).read_text())
    for image in document["images"] if as_a_tool else ():
        image.pop("coinseg", None)
        image.pop("page", None)
    return document


def edited(document, file, drop=None, redraw=None, to="fix.json"):
    """Writes `document` without coin `drop` of `file`, or with its first as the circle `redraw`."""
    document = json.loads(json.dumps(document))
    [number] = [image["id"] for image in document["images"] if image["file_name"] == file]
    own = [one for one in document["annotations"] if one["image_id"] == number]
    if redraw:
        own[0]["segmentation"] = [circle(*redraw, 90).round(2).ravel().tolist()]
    if drop:
        document["annotations"].remove(own[drop - 1])
    Path(to).write_text(json.dumps(document))
    return to
