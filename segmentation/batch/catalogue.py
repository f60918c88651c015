"""`--names`: the user's spreadsheet gives each coin its picture's name, and more columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from segmentation.batch.layout import Json
from segmentation.batch.notes import Notes
from segmentation.batch.spreadsheet import read_table
from segmentation.datasets.formats.names import plain
from segmentation.errors import OptionError
from segmentation.outputs.tables import COIN_COLUMNS

MISMATCHES = "Where the names and the coins do not match"
OWN_COLUMNS = frozenset({
    *COIN_COLUMNS, "picture", "obverse_id", "reverse_id", "obverse_file", "reverse_file", "problem",
})  # fmt: skip
UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
MAX_STEM_BYTES = 200


def read_catalogue(path: Path) -> list[Json]:
    """Rows of `file`, `id`, `page`, and the `columns` that go into our tables."""
    rows = []
    for line, cells in read_table(path, ("file", "name"), ("id", "page")):
        row: Json = {"file": cells.pop("file")}
        for key in ("id", "page"):
            text = cells.pop(key, "")
            if text and not re.fullmatch(r"[0-9]{1,9}([.,]0+)?", text):
                raise OptionError(
                    f"{path}, row {line}: the {key} is {text!r}, but must be a number as on the "
                    "overlay. Give a column of your own another heading."
                )
            row[key] = int(re.split("[.,]", text)[0]) if text else None
        name = {"catalogue_name": cells.pop("name")}
        row["columns"] = name | {
            f"catalogue_{key}" if key.casefold() in OWN_COLUMNS | name.keys() else key: value
            for key, value in cells.items()
        }
        rows.append(row)
    return rows


def share_out(
    rows: list[Json], paths: Mapping[str, Sequence[str]], taken: Iterable[str], notes: Notes
) -> dict[str, list[Json]]:
    """The rows of each photo or pair, which a row may call by any of its `paths`.

    Each gets a file's `stem` that no other row has, nor any of the files `taken`.
    """
    owners: dict[str, set[str]] = defaultdict(set)
    for owner, own in paths.items():
        for path in map(PurePosixPath, map(plain, own)):
            owners[path.name].add(owner)
            owners[path.stem].add(owner)
    used = {plain(PurePosixPath(file).stem): "an earlier job" for file in taken}
    shares: dict[str, list[Json]] = defaultdict(list)
    for row in rows:
        name, file = row["columns"]["catalogue_name"], row["file"]
        found = _owners(file, owners.get(PurePosixPath(plain(file)).name, ()), paths)
        if len(found) != 1:
            why = f"could be {' or '.join(found[:2])}" if found else "is not among the photos"
            notes.problem(MISMATCHES, f"The row for {name!r} has no coin: {file!r} {why}.")
            continue
        stem = wanted = _safe(name)
        if not stem:
            notes.problem(MISMATCHES, f"A row for {file} has no name.")
            continue
        if first := used.get(plain(stem)):
            stem = next(s for n in count(2) if plain(s := f"{wanted} ({n})") not in used)
            notes.problem(
                MISMATCHES, f"The name {name!r} is given twice, by {first} and {file}: see {stem}."
            )
        used[plain(stem)] = file
        shares[found[0]].append(
            {key: row[key] for key in ("id", "page", "columns")} | {"stem": stem}
        )
    return shares


def assign(
    rows: list[Json] | None, ids: Sequence[int], page: int, pages: Sequence[int]
) -> tuple[dict[int, Json], list[str]]:
    """Each coin's row by its id, and what does not match. `pages` are all that are being done."""
    if rows is None:
        return {}, []
    found: dict[int, Json] = {}
    problems = []
    for row in rows:
        name, wanted = row["columns"]["catalogue_name"], row["page"] or pages[0]
        if wanted not in pages and page == pages[0]:
            problems.append(f"the row for {name!r} has no page {wanted}")
        if wanted != page:
            continue
        coin = ids[0] if row["id"] is None and len(ids) == 1 else row["id"]
        if coin is None and ids:
            problems.append(f"the row for {name!r} needs an id, as there are {len(ids)} coins")
        elif coin not in ids:
            problems.append(f"the row for {name!r} has no coin{f' {coin}' * bool(coin)}")
        elif found.setdefault(coin, row) is not row:
            problems.append(f"the row for {name!r} is a second one for coin {coin}")
    if unnamed := [str(coin) for coin in ids if coin not in found]:
        problems.append(f"there is no row for coin {', '.join(unnamed)}")
    return found, problems


def given_up(files: Iterable[str], rows: list[Json] | None) -> list[str]:
    """Those of a photo's or pair's named pictures whose names may now be another's."""
    stems = {row["stem"] for row in rows or ()}
    return [] if rows is None else [f for f in files if PurePosixPath(f).stem not in stems]


def columns(catalogues: Iterable[list[Json] | None]) -> list[str]:
    found: Json = {}
    for rows in catalogues:
        if rows is not None:
            found["catalogue_name"] = None
        for row in rows or ():
            found |= row["columns"]
    return list(found)


def _owners(file: str, candidates: Iterable[str], paths: Mapping[str, Sequence[str]]) -> list[str]:
    """Those whose folders agree with the row's. A whole path may be from another machine."""
    wanted = PurePosixPath(plain(file)).parent.parts[::-1]

    def agreement(path: str) -> int:
        folders = PurePosixPath(plain(path)).parent.parts[::-1]
        return sum(takewhile(bool, map(eq, folders, wanted)))

    scores = {owner: max(map(agreement, paths[owner])) for owner in candidates}
    is_whole = re.match(r"/|\w:/|\.\./", plain(file))
    best = max(scores.values(), default=0) if is_whole else len(wanted)
    return sorted(owner for owner, score in scores.items() if score >= best)


def _safe(name: str) -> str:
    stem = UNSAFE.sub("-", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore").strip(" .")
    return "_" * bool(WINDOWS_DEVICE.match(stem)) + stem
