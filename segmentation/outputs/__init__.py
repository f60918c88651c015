"""A result as files. HTTP, the CLI and Python all get theirs from `render`."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator

import orjson

from segmentation.options import parse_outputs
from segmentation.outputs import coco, cutouts, pictures, tables
from segmentation.result import Result

File = tuple[str, bytes]


def dump_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


_WRITERS: dict[str, Callable[[Result, str], Iterable[File]]] = {
    "mask": lambda result, _: [("mask.png", pictures.mask_png(result))],
    "labels": lambda result, _: [("labels.png", pictures.labels_png(result))],
    "overlay": lambda result, _: [("overlay.jpg", pictures.overlay_jpeg(result))],
    "preview": lambda result, _: [("preview.jpg", pictures.preview_jpeg(result))],
    "json": lambda result, _: [("coins.json", dump_json(tables.as_json(result)))],
    "csv": lambda result, name: [("coins.csv", tables.coins_csv(tables.rows(result, name)))],
    "coco": lambda result, name: [
        ("coco.json", dump_json(coco.document([coco.entry(result, name)])))
    ],
    "crops": lambda result, _: cutouts.cutout_files(result),
}


def render(result: Result, outputs: Iterable[str], name: str = "image") -> Iterator[File]:
    """The name and bytes of each file; `name` is what the tables call the photo."""
    wanted = parse_outputs(outputs if isinstance(outputs, str) else ",".join(outputs))
    with result.picture.keeping_pixels():
        if "overlay" in wanted and "crops" in wanted:
            result.picture.rgb()  # one decode for both
        for output in wanted:
            yield from _WRITERS[output](result, name)


def as_zip(files: Iterable[File]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files:
            archive.writestr(name, data)
    return buffer.getvalue()
