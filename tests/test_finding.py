import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from segmentation.datasets.sampling.augment import Augmenter
from segmentation.datasets.sampling.targets import make_targets
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.finding.candidates import Candidate, View, find_overlaps
from segmentation.finding.merge import merge
from segmentation.finding.network import MAX_INPUT_SIDE
from segmentation.finding.plan import overview, plan
from segmentation.finding.score import CHECK_WEIGHTS, DEFAULT_WEIGHTS
from segmentation.finding.windows import plan_windows
from segmentation.geometry.patches import Patch, join_labels
from segmentation.geometry.polygons import circle
from segmentation.model_info import VOTE_UNIT_PX

EXTENT = np.array([1200.0, 900.0])
FAR, NEAR = overview(EXTENT), View((0, 0, 600, 600), 0.66)
DISC = Patch.from_rings([circle(32, 32, 64)], (64, 64)).mask


def candidate(view, x, y, size, crowded=False):
    box = (x - size / 2, y - size / 2, x + size / 2, y + size / 2)
    return Candidate(
        view, box, DISC, DISC, np.pi / 4 * size**2, 1, size, 6, 0.02, 0, crowded, False
    )


def merged(*scored):
    candidates, odds = zip(*scored, strict=True)
    return merge(candidates, np.array(odds), find_overlaps(candidates)).tolist()


def test_the_overlap_of_two_discs_is_their_lens():
    overlaps = find_overlaps([candidate(FAR, 200, 200, 100), candidate(NEAR, 250, 200, 100)])
    assert overlaps.of_one == pytest.approx([2 / 3 - np.sqrt(3) / (2 * np.pi)] * 2, abs=0.02)


def test_of_two_sure_views_of_a_coin_the_better_sized_stays():
    assert merged((candidate(FAR, 200, 200, 100), 6), (candidate(NEAR, 202, 200, 100), 5)) == [1]


def test_a_closer_view_that_doubts_a_coin_does_not_replace_a_sure_one():
    assert merged((candidate(FAR, 200, 200, 100), 5), (candidate(NEAR, 202, 200, 100), -1)) == [0]


def test_touching_coins_of_different_views_both_stay():
    assert merged((candidate(FAR, 200, 200, 100), 5), (candidate(NEAR, 295, 200, 100), 5)) == [0, 1]


def test_a_coins_engraving_does_not_become_a_second_coin():
    assert merged((candidate(FAR, 300, 300, 250), 5), (candidate(NEAR, 300, 300, 100), 5)) == [0]


def test_sure_lone_coins_need_no_second_view():
    coins = [candidate(FAR, x, 400, 120) for x in (200, 600, 1000)]
    assert plan(coins, np.full(3, 7.0), [FAR], EXTENT, 1) == []


def test_a_doubtful_coin_is_looked_at_closer_and_only_once():
    coins, odds = [candidate(FAR, 200, 400, 120), candidate(FAR, 900, 400, 120)], np.array([7, 0.5])
    (view,) = plan(coins, odds, [FAR], EXTENT, 1)
    assert view.scale > 1.4 * FAR.scale and 260 < view.box[0] < 840 and view.box[2] > 960
    assert plan(coins, odds, [FAR, view], EXTENT, 1) == []


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=60),
    st.floats(0.1, 2),
    st.integers(150, 5000),
    st.integers(150, 5000),
)
def test_windows_hold_every_place_whole_and_fit_the_network(shares, scale, width, height):
    extent, size = np.array([width, height], float), min(66 / scale, 150)
    corners = np.array(shares) * (extent - size)
    places = np.hstack([corners, corners + size])
    windows = np.array(plan_windows(places, np.full(2, scale), extent))
    assert (windows[:, :2] >= 0).all() and (windows[:, 2:] <= extent + 1e-6).all()
    assert ((windows[:, 2:] - windows[:, :2]) * scale).max() <= MAX_INPUT_SIDE + 1e-6
    margins = (places[:, None] - windows) * [1, 1, -1, -1]
    assert (margins > -1e-6).all(axis=2).any(axis=1).all()


def voted_middles(votes):
    rows, columns = np.nonzero(votes[..., 3])
    across, down, log_size, _ = votes[rows, columns].T
    size = VOTE_UNIT_PX * np.exp(log_size)
    return np.column_stack([4 * columns + 2 + across * size, 4 * rows + 2 + down * size]), size


def test_votes_point_at_the_middle_and_give_the_size_however_a_crop_is_turned():
    labels = join_labels([Patch.from_rings([circle(40, 84, 60)], (128, 128))], (128, 128))
    example = np.zeros((128, 128, 3), np.uint8), *make_targets(labels.astype(np.int32))
    augment, seen = Augmenter(np.random.default_rng(0)), set()
    for _ in range(80):
        _, classes, votes = augment(example)
        middle = np.argwhere(classes > 0).mean(axis=0)[::-1] + 0.5
        middles, sizes = voted_middles(votes)
        assert np.abs(middles - middle).max() < 0.2 and np.abs(sizes - 60).max() < 0.5
        seen.add(tuple(middle.round()))
    assert len(seen) == 8


def test_the_shipped_scorer_is_fitted_and_rises_with_the_evidence(segmenter):
    scorer = segmenter.network.info.scorer
    assert scorer.keys() == (DEFAULT_WEIGHTS | CHECK_WEIGHTS).keys()
    assert scorer["certainty"] > 0 and scorer["second_opinion"] > 0 and scorer["scatter"] < 0


def test_nearly_all_square_coins_are_found(segmenter):
    turns, right = np.linspace(0, 2 * np.pi, 400, endpoint=False), 0
    for seed in range(400):
        rng = np.random.default_rng(seed)
        square = np.minimum(0.78 / np.cos(turns % (np.pi / 2) - np.pi / 4), 1)
        ring = 110 + 45 * square[:, None] * circle(0, 0, 2, 400)[np.arange(400) - rng.integers(100)]
        photo = draw_tray((220, 400), [[ring], (290, 110, 80)], seed, (40, 70, 120))
        right += segmenter.segment(photo).count == 2
    assert right / 400 >= 0.97
