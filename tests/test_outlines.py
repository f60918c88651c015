"""Corrected outlines, as labelling tools give them back."""

import contextlib
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from segmentation.datasets.formats.names import Names
from segmentation.datasets.formats.outlines import read_entries
from segmentation.errors import DatasetError
from segmentation.geometry.polygons import circle
from tests.label_files import labels_of, put

SHAPE = (300, 400)
COINS = [circle(60, 60, 80, 60), circle(200, 80, 100, 60), circle(340, 220, 60, 60)]
HASH = "0123456789abcdef" * 2


def document(shapes=None, name="tray.jpg", size=SHAPE, **fields):
    shapes = [[ring.ravel().tolist()] for ring in COINS] if shapes is None else shapes
    shapes = [s if isinstance(s, dict) else {"segmentation": s} for s in shapes]
    return {
        "images": [{"id": 1, "file_name": name, "height": size[0], "width": size[1]}],
        "categories": [{"id": 1, "name": "coin"}],
        "annotations": [{"image_id": 1, "category_id": 1, **shape} for shape in shapes],
        **fields,
    }


def crowd(*rings, hole=None):
    mask = labels_of(rings, SHAPE) > 0
    if hole is not None:
        mask &= labels_of([hole], SHAPE) == 0
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"iscrowd": 1, "segmentation": {"size": rle["size"], "counts": rle["counts"].decode()}}


def rectangle(*bounds):
    return shapely.get_coordinates(shapely.box(*bounds))


@pytest.fixture
def coins_of(tmp_path):
    def read(data):
        put(tmp_path / "coco.json", data)
        [entry] = read_entries(tmp_path / "coco.json")
        return entry.coins(SHAPE)

    return read


def assert_coins(outlines, rings=COINS):
    assert len(outlines) == len(rings)
    for outline, ring in zip(outlines, rings, strict=True):
        assert shapely.Polygon(outline.pieces[0]).hausdorff_distance(shapely.Polygon(ring)) < 1.1


@pytest.mark.parametrize(
    ("name", "photo"),
    [
        ("images/tray.jpg", "tray.jpg"),
        ("images\\default\\box 1\\TRAY.JPG", "box 1/tray.jpg"),
        ("C:\\Users\\me\\tray.jpg", "tray.jpg"),
        ("images/0a1b2c3d__tray.jpg", "tray.jpg"),
        ("../../label-studio/media/upload/3/0a1b2c3d-Anns_tray_2.jpg", "Ann's tray (2).jpg"),
        ("images/9f8e7d6c__0a1b2c3d-20240131-tray.jpg", "20240131-tray.jpg"),
        ("/data/local-files/?d=scans/box%201/tray.jpg", "box 1/tray.jpg"),
        (f"Ann-s-tray-2-_jpg.rf.{HASH}.jpg", "Ann's tray (2).jpg"),
        (f"tray_tif.rf.{HASH}.jpg", "tray.tif"),
        ("box 2/tray.jpg", None),
        ("20240201-tray.tif", None),
    ],
)
def test_a_renamed_file_leads_to_its_photo_and_no_other(name, photo):
    names = ["tray.tif", "Ann's tray (2).jpg", "20240131-tray.jpg", "box 1/tray.jpg", "tray.jpg"]
    photos = [Path("/scans", n) for n in names if photo != "tray.jpg" or n != "box 1/tray.jpg"]
    assert Names(photos).find(name, Path("coco.json")) == (photo and Path("/scans", photo))


def test_a_name_that_fits_two_photos_is_refused():
    names = Names([Path("/a/tray.jpg"), Path("/b/tray.jpg")])
    with pytest.raises(DatasetError, match=r"could be /a/tray\.jpg or /b/tray\.jpg"):
        names.find("0a1b2c3d-tray.jpg", Path("coco.json"))


def test_the_splits_of_an_exported_zip_are_joined(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("__MACOSX/train/._annotations.coco.json", b"\0\5\26")
        for split, name in (("train", "a"), ("valid", "b")):
            data = json.dumps(document(name=f"{name}_jpg.rf.{HASH}.jpg"))
            archive.writestr(f"{split}/_annotations.coco.json", data)
    entries = read_entries(tmp_path / "export.zip")
    assert [entry.file_name[0] for entry in entries] == ["a", "b"]
    assert_coins(entries[1].coins(SHAPE))


@pytest.mark.parametrize(
    "spell",
    [
        lambda ring: ring.ravel().tolist(),
        lambda ring: ring.tolist(),
        lambda ring: [ring.tolist()],
        lambda ring: [ring.ravel().astype(str).tolist(), [5, 5, 6, 5], []],
        crowd,
    ],
    ids=["flat", "points", "lists of points", "text and specks", "masks flagged as crowds"],
)
def test_each_spelling_of_an_outline_gives_the_same_coins(coins_of, spell):
    assert_coins(coins_of(document([*map(spell, COINS), [[5, 5, 6, 5]]], size=("300", 400.0))))


def test_a_triangle_in_a_corner_is_a_coin_and_no_box(coins_of):
    corner = np.array([[0, 0], [12, 0], [0, 12]])
    assert_coins(coins_of(document([[corner.ravel().tolist()]])), [corner])


def test_a_box_is_dropped_beside_its_outline_and_refused_alone(coins_of):
    boxes = [{"segmentation": [], "bbox": [*r.min(0) + 3, *np.ptp(r, axis=0)]} for r in COINS]
    outlines = [[ring.ravel().tolist()] for ring in COINS]
    assert_coins(coins_of(document(boxes + outlines)))
    for shapes in (boxes + outlines[:2], [*outlines[:2], [rectangle(310, 190, 370, 250).tolist()]]):
        with pytest.raises(DatasetError, match=r"annotations\[2\] of tray.jpg has a box"):
            coins_of(document(shapes))


def test_a_swapped_size_is_mended_where_the_points_show_how(coins_of):
    as_label_studio = [[(ring / (400, 300) * (300, 400)).ravel().tolist()] for ring in COINS]
    assert_coins(coins_of(document(as_label_studio, size=SHAPE[::-1])))
    assert_coins(coins_of(document(size=SHAPE[::-1])))
    on_its_side = [[ring[:, ::-1].ravel().tolist()] for ring in COINS]
    with pytest.raises(DatasetError, match="EXIF rotation"):
        coins_of(document(on_its_side, size=SHAPE[::-1]))


def test_a_flagged_mask_is_a_coin_or_a_crowd_by_what_it_holds(coins_of):
    plain = [COINS[0].ravel().tolist()]
    holed = crowd(COINS[1], hole=circle(200, 80, 20))
    halved = crowd(COINS[1], hole=rectangle(195, 0, 205, 200))
    crescent = crowd(COINS[1], hole=circle(240, 80, 100))
    for coin, pieces, holes in ((holed, 1, 1), (halved, 2, 0), (crescent, 1, 0)):
        _, found = coins_of(document([plain, coin]))
        assert (len(found.pieces), len(found.holes)) == (pieces, holes)
    row = [circle(x, 220, 70) for x in (60, 120, 180)]
    for many in (crowd(*COINS[1:]), crowd(*row), crowd(rectangle(150, 150, 220, 250))):
        assert_coins(coins_of(document([plain, many])), COINS[:1])
    blob = crowd(circle(250, 150, 280))
    with pytest.raises(DatasetError, match=r"annotations\[1\] .* one coin or a crowd"):
        coins_of(document([plain, blob]))
    assert len(coins_of(document([plain, blob | {"ignore": 1}]))) == 1
    assert len(coins_of(document([plain, blob | {"iscrowd": 0}]))) == 2


def test_one_entry_with_every_coin_in_it_gives_each_of_them(coins_of):
    assert_coins(coins_of(document([[ring.ravel().tolist() for ring in COINS]])))
    assert len(coins_of(document([crowd(*COINS) | {"iscrowd": 0}]))) == 3


def test_holes_and_covered_parts_are_taken_out(coins_of):
    outer, hole = circle(100, 100, 100), circle(100, 100, 20)
    slit = np.concatenate([outer[:1], hole, hole[:1], outer])
    on_top = rectangle(130, 0, 200, 200) + [[0, 0], [5, 0], [0, 0], [0, 0], [0, 0]]
    below, _ = coins_of(document([[slit.ravel().tolist()], [on_top.ravel().tolist()]]))
    assert shapely.Polygon(below.holes[0]).area == pytest.approx(np.pi * 100, rel=0.001)
    assert below.pieces[0][:, 0].max() == pytest.approx(130)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (document(categories=[{"id": 1}]), r"at categories\[0\].name: it is missing"),
        (document([[[1, 2, "x", 4]]]), r"annotations\[0\].segmentation\[0\]\[2\]: .* number.*'x'"),
        (document([[[1, 2, 3, 4, 5]]]), "has 5 numbers"),
        (document([[(COINS[0] / 400).ravel().tolist()]]), "another unit"),
        (document(size=(600, 800)), "is for 800 x 600 pixels, but the photo is 400 x 300"),
        (document(images=[{"id": 1, "file_name": n} for n in "ab"]), "a and b both have the id 1"),
        (document(images=[{"id": 2, "file_name": "tray.jpg"}]), "no image has the id 1"),
        ('[{"data": {}}]', "Export them as COCO"),
        ('{"images": [', "line 1, column 13"),
    ],
)
def test_a_fault_is_named_with_its_file_and_entry(coins_of, data, message):
    with pytest.raises(DatasetError, match=f"coco.json.*{message}"):
        coins_of(data)


NUMBERS = st.integers(-20, 420)
JUNK = st.recursive(NUMBERS | st.none() | st.floats() | st.text(max_size=3), st.lists)


@settings(max_examples=150)
@given(st.lists(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=8) | JUNK, max_size=4))
def test_any_scribble_gives_rings_in_the_photo_or_a_message(coins_of, scribbles):
    with contextlib.suppress(DatasetError):
        for coin in coins_of(document(scribbles)):
            for ring in coin.pieces + coin.holes:
                assert len(ring) > 2 and (ring >= 0).all() and (ring <= (400, 300)).all()
