"""Bounds on the requests in hand, in number and in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import HTTPException

SMALL_BYTES = 300_000_000


def busy(reason: str) -> HTTPException:
    return HTTPException(503, f"{reason} Try again in a moment.", {"Retry-After": "1"})


@dataclass
class Claim:
    memory: int = 0
    queued: bool = False


class Admission:
    """Only the event loop's thread uses it, so it needs no lock."""

    def __init__(self, requests: int, memory: int) -> None:
        self._most_requests, self._most_memory = requests, memory
        self.requests = self.memory = 0

    @contextmanager
    def claim(self) -> Iterator[Claim]:
        self._require_place()
        claim = Claim()
        try:
            yield claim
        finally:
            self.requests -= claim.queued
            self.memory -= claim.memory

    @contextmanager
    def holding(self, memory: int) -> Iterator[None]:
        """Memory that is in use already, and so cannot be refused."""
        self.memory += memory
        try:
            yield
        finally:
            self.memory -= memory

    def grow(self, claim: Claim, memory: int) -> None:
        # One request may exceed the budget if it is nearly alone, or it could never be served.
        others = self.memory - claim.memory
        if self.memory + memory > self._most_memory and others > min(
            SMALL_BYTES, self._most_memory // 8
        ):
            raise busy("The service has no memory to spare for this image.")
        claim.memory += memory
        self.memory += memory

    def enqueue(self, claim: Claim) -> None:
        """A place is taken only once the upload is whole, so that slow clients hold none."""
        self._require_place()
        claim.queued = True
        self.requests += 1

    def _require_place(self) -> None:
        if self.requests >= self._most_requests:
            raise busy("The queue is full.")
