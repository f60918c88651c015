"""Outlines that a person corrected in a labelling tool, read back for the original photos."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from segmentation.datasets.formats import coco_file
from segmentation.datasets.formats.archives import members
from segmentation.datasets.formats.contents import SPECK_PX
from segmentation.datasets.formats.marks import Mark, settle
from segmentation.datasets.formats.names import choose_categories
from segmentation.datasets.formats.parsing import load_json, reading
from segmentation.errors import DatasetError
from segmentation.files import walk
from segmentation.geometry.patches import Array, Shape, trace
from segmentation.geometry.polygons import rings_of
from segmentation.imaging.limits import MAX_BYTES

GRAZED = 0.01  # of a coin's area: a smaller overlap is two outlines that touch


class Outline(NamedTuple):
    pieces: list[Array]  # (n, 2) rings, largest first
    holes: list[Array]


@dataclass(frozen=True)
class Entry:
    """The corrections of one page."""

    coco: coco_file.Entry

    @property
    def file_name(self) -> str:
        return self.coco.image.file_name

    @property
    def coinseg(self) -> str | None:
        return self.coco.image.coinseg

    @property
    def page(self) -> int | None:
        return self.coco.image.page

    @property
    def digest(self) -> str:
        return self.coco.digest

    def coins(self, shape: Shape) -> list[Outline]:
        """What shows of each coin, the later lying on top. `shape` is the upright photo's."""
        marks = settle(self.coco.marks(shape), shape)
        drawn = [_area(mark, shape) for mark in marks if not mark.ignored]
        tree, outlines = shapely.STRtree(drawn), []
        for index, area in enumerate(drawn):
            above = shapely.union_all([drawn[i] for i in tree.query(area) if i > index])
            is_covered = area.intersection(above).area > GRAZED * area.area
            visible = area.difference(above) if is_covered else area
            if visible.area >= SPECK_PX:
                outlines.append(Outline(*rings_of(visible, SPECK_PX / 2 / visible.area)))
        return [outline for outline in outlines if outline.pieces]


def read_entries(path: Path, categories: Sequence[str] = ()) -> list[Entry]:
    """From a COCO file, or from the ZIP or folder that a tool exported."""
    documents = [(file, data) for file, data in _documents(path) if coco_file.is_coco(data)]
    if not documents:
        raise DatasetError(
            f'{path} holds no COCO labels, with "images" and "annotations". Export them as COCO.'
        )
    entries = [entry for file, data in documents for entry in coco_file.entries(file, data)]
    coins = choose_categories((label for e in entries for label in e.labels), categories, path)
    return [Entry(entry.only(coins)) for entry in entries]


def _documents(path: Path) -> Iterator[tuple[Path, object]]:
    if path.is_dir():
        yield from ((file, load_json(file)) for file in walk(path) if file.suffix == ".json")
    elif path.suffix.lower() != ".zip":
        yield path, load_json(path)
    else:
        with reading(path), zipfile.ZipFile(path) as archive:
            for member in members(archive, MAX_BYTES, ".json"):
                with reading(file := path / member.filename):
                    yield file, json.loads(archive.read(member))


def _area(mark: Mark, shape: Shape) -> BaseGeometry:
    # By even and odd, so that a polygon which goes in to a hole and back has that hole again.
    parts = [shapely.make_valid(shapely.Polygon(ring)) for ring in mark.rings]
    for patch in mark.masks:
        outer, holes = (
            shapely.union_all(
                [shapely.Polygon(r + (patch.left, patch.top)).buffer(0) for r in side]
            )
            for side in trace(patch.mask)
        )
        parts.append(outer.difference(holes))
    area, frame = _polygons(parts), shapely.box(0, 0, shape[1], shape[0])
    return area if frame.covers(area) else _polygons([area.intersection(frame)])


def _polygons(geometries: Sequence[BaseGeometry]) -> BaseGeometry:
    """Their union, without the lines and points that mending and cutting leave."""
    parts = [part for part in shapely.get_parts(shapely.get_parts(geometries)) if part.area]
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)
