"""A result as files. HTTP, the CLI and Python all get theirs from `render`."""

import io
import zipfile
from collections.abc import Callable, Iterable, Iterator

import orjson

from segmentation.options import OUTPUTS, parse_outputs
from segmentation.outputs import coco, finishing, pictures, tables
from segmentation.result import Result

File = tuple[str, bytes]


def dump_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


_WRITERS: dict[str, Callable[[Result, str], bytes]] = {
    "mask": lambda result, _: pictures.mask_png(result),
    "labels": lambda result, _: pictures.labels_png(result),
    "overlay": lambda result, _: pictures.overlay_jpeg(result),
    "preview": lambda result, _: pictures.preview_jpeg(result),
    "json": lambda result, _: dump_json(tables.as_json(result)),
    "csv": lambda result, name: tables.coins_csv(tables.rows(result, name)),
    "coco": lambda result, name: dump_json(coco.document([coco.entry(result, name)])),
}


def render(result: Result, outputs: Iterable[str], name: str = "image") -> Iterator[File]:
    """The name and bytes of each file; `name` is what the tables call the photo."""
    wanted = parse_outputs(outputs if isinstance(outputs, str) else ",".join(outputs))
    with result.picture.keeping_pixels():
        if "overlay" in wanted and "crops" in wanted and result.picture.scales_while_decoding:
            result.picture.rgb()  # one decode for both
        for output in wanted:
            if file := OUTPUTS[output].file:
                yield file, _WRITERS[output](result, name)
            else:
                yield from finishing.cutout_files(result)


def as_zip(files: Iterable[File]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files:
            archive.writestr(name, data)
    return buffer.getvalue()
