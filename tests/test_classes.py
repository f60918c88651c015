import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from segmentation.datasets.sampling.targets import make_targets
from segmentation.geometry.classes import BORDER, COIN, CONTACT, paint_classes
from segmentation.geometry.patches import Patch, join_labels, split_labels
from segmentation.geometry.polygons import circle
from segmentation.geometry.runs import Runs

SHAPE = (120, 160)
discs = st.lists(st.tuples(st.floats(-10, 170), st.floats(-10, 130), st.floats(6, 90)), max_size=7)


def patches(discs, shape=SHAPE):
    return [Patch.from_rings([circle(*disc)], shape) for disc in discs]


def painted(discs, shape=SHAPE):
    coins = [[circle(*disc)] for disc in discs]
    return paint_classes([Runs.of_rings(coins, shape)] if coins else [], shape)


def test_a_rectangle_covers_exactly_its_pixels():
    patch = Patch.from_rings([np.array([[2.0, 3], [7, 3], [7, 5], [2, 5]])], SHAPE)
    assert (patch.left, patch.top, patch.mask.tolist()) == (2, 3, [[True] * 5] * 2)


@given(discs)
def test_a_disc_covers_the_pixels_whose_centres_it_holds(discs):
    y, x = np.indices(SHAPE) + 0.5
    for (cx, cy, diameter), patch in zip(discs, patches(discs), strict=True):
        depth = diameter / 2 - np.hypot(x - cx, y - cy)
        drawn = join_labels([patch], SHAPE) > 0
        assert (drawn == (depth > 0))[np.abs(depth) > 0.01].all()


@given(discs)
def test_labels_survive_splitting_into_patches(discs):
    labels = join_labels(patches(discs), SHAPE)
    again = np.zeros_like(labels)
    for number, patch in split_labels(labels).items():
        again[patch.window][patch.mask] = number
    assert (again == labels).all()


def test_the_border_is_four_percent_of_the_diameter_and_at_least_two_pixels():
    for diameter, band in ((200, 8), (20, 2)):
        row = painted([(150, 150, diameter)], (300, 300))[150]
        assert ((row == BORDER).sum(), (row > 0).sum()) == (2 * band, diameter)


def test_the_frame_is_not_a_coins_edge():
    assert painted([(0, 60, 80)])[60, 0] == COIN


@given(discs)
def test_the_insides_of_two_coins_never_touch(discs):
    labels = join_labels(patches(discs), SHAPE)
    for classes in (painted(discs), make_targets(labels.astype(int))[0]):
        assert ((classes > 0) == (labels > 0)).all()
        count, parts = cv2.connectedComponents((classes == COIN).astype(np.uint8))
        assert all(len(set(labels[parts == part])) == 1 for part in range(1, count))


@given(discs)
def test_coins_painted_together_are_as_they_would_be_alone(discs):
    expected = np.zeros(SHAPE, np.uint8)
    for alone in (painted([disc]) for disc in discs):
        expected[alone > 0] = alone[alone > 0]
    assert (painted(discs) == expected).all()


def test_contact_is_the_border_between_coins_only():
    labels = join_labels(patches([(45, 60, 70), (115, 60, 70)]), SHAPE).astype(int)
    row = make_targets(labels)[0][60]
    assert row[[10, 79, 80, 149]].tolist() == [BORDER, CONTACT, CONTACT, BORDER]


@settings(max_examples=150)
@given(
    st.floats(30, 380), st.floats(0.3, 1), st.floats(0, 3), st.sampled_from([0, 0.2]),
    st.sampled_from([0, 0.07]), st.tuples(st.integers(5, 395), st.integers(5, 395)),
)  # fmt: skip
def test_the_border_is_an_even_band_for_any_shape(diameter, squash, turn, hole, scallops, centre):
    matrix = np.array(
        [[np.cos(turn), np.sin(turn)], [-np.sin(turn) * squash, np.cos(turn) * squash]]
    )
    rings = [circle(0, 0, size) for size in (diameter, diameter * hole)]
    rings[0] *= 1 + scallops * np.cos(9 * np.arctan2(*rings[0].T))[:, None]
    rings = [ring @ matrix + centre for ring in rings]
    coin = Patch.from_rings(rings, (400, 400))
    classes, band = (
        paint_classes([Runs.of_rings([rings], (400, 400))], (400, 400)),
        max(2, 0.04 * max(coin.mask.shape)),
    )
    depth = cv2.distanceTransform(
        (classes > 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
    )
    assert ((classes == COIN) == (depth > band))[np.abs(depth / band - 1) > 0.025].all()
