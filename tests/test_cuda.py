"""The rules for a GPU, on described cards: no driver is needed."""

import pytest

from segmentation.finding import cuda

GB = 2**30
A100, T400, GTX_1080, B200 = (
    cuda.Card("A100", (8, 0), 80 * GB),
    cuda.Card("T400", (7, 5), 2 * GB),
    cuda.Card("GeForce GTX 1080", (6, 1), 8 * GB),
    cuda.Card("B200", (10, 0), 180 * GB),
)


@pytest.mark.parametrize(
    ("device", "has_provider", "card", "workers"),
    [
        ("cuda", True, A100, 4),
        ("cuda", True, T400, 1),
        ("cuda", True, None, 4),
        ("auto", True, cuda.Card("RTX 4060", (8, 9), 8 * GB), 3),
        ("auto", True, GTX_1080, 64),
        ("auto", True, None, 64),
        ("auto", False, A100, 64),
        ("cpu", True, A100, 64),
    ],
)
def test_64_cores_open_few_contexts(monkeypatch, device, has_provider, card, workers):
    monkeypatch.setattr(cuda, "cpu_count", lambda: 64)
    monkeypatch.setattr(cuda, "first_card", lambda: card)
    monkeypatch.setattr(cuda, "distributions", lambda name: [name] * has_provider)
    assert cuda.default_workers(device) == workers


@pytest.mark.parametrize(
    ("card", "cause"),
    [(GTX_1080, "GTX 1080 has compute capability 6.1"), (B200, "10.0"), (A100, "out of memory")],
)
def test_a_card_without_kernels_is_named_as_the_cause(monkeypatch, card, cause):
    monkeypatch.setattr(cuda, "first_card", lambda: card)
    assert cause in cuda.why_unusable(RuntimeError("out of memory"))
