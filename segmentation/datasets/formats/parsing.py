"""From a label file's bytes to checked values, or to a message that names the file and entry."""

import json
import reprlib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from segmentation.errors import DatasetError
from segmentation.geometry.patches import Shape


def _as_text(value: object) -> object:
    return f"{value:.17g}" if isinstance(value, float) else str(value)


Id = Annotated[str, BeforeValidator(_as_text)]  # 7, 7.0 and "7" are one id
Coordinate = Annotated[float, Field(gt=-1e7, lt=1e7, allow_inf_nan=False)]
Side = Annotated[int, Field(ge=0)] | None  # 0 or null where the tool did not know


class Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise DatasetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise DatasetError(
            f"{path} is not valid JSON, at line {error.lineno}, column {error.colno}: "
            f"{error.msg}. Export it again."
        ) from error
    # A ZIP with a password, like JSON that nests without end, raises a RuntimeError.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise DatasetError(f"Cannot read {path}: {error}. Export it again.") from error


def load_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_lines(path: Path) -> list[str]:
    with reading(path):
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data)).splitlines()


def checked[T](kind: TypeAdapter[T], data: object, where: object) -> T:
    try:
        return kind.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        # Parts in angle brackets are the tags of unions, which the file does not hold.
        parts = (part for part in first["loc"] if not str(part).startswith("<"))
        entry = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
        fault = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            fault = "it is missing"
        elif first["type"] == "model_type":
            fault = "Input should be a JSON object"
        if not isinstance(first["input"], dict | list):
            fault += f" (it is {reprlib.repr(first['input'])})"
        at = f", at {entry.lstrip('.')}" if entry else ""
        raise DatasetError(f"{where}{at}: {fault}.") from None


def require_shape(label: object, photo: object, stated: tuple[Side, Side], shape: Shape) -> None:
    if all(stated) and stated != shape:
        cure = (
            "Its labels ignore the photo's EXIF rotation: label it upright."
            if stated == shape[::-1]
            else "Export the labels without resizing."
        )
        raise DatasetError(
            f"{label} is for {stated[1]} x {stated[0]} pixels, but {photo} is {shape[1]} x "
            f"{shape[0]}. {cure}"
        )
