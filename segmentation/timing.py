"""Time by stage, for whoever is listening in this thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float]] = ContextVar("seconds")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Stages may nest: `network`, `edges` and `redecode` are parts of `predict`."""
    began = time.perf_counter()
    try:
        yield
    finally:
        seconds = _seconds.get({})
        seconds[name] = seconds.get(name, 0.0) + time.perf_counter() - began


@contextmanager
def recording(seconds: dict[str, float]) -> Iterator[dict[str, float]]:
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)
