"""A pool of worker processes, in which a crash costs one request and no more."""

import asyncio
import logging
import multiprocessing
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any

from joblib import cpu_count

from service import work
from service.settings import Settings

log = logging.getLogger("coinseg")


class WorkerLostError(Exception):
    pass


class ClientGoneError(Exception):
    pass


class Workers:
    def __init__(self, settings: Settings) -> None:
        """Starts the processes, and does not wait for them."""
        self._settings = settings
        self.count = settings.workers or cpu_count()  # follows affinity and cgroup quota
        self._starting = dict(self._launch() for _ in range(self.count))
        # The worker that was busy last has the warmest caches.
        self._idle: asyncio.LifoQueue[ProcessPoolExecutor] = asyncio.LifoQueue()
        for worker in self._starting:
            self._idle.put_nowait(worker)

    def ready(self) -> dict[str, Any]:
        """Wait until every worker has its model, and describe the model."""
        return [started.result() for started in self._starting.values()][0]  # noqa: RUF015

    async def run(self, order: work.Order, gone: Callable[[], Awaitable[bool]]) -> work.Reply:
        began = time.perf_counter()
        had_to_wait = self._idle.empty()
        worker = await self._idle.get()
        waited = time.perf_counter() - began
        try:
            if had_to_wait and await gone():
                raise ClientGoneError
            try:
                job = worker.submit(work.fulfil, order)
            except BrokenExecutor:  # it died while idle, so this request is not to blame
                worker = self._replace(worker)
                job = worker.submit(work.fulfil, order)
            reply = await asyncio.wrap_future(job)
        except (BrokenExecutor, MemoryError) as error:
            worker = self._replace(worker)
            raise WorkerLostError from error
        finally:
            self._idle.put_nowait(worker)
        reply.seconds["queue"] = waited
        return reply

    def close(self) -> None:
        for worker in self._starting:
            worker.shutdown()

    def _launch(self) -> tuple[ProcessPoolExecutor, Future[dict[str, Any]]]:
        worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return worker, worker.submit(work.start, self._settings.model, self._settings.device)

    def _replace(self, dead: ProcessPoolExecutor) -> ProcessPoolExecutor:
        log.warning("A worker died or ran out of memory; starting another.")
        del self._starting[dead]
        dead.shutdown(wait=False)
        worker, self._starting[worker] = self._launch()
        return worker
