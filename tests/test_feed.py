import multiprocessing
import os
from contextlib import closing
from itertools import islice

import pytest

from segmentation.datasets.sampling.feed import AHEAD, Feed
from segmentation.errors import TrainingError


def numbers(rng):
    heard = []
    while True:
        heard += (yield int(rng.integers(2**62)), list(heard)) or []


def dying(rng):
    yield 1
    os._exit(1)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_seed_decides_the_batches_and_none_repeats(workers):
    def drawn(seed):
        with closing(Feed(numbers, [seed], workers)) as feed:
            return [number for number, _ in islice(feed.batches(), 4 * AHEAD)]

    first = drawn(0)
    assert first == drawn(0) and len({*first, *drawn(1)}) == 8 * AHEAD


def test_every_worker_hears_news_once_and_ends_with_its_feed():
    others = set(multiprocessing.active_children())
    with closing(Feed(numbers, [0], 2)) as feed:
        feed.tell("mined")
        *_, (_, one), (_, other) = islice(feed.batches(), 4 * AHEAD)
    assert one == other == ["mined"] and set(multiprocessing.active_children()) <= others


def test_a_lost_worker_stops_the_run():
    with (
        closing(Feed(dying, [0], 1)) as feed,
        pytest.raises(TrainingError, match="fewer --workers"),
    ):
        list(feed.batches())
