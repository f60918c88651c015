"""A result as JSON and as spreadsheet rows."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

from segmentation.result import Result

Row = dict[str, Any]
COIN_COLUMNS = (
    "file", "page", "id", "center_x", "center_y", "diameter_px", "shortest_px", "area_px",
    "diameter_mm", "shortest_mm", "area_mm2", "roundness", "name", "value", "score", "cut_off",
    "covered", "doubtful", "touches", "scale_source", "currency", "name_probability",
    "name_doubtful", "runner_up", "name_chosen",
)  # fmt: skip
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_json(result: Result) -> Row:
    height, width = result.shape
    return {
        "width": width,
        "height": height,
        "count": result.count,
        "scale": result.scale,
        "total": result.total,
        "currency": result.currency,
        "unnamed": result.unnamed,
        "doubtful_names": result.doubtful_names,
        "coins": result.coins,
    }


def rows(result: Result, name: str) -> list[Row]:
    shared = {
        "file": name,
        "page": result.options.page or 1,
        "scale_source": result.scale.source if result.scale else None,
        "currency": result.currency,
    }
    found = []
    for coin in result.coins:
        x, y = coin.center
        # Semicolons, because a spreadsheet reads "1,2" or "1 2" as a number or a date.
        row = {
            **vars(coin),
            **shared,
            "center_x": x,
            "center_y": y,
            "touches": ";".join(map(str, coin.touches)),
        }
        found.append({column: row[column] for column in COIN_COLUMNS})
    return found


def coins_csv(table: Iterable[Row]) -> bytes:
    return as_csv(table, COIN_COLUMNS)


def as_csv(table: Iterable[Row], columns: Sequence[str]) -> bytes:
    buffer = io.BytesIO()
    write_csv(buffer, table, columns)
    return buffer.getvalue()


def write_csv(file: BinaryIO, table: Iterable[Row], columns: Sequence[str]) -> None:
    file.write(codecs.BOM_UTF8)  # without it, Excel does not take the file for UTF-8
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    writer.writerow(columns)
    writer.writerows([_inert(row.get(column)) for column in columns] for row in table)


def _inert(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value
