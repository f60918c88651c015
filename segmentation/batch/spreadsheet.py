"""A table as people save it, in XLSX or CSV, with every cell as the text that they see."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from segmentation.errors import OptionError

Cells = list[list[str]]
ZIP, OLD_EXCEL = b"PK\3\4", b"\xd0\xcf\x11\xe0"
DIGITS_SHOWN = re.compile(r"(0+)(?:\.(0+))?")  # number formats such as 000 and 0.00


def read_table(
    path: Path, needed: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number and cells. The heading is the first row that has the `needed` columns."""
    known = (*needed, *optional)
    for table in _readings(path):
        for at, cells in enumerate(table):
            if {*needed} <= {cell.casefold() for cell in cells}:
                heading = [cell.casefold() if cell.casefold() in known else cell for cell in cells]
                return _rows(path, heading, table[at + 1 :], at + 2)
    raise OptionError(f"{path} needs a heading row with the columns {' and '.join(needed)}.")


def _rows(
    path: Path, heading: list[str], table: Cells, first: int
) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [column for column in heading if column and heading.count(column) > 1]:
        raise OptionError(f"{path} has two columns called {twice[0]!r}. Rename one.")
    for line, cells in enumerate(table, first):
        if any(cells[len(heading) :]):
            raise OptionError(f"{path}, row {line}: it has more cells than the heading.")
        if any(cells) and [c.casefold() for c in cells] != [c.casefold() for c in heading]:
            row = zip(heading, cells + [""] * len(heading), strict=False)
            yield line, {column: cell for column, cell in row if column}


def _readings(path: Path) -> Iterator[Cells]:
    """Each sheet of a workbook, or a text as each separator would split it."""
    import chardet  # noqa: PLC0415 (slow to import, and only --names needs it)

    data = path.read_bytes()
    if data.startswith(OLD_EXCEL):
        raise OptionError(f"{path} is an old or locked Excel file. Save it as XLSX or CSV.")
    try:
        if data.startswith(ZIP):
            import openpyxl  # noqa: PLC0415

            with warnings.catch_warnings(action="ignore"):  # of features that it would not keep
                book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
            for sheet in sorted(book.worksheets, key=lambda one: one.sheet_state != "visible"):
                yield [[_shown(c.value, c.number_format) for c in row] for row in sheet.rows]
        else:
            text = data.decode(chardet.detect(data)["encoding"] or "utf-8")
            for separator in ",;\t|":
                lines = io.StringIO(text, newline="")
                rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                yield [[cell.strip() for cell in row] for row in rows]
    except Exception as error:  # a damaged workbook raises every kind
        raise OptionError(f"Cannot read {path} ({error}). Save it as XLSX or CSV.") from error


def _shown(value: object, number_format: str) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if digits := DIGITS_SHOWN.fullmatch(number_format):
            return f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
        return f"{value:.15g}"  # all that Excel keeps
    return "" if value is None else str(value).strip()
