import contextlib
import json
import shutil
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import cpu_count
from PIL import Image

from segmentation import render
from segmentation.datasets.formats import read_dataset
from segmentation.datasets.photo import Scene
from segmentation.datasets.sampling.crops import Crops
from segmentation.datasets.synthetic.folders import draw_photos, write_scenes
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.errors import DatasetError
from segmentation.evaluation.matching import match
from segmentation.evaluation.photos import score_photos, summarise
from segmentation.geometry.polygons import circle
from segmentation.result import Region
from segmentation.segmenter import describe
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
        {"label": "Euro", "shape_type": "circle", "points": [[80, 100], [110, 140]]},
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
    dataset(tmp_path / "coco", lambda root, photos: label_files.coco(root, photos, lambda *_: []))
    put(dataset(tmp_path / "yolo", label_files.yolo) / "labels/b/Tray.txt", "0 .5 .5 .2 .2")
    for name in ("coco", "yolo"):
        with pytest.raises(DatasetError, match=r"Tray\.\w+ has a box"):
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
        assert (labels == scene.labels).all()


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
    blank = segmenter.segment(np.zeros((200, 600), np.uint8))

    def box(left, right, top=0, bottom=100):
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)

    true = labels_of([box(0, 100), box(100, 200), box(250, 350), box(400, 500)], (200, 600))
    found = [box(0, 200), box(250, 300), box(300, 350), box(403, 503, 4, 104)]
    scores = match(
        true.astype(int),
        describe(blank.picture, [Region([r], [], 1) for r in found], blank.options),
    )
    assert (scores.merges, scores.splits, scores.missed, scores.extra) == (1, 1, 3, 3)
    assert (scores.centre_errors, scores.size_errors, scores.pairs, scores.pairs_split) == (
        [5],
        [0],
        1,
        0,
    )
