"""A pool of worker processes, in which a crash costs one request and no more."""

import asyncio
import logging
import multiprocessing
import socket
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from joblib import cpu_count

from segmentation.errors import TooLargeError
from service.channel import Channel, ChannelClosedError
from service.settings import Settings
from service.worker import Order, Reply, serve

log = logging.getLogger("coinseg")


class WorkerLostError(Exception):
    pass


class ClientGoneError(Exception):
    pass


class Worker:
    """A process, and the thread that waits for it."""

    def __init__(self, settings: Settings) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = multiprocessing.get_context("spawn").Process(
                target=serve, args=(theirs, settings.model, settings.device)
            )
            self.process.start()
        self._channel, self._thread = Channel(ours), ThreadPoolExecutor(1)
        self.description: Future[dict[str, Any]] = self._thread.submit(self._channel.receive)

    async def fulfil(self, order: Order) -> Reply:
        return await asyncio.wrap_future(self._thread.submit(self._channel.ask, order))

    def close(self) -> None:
        self.process.kill()  # it stores nothing, and no reply is awaited any more
        self._thread.shutdown()
        self._channel.close()


class Workers:
    def __init__(self, settings: Settings) -> None:
        """Starts the processes, and does not wait for them."""
        self._settings = settings
        self.count = settings.workers or cpu_count()  # follows affinity and cgroup quota
        self._all = [Worker(settings) for _ in range(self.count)]
        # The worker that was busy last has the warmest caches.
        self._idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()
        for worker in self._all:
            self._idle.put_nowait(worker)

    def ready(self) -> dict[str, Any]:
        """Wait until every worker has its model, and describe the model."""
        return [worker.description.result() for worker in self._all][0]  # noqa: RUF015

    async def run(self, order: Order, gone: Callable[[], Awaitable[bool]]) -> Reply:
        began = time.perf_counter()
        had_to_wait = self._idle.empty()
        worker = await self._idle.get()
        waited = time.perf_counter() - began
        try:
            if had_to_wait and await gone():
                raise ClientGoneError
            if not worker.process.is_alive():  # it died while idle, so this request is not to blame
                worker = self._replace(worker)
            async with asyncio.timeout(self._settings.work_timeout):
                reply = await worker.fulfil(order)
        except TimeoutError:
            worker = self._replace(worker)
            raise TooLargeError(
                f"The image took longer than the limit of {self._settings.work_timeout:g} "
                "seconds. Scale it down, or save it again."
            ) from None
        except (ChannelClosedError, MemoryError) as error:
            worker = self._replace(worker)
            raise WorkerLostError from error
        finally:
            self._idle.put_nowait(worker)
        reply.seconds["queue"] = waited
        return reply

    def close(self) -> None:
        for worker in self._all:
            worker.close()

    def _replace(self, dead: Worker) -> Worker:
        log.warning("A worker died, or ran out of memory or time; starting another.")
        dead.close()
        worker = self._all[self._all.index(dead)] = Worker(self._settings)
        return worker
