import base64
import contextlib
import json
import shutil
import weakref
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import cpu_count
from PIL import Image

from segmentation import render
from segmentation.datasets.formats import archives, read_dataset
from segmentation.datasets.photo import Scene
from segmentation.datasets.sampling.crops import Crops
from segmentation.datasets.synthetic.folders import draw_photos, write_scenes
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.errors import DatasetError
from segmentation.evaluation.matching import match
from segmentation.evaluation.photos import score_photos, summarise
from segmentation.geometry.classes import PALETTE
from segmentation.geometry.polygons import circle
from tests import label_files
from tests.helpers import encoded, iou
from tests.label_files import WRITERS, labels_of, put

SHAPE = (200, 300)
OVERLAPPING = [circle(80, 100, 100)[::12], circle(150, 100, 100)[::12], circle(250, 50, 60)[::12]]
APART = OVERLAPPING[::2]


def dataset(root, writer, rings=OVERLAPPING):
    """Two photos of one name in nested folders, stored on their side, among litter."""
    exif = Image.Exif()
    exif[0x0112] = 6
    names = ["a/Tray.JPG", "b/Tray.JPG"]
    for name in names:
        (root / "images" / name).parent.mkdir(parents=True)
        Image.new("RGB", SHAPE).save(root / "images" / name, exif=exif)
    for litter in (".DS_Store", "images/a/._Tray.JPG", "images/Thumbs.db", "README.txt"):
        put(root / litter, "litter")
    writer(root, [(names[0], SHAPE, rings), (names[1], SHAPE, rings[:1])])
    return root


def load(root, *categories):
    return [photo.load().labels for photo in read_dataset(root, categories)]


def assert_same(labels, rings, least=0.97):
    true = labels_of(rings, SHAPE)
    assert len(np.unique(labels)) == len(rings) + 1
    for number in range(1, len(rings) + 1):
        assert iou(labels == np.median(labels[true == number]), true == number) > least


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_labels_with_the_later_coin_on_top(tmp_path, kind):
    first, second = load(dataset(tmp_path, WRITERS[kind]))
    assert_same(first, OVERLAPPING)
    assert_same(second, OVERLAPPING[:1])


def test_a_binary_mask_is_read_unless_coins_have_fused(tmp_path):
    assert_same(load(dataset(tmp_path / "apart", label_files.binary, APART))[0], APART)
    for gap in (99, 70):
        fused = [circle(80, 100, 100), circle(80 + gap, 100, 100)]
        with pytest.raises(DatasetError, match=r"Tray.png is a binary mask .* fused"):
            load(dataset(tmp_path / str(gap), label_files.binary, fused))


def test_labelme_circles_and_categories(tmp_path):
    dataset(tmp_path, label_files.labelme)
    shapes = [
        {"label": "Euro. ", "shape_type": "circle", "points": [[80, 100], [110, 140]]},
        {"label": "ruler", "shape_type": "rectangle", "points": [[0, 0], [9, 9]]},
    ]
    put(tmp_path / "images/a/Tray.json", {"shapes": shapes, "imagePath": "Tray.JPG"})
    assert_same(load(tmp_path, "euro", "coin")[0], [circle(80, 100, 100)], 0.99)
    for categories, cause in (
        ((), "--categories"),
        (["cent"], "no label 'cent'"),
        (["all"], "box"),
    ):
        with pytest.raises(DatasetError, match=cause):
            load(tmp_path, *categories)


def test_boxes_alone_are_refused_by_name(tmp_path):
    square = [[10, 10, 50, 10, 50, 50, 10, 50, 10, 10]]
    dataset(tmp_path / "coco", partial(label_files.coco, encode=lambda *_: square))
    put(dataset(tmp_path / "yolo", label_files.yolo) / "labels/b/Tray.txt", "0 .5 .5 .2 .2")
    for name in ("coco", "yolo"):
        with pytest.raises(DatasetError, match=r"Tray\.\w+(: line 1)? has a box"):
            load(tmp_path / name)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_missing_image_is_named(tmp_path, kind):
    (dataset(tmp_path, WRITERS[kind]) / "images/b/Tray.JPG").unlink()
    with pytest.raises(DatasetError, match=r"is missing"):
        load(tmp_path)


def test_a_mask_of_another_size_or_with_an_unknown_value_is_named(tmp_path):
    dataset(tmp_path, WRITERS["grey classes"])
    classes = label_files.classes_of(OVERLAPPING, SHAPE)
    smoothed = Image.fromarray((classes > 0) * np.uint8(255)).resize((150, 100)).resize((300, 200))
    for mask, cause in (
        (classes[:100], "is for 300 x 100"),
        (np.where(classes == 0, 7, classes), "unknown mask value 7"),
        (smoothed, "unknown mask value"),
    ):
        put(tmp_path / "masks/a/Tray.png", mask)
        with pytest.raises(DatasetError, match=f"a/Tray.png.*{cause}"):
            load(tmp_path)


@pytest.mark.parametrize("kind", ["coco", "coco rle", "yolo", "labelme", "palette classes"])
@settings(max_examples=60)
@given(
    place=st.integers(0, 700),
    junk=st.sampled_from([b"", b"null", b"-1", b"[]", b'"', b"1e999", b"\xff", b"x"]),
    gone=st.integers(0, 8),
)
def test_a_damaged_label_file_is_read_or_refused(tmp_path, kind, place, junk, gone):
    shutil.rmtree(tmp_path / "set", ignore_errors=True)
    root = dataset(tmp_path / "set", WRITERS[kind], [circle(80, 100, 100)[::120]])
    path = min(p for p in root.rglob("[Ti]*.*") if p.suffix in (".json", ".txt", ".png"))
    data = path.read_bytes()
    path.write_bytes(data[:place] + junk + data[place + gone :])
    with contextlib.suppress(DatasetError):
        assert all(labels.shape == SHAPE for labels in load(root))


def in_a_row(*places):
    return [circle(x, 100, 56) for x in places]


def one_mask(root, mask):
    put(root / "a.png", np.zeros(SHAPE, np.uint8))
    put(root / "a_mask.png", mask)
    return load(root)[0]


def on_transparent(ids, colours, alpha=255):
    return np.dstack([np.array(colours, np.uint8)[ids], (ids > 0) * np.uint8(alpha)])


def with_stray_pixel(mask):
    mask[5, 5] = mask.max()
    return mask


@pytest.mark.parametrize(
    "save",
    [
        lambda ids: np.uint8([0, 1, 2, 1, 1])[ids],
        lambda ids: np.uint8([0, 50, 200, 50, 200])[ids],
        lambda ids: np.uint8([0, 2, 2, 2, 2])[ids],
        lambda ids: np.uint8([1, 2, 2, 2, 2])[ids],
        lambda ids: (ids > 0) * np.uint16(65535),
        lambda ids: with_stray_pixel((ids > 0) * np.uint8(255)),
        lambda ids: np.uint8([[0, 0, 0], [0, 0, 255]])[ids.clip(0, 1)],
        lambda ids: np.uint8([[0, 0, 0], *PALETTE, PALETTE[0]])[ids],
        lambda ids: np.uint8([[255, 255, 255], *label_files.COLOURS[1:5]])[ids],
        lambda ids: on_transparent(ids, [[0, 0, 0]] * 5),
        lambda ids: on_transparent(ids, [[0]] * 5, alpha=90),
        lambda ids: on_transparent(ids, label_files.COLOURS[[9, 0, 1, 2, 3]]),
    ],
    ids=[
        "a value a kind", "a grey a kind", "0 and 2", "1 and 2", "16-bit", "stray pixel", "blue",
        "our colours on black", "colours on white", "black on transparent", "faint grey and alpha",
        "one black coin among colours",
    ],
)  # fmt: skip
def test_a_mask_gives_its_coins_however_it_was_saved(tmp_path, save):
    rings = in_a_row(40, 110, 180, 250)
    assert_same(one_mask(tmp_path, save(labels_of(rings, SHAPE))), rings, 0.999)


def test_touching_coins_of_one_kind_are_refused_and_a_covered_coin_stays_one(tmp_path):
    kinds = np.uint8([0, 3, 3, 1])[labels_of(in_a_row(40, 90, 200), SHAPE)]
    with pytest.raises(DatasetError, match=r"value 3 for several coins.* fused"):
        one_mask(tmp_path, kinds)
    for reach in (45, 52):  # the lowest coin is cut in two, and then only pinched
        rings = [circle(150 + x, 100, 94) for x in (0, -reach, reach)]
        assert_same(one_mask(tmp_path, labels_of(rings, SHAPE)), rings, 0.999)


@pytest.mark.parametrize("folders", [["Class", "Object"], ["Class"]])
def test_voc_folders_with_a_label_map_and_a_listed_photo_without_coins(tmp_path, folders):
    rings = in_a_row(40, 110, 180)
    ids = labels_of(rings, SHAPE)
    colours = np.uint8([[0, 0, 0], [250, 50, 83], [250, 50, 83], [1, 2, 3]])
    for name in folders:
        mask = (colours if name == "Class" else label_files.COLOURS.astype(np.uint8))[ids]
        put(tmp_path / f"export/Segmentation{name}/a.png", mask)
    put(
        tmp_path / "export/labelmap.txt",
        "# l:c:p:a\nbackground:0,0,0::\ncoin:250,50,83::\nlid:1,2,3::",
    )
    put(tmp_path / "export/ImageSets/Segmentation/default.txt", "a\nb\n")
    for name in "ab":
        put(tmp_path / f"{name}.jpg", np.zeros(SHAPE, np.uint8))
    coins, none = load(tmp_path, "coin")
    assert_same(coins, rings[:2])
    assert not none.any()
    with pytest.raises(DatasetError, match="several labels: coin, lid"):
        load(tmp_path)
    put(tmp_path / "c.jpg", np.zeros(SHAPE, np.uint8))
    with pytest.raises(DatasetError, match=r"c\.jpg has no mask"):
        load(tmp_path, "coin")


def test_yolo_boxes_in_any_spelling_are_refused_unless_beside_their_outline(tmp_path):
    file = dataset(tmp_path, label_files.yolo, APART) / "labels/b/Tray.txt"
    outline = file.read_text("utf-8-sig")
    for box in (
        "0 .27 .5 .33 .5",
        "0 .1 .25 .43 .25 .43 .75 .1 .75 .1 .25",
        "0 .1 .25 .2 .25 .43 .25 .43 .75 .1 .75",
        "0 .27 .2 .47 .5 .27 .8 .07 .5",
    ):
        put(file, box)
        with pytest.raises(DatasetError, match=r"Tray\.txt: line 1 has a box"):
            load(tmp_path)
        put(file, f"{outline}{box}\n0 .9 .9 .901 .9")
        assert_same(load(tmp_path)[1], APART[:1])
    put(file, f"{outline}0 0,5 0,1")
    with pytest.raises(DatasetError, match=r"Tray\.txt: line 3.*'0,5'"):
        load(tmp_path)


def test_a_photo_without_a_yolo_file_has_no_coins_only_if_it_is_listed(tmp_path):
    dataset(tmp_path, label_files.yolo)
    put(tmp_path / "images/a/bare.jpg", np.zeros(SHAPE, np.uint8))
    with pytest.raises(DatasetError, match=r"bare\.jpg has no label file"):
        load(tmp_path)
    put(tmp_path / "train.txt", "data/images/a/bare.jpg")
    assert [labels.max() for labels in load(tmp_path)] == [3, 1, 0]


def test_a_labelme_mask_lies_at_its_first_point(tmp_path):
    dataset(tmp_path, label_files.labelme)
    disc = labels_of([circle(50, 50, 100)], (100, 100)).astype(np.uint8)
    shape = {"label": "coin", "shape_type": "mask", "points": [[230, -20], [329, 79]]}
    shape["mask"] = base64.b64encode(encoded(disc)).decode()
    put(tmp_path / "images/a/Tray.json", {"shapes": [shape], "imagePath": "Tray.JPG"})
    assert_same(load(tmp_path)[0], [circle(280, 30, 100)], 0.999)
    put(tmp_path / "images/a/Tray.json", {"shapes": [{"points": []}], "imagePath": "Tray.JPG"})
    with pytest.raises(DatasetError, match=r"Tray\.json, at shapes\[0\]\.label: it is missing"):
        load(tmp_path)


@pytest.mark.parametrize("kind", ["labelme", "yolo", "16-bit labels"])
def test_photos_labelled_in_another_format_beside_coco_are_kept(tmp_path, kind):
    dataset(tmp_path, WRITERS[kind])
    label_files.coco(tmp_path, [("b/Tray.JPG", SHAPE, OVERLAPPING[:1])])
    assert sorted(labels.max() for labels in load(tmp_path)) == [1, 3]


@pytest.mark.parametrize("name", ["a/0a1b2c3d-tray.jpg", "a/Tray.png", "upload/Tray.JPG"])
def test_a_coco_name_finds_its_photo_but_not_its_sidecar_nor_twice(tmp_path, name):
    put(tmp_path / "a/Tray.JPG", np.zeros(SHAPE, np.uint8))
    put(tmp_path / "a/Tray.JPG.xmp", "sidecar")
    label_files.coco(tmp_path, [(name, SHAPE, APART)])
    assert_same(load(tmp_path)[0], APART)
    label_files.coco(tmp_path, [(name, SHAPE, APART), ("a/Tray.JPG", SHAPE, APART)])
    with pytest.raises(DatasetError, match="labelled twice"):
        load(tmp_path)


def test_coco_and_labelme_must_agree_on_a_photo(tmp_path):
    dataset(tmp_path, label_files.labelme)
    label_files.coco(tmp_path, [("a/Tray.JPG", SHAPE, APART)])
    with pytest.raises(DatasetError, match=r"2 coins in .*default\.json, but 3 in .*Tray\.json"):
        load(tmp_path)


@pytest.mark.parametrize("kind", ["coco", "yolo", "grey classes"])
def test_an_exported_zip_is_read_with_its_photos_or_beside_them(tmp_path, kind):
    root = dataset(tmp_path / "set", WRITERS[kind])
    whole = Path(shutil.make_archive(tmp_path / "whole", "zip", root))
    first = read_dataset(whole)[0]
    assert first.path.is_file() and first.name == str(whole / "images/a/Tray.JPG")
    assert_same(load(whole)[0], OVERLAPPING)
    shutil.move(root / "images", tmp_path / "photos/images")
    shutil.make_archive(tmp_path / "photos/labels", "zip", root)
    assert_same(load(tmp_path / "photos")[0], OVERLAPPING)


def test_a_zip_that_is_damaged_or_too_large_is_named(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("coco.json", bytes(2000))
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(DatasetError, match=r"a\.zip holds 2,000 bytes"):
        load(tmp_path)
    put(tmp_path / "a.zip", "half a download")
    with pytest.raises(DatasetError, match=r"Cannot read .*a\.zip"):
        load(tmp_path)


def test_yolo_files_that_roboflow_renamed_find_their_photos(tmp_path):
    put(tmp_path / "my tray.png", np.zeros(SHAPE, np.uint8))
    label_files.yolo(tmp_path / "train", [(f"my-tray_png.rf.{'0a' * 16}.jpg", SHAPE, APART)])
    assert_same(load(tmp_path)[0], APART)


def test_memory_does_not_grow_with_the_number_of_photos(tmp_path):
    photo = read_dataset(dataset(tmp_path, WRITERS["coco"]), [])[0]
    scene = photo.load()
    alive, most = weakref.WeakValueDictionary(), []

    class Counted:
        source = ""

        def load(self):
            rgb = alive[len(most)] = scene.rgb.copy()
            most.append(len(alive))
            return Scene(rgb, scene.labels)

    window = 4 * cpu_count()
    Crops([Counted()] * 12 * window, Materials(np.random.default_rng(0), drawn=1), 64, 1).close()
    assert max(most) <= 3 * window


def test_synth_writes_what_train_reads(tmp_path):
    write_scenes(tmp_path, 40, 192, seed=0)
    for labels, scene in zip(load(tmp_path), draw_photos(40, 192, 0), strict=True):
        pairs = np.array(
            [*set(zip(labels.ravel().tolist(), scene.labels.ravel().tolist(), strict=True))]
        ).T
        assert all(len(set(row)) == len(row) for row in pairs)  # the same, but for their numbers
        assert (np.sign(pairs[0]) == np.sign(pairs[1])).all()


def test_our_coco_can_be_trained_on_holes_and_all(segmenter, tmp_path):
    photo = draw_tray((500, 600), [[circle(300, 250, 200), circle(300, 250, 46)]], 1, (40, 70, 120))
    (tmp_path / "a.png").write_bytes(encoded(photo))
    result = segmenter.segment(photo)
    put(tmp_path / "coco.json", json.loads(next(render(result, "coco", "a.png"))[1]))
    assert iou(load(tmp_path)[0] > 0, result.mask > 0) > 0.99


def test_photos_in_which_no_coins_touch_have_no_contact_recall(segmenter, tmp_path):
    (scores,) = score_photos(
        [segmenter], read_dataset(dataset(tmp_path, label_files.coco, APART), [])
    )
    assert (summarise(scores)["contact_recall"], summarise(scores)["pairs_split"]) == (None, None)


def test_matching_counts_merges_splits_and_errors_of_size_and_place(segmenter):
    def box(left, right, top=0, bottom=100):
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)

    true = labels_of([box(0, 100), box(100, 200), box(250, 350), box(400, 500)], (200, 600))
    found = [box(0, 200), box(250, 300), box(300, 350), box(403, 503, 4, 104)]
    given = [{"outline": ring.tolist()} for ring in found]
    scores = match(true.astype(int), segmenter.segment(np.zeros((200, 600), np.uint8), coins=given))
    assert (scores.merges, scores.splits, scores.missed, scores.extra) == (1, 1, 3, 3)
    assert (scores.centre_errors, scores.size_errors, scores.pairs, scores.pairs_split) == (
        [5],
        [0],
        1,
        0,
    )
