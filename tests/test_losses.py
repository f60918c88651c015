from math import log

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentation.errors import TrainingError
from segmentation.training.losses import LOSSES, make_loss, weights_from_frequencies
from segmentation.training.metrics import PixelScores

# Background, coin, border and an ignored pixel, each given 1/2, 1/4 and 1/8 for its true class.
LABELS = np.array([[[0, 1], [2, 255]]])
LOGITS = np.log(np.array([[[[4, 2, 2], [4, 2, 2]], [[4, 3, 1], [1, 1, 6]]]], np.float32) / 8)
OWN = ["tests.own_code:cubed_error", "tests.own_code:AbsoluteError", "keras.losses:Dice"]


def weighted(background, coin, border):
    return pytest.approx((0.2 * background + 0.5 * coin + border) / 3, rel=1e-5)


def value(name, labels=LABELS, logits=LOGITS, **parameters):
    return float(make_loss(name, alpha=0.5, beta=0.2, **parameters)(labels, logits))


def test_the_loss_matches_the_formula_worked_on_four_pixels():
    assert value("weighted_ce") == weighted(log(2), log(4), log(8))


def test_contact_pixels_are_border_times_their_own_weight():
    contact = np.where(LABELS == 2, 3, LABELS)
    assert value("weighted_ce", contact) == value("weighted_ce")
    assert value("weighted_ce", contact, contact_weight=2) == weighted(log(2), log(4), 2 * log(8))


@given(st.integers(0, 1000), st.floats(0.1, 300))
def test_equal_weights_are_exactly_plain_cross_entropy(seed, spread):
    rng = np.random.default_rng(seed)
    labels, logits = rng.integers(3, size=(2, 5, 4)), rng.normal(0, spread, (2, 5, 4, 3))
    plain = keras.losses.SparseCategoricalCrossentropy(from_logits=True)(labels, logits)
    assert value("ce", labels, logits) == pytest.approx(float(plain), rel=1e-4)


def test_the_other_losses_match_their_formulas():
    squares = (0.375 / 3, 0.875 / 3, (0.25 + 0.375**2 + 0.875**2) / 3)
    assert value("focal", gamma=1) == weighted(log(2) / 2, log(4) * 3 / 4, log(8) * 7 / 8)
    assert value("mse") == weighted(*squares)
    assert value("huber", delta=1) == weighted(*(square / 2 for square in squares))
    assert value("huber", delta=0.1) == weighted(*((0.1 * e - 0.015) / 3 for e in (1, 1.5, 1.75)))
    assert value(OWN[1]) == weighted(1, 1.5, 1.75)
    dice = [1 - 2 * 0.5 / 2.5, 1 - 2 * 0.25 / 1.875, 1 - 2 * 0.125 / 1.625]
    extra = value("dice_ce", dice_weight=1) - value("weighted_ce")
    assert extra == pytest.approx(np.average(dice, weights=[0.2, 0.5, 1]), rel=1e-4)


def test_hinge_works_on_logits_with_targets_of_plus_and_minus_one():
    logits = np.broadcast_to(np.array([2, -0.5, -3], np.float32), LOGITS.shape)
    assert value("hinge", logits=logits) == weighted(0.5 / 3, 4.5 / 3, 7.5 / 3)
    assert value("squared_hinge", logits=logits) == weighted(0.25 / 3, 11.25 / 3, 25.25 / 3)


@pytest.mark.parametrize("name", [*LOSSES, *OWN])
def test_every_loss_ignores_the_ignore_label_and_survives_saving(name):
    changed = LOGITS.copy()
    changed[0, 1, 1] = (9, -9, 0)
    assert value(name, logits=changed) == pytest.approx(value(name))
    again = keras.losses.deserialize(keras.losses.serialize(make_loss(name, 0.5, 0.2)))
    assert float(again(LABELS, LOGITS)) == pytest.approx(value(name))


def test_a_batch_that_is_all_ignored_costs_nothing():
    assert value("weighted_ce", np.full_like(LABELS, 255)) == 0


@pytest.mark.parametrize(
    ("name", "parameters"), [("l2", {}), ("no_such_module:loss", {}), ("focal", {"delta": 1})]
)
def test_a_mistyped_loss_is_named(name, parameters):
    with pytest.raises(TrainingError, match=name):
        make_loss(name, 1, 1, **parameters)


def test_weights_from_frequencies_are_the_root_of_the_inverse():
    assert weights_from_frequencies(np.repeat([0, 1, 2, 3, 255], [200, 8, 1, 1, 50])) == (0.5, 0.1)


def test_metrics_accumulate_over_batches_and_not_by_averaging_them():
    scores = PixelScores()
    for labels, called in (([2, 2, 3, 0, 255], [2, 2, 2, 2, 2]), ([3, 1, 0], [1, 1, 0])):
        scores.update_state(np.array([[labels]]), np.eye(3, dtype=np.float32)[[[called]]])
    expected = {
        "border_recall": 3 / 4, "border_precision": 3 / 4, "contact_recall": 1 / 2,
        "iou_background": 1 / 2, "iou_coin": 1 / 2, "iou_border": 3 / 5, "iou_silhouette": 5 / 6,
        "mean_iou": 1.6 / 3,
    }  # fmt: skip
    assert {name: float(v) for name, v in scores.result().items()} == pytest.approx(expected)
