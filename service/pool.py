"""A pool of worker processes, in which a crash costs one request and no more."""

import asyncio
import logging
import multiprocessing
import socket
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from segmentation.errors import CoinsegError, ModelError
from segmentation.finding.cuda import default_workers
from service.channel import Channel, ChannelClosedError
from service.settings import Settings
from service.worker import Order, Reply, serve

log = logging.getLogger("coinseg")
WATCH_SECONDS, LONGEST_PAUSE_SECONDS, START_SECONDS = 0.2, 10, 120


class WorkerLostError(Exception):
    pass


class WorkerLateError(Exception):
    pass


class NoWorkerError(Exception):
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
        self._given_up = False

    @property
    def is_alive(self) -> bool:
        return not self._given_up and self.process.is_alive()

    async def fulfil(self, order: Order) -> Reply:
        return await asyncio.wrap_future(self._thread.submit(self._channel.ask, order))

    def give_up(self) -> None:
        self._given_up = True
        self.process.kill()  # it stores nothing, and no reply is awaited any more

    def close(self) -> None:
        self.give_up()
        self.process.join()
        self._thread.shutdown()
        self._channel.close()


class Workers:
    def __init__(self, settings: Settings) -> None:
        """Starts the processes, and does not wait for them."""
        self._settings = settings
        self.count = settings.workers or default_workers(settings.device)
        self._all = [Worker(settings) for _ in range(self.count)]
        # The worker that was busy last has the warmest caches. None wakes a request up to fail.
        self._idle: asyncio.LifoQueue[Worker | None] = asyncio.LifoQueue()
        self._failing: set[int] = set()  # the places in `_all` whose last start failed
        for worker in self._all:
            self._idle.put_nowait(worker)

    def ready(self) -> dict[str, Any]:
        """Wait until every worker has its model, and describe the model."""
        try:
            return [worker.description.result() for worker in self._all][0]  # noqa: RUF015
        except ChannelClosedError:
            raise ModelError(
                "A worker died while it loaded the model. Give it more memory, or lower --workers."
            ) from None

    def require_one(self) -> None:
        if len(self._failing) == self.count:
            raise NoWorkerError

    async def run(self, order: Order, gone: Callable[[], Awaitable[bool]]) -> Reply:
        began = time.perf_counter()
        had_to_wait = self._idle.empty()
        worker = await self._take()
        waited = time.perf_counter() - began
        try:
            if had_to_wait and await gone():
                raise ClientGoneError
            async with asyncio.timeout(self._settings.work_timeout):
                reply = await worker.fulfil(order)
        except TimeoutError:
            worker.give_up()
            raise WorkerLateError(
                f"The worker gave no answer in {self._settings.work_timeout:g} seconds, and is "
                "being replaced. Try again; if this image does it twice, scale it down."
            ) from None
        except (ChannelClosedError, MemoryError) as error:
            worker.give_up()
            raise WorkerLostError from error
        finally:
            self._idle.put_nowait(worker)
        reply.seconds["queue"] = waited
        return reply

    async def supervise(self) -> None:
        """Replace lost workers, also without requests: an unready service is sent none."""
        await asyncio.gather(*map(self._keep_filled, range(self.count)))

    def close(self) -> None:
        for worker in self._all:
            worker.close()

    async def _take(self) -> Worker:
        while True:
            self.require_one()
            worker = await self._idle.get()
            if worker and worker.is_alive:
                return worker
            if len(self._failing) == self.count:
                self._idle.put_nowait(None)  # for the next request that waits

    async def _keep_filled(self, place: int) -> None:
        while True:
            while self._all[place].is_alive:
                await asyncio.sleep(WATCH_SECONDS)
            log.warning("A worker died, or ran out of memory or time; starting another.")
            pause = 1
            while not await self._start(place):
                self._failing.add(place)
                if self._idle.empty():
                    self._idle.put_nowait(None)
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            self._failing.discard(place)
            self._idle.put_nowait(self._all[place])

    async def _start(self, place: int) -> bool:
        await asyncio.to_thread(self._all[place].close)
        try:
            worker = self._all[place] = Worker(self._settings)
            await asyncio.wait_for(asyncio.wrap_future(worker.description), START_SECONDS)
        except (CoinsegError, ChannelClosedError, OSError) as error:  # a timeout is an OSError
            log.error("A worker could not start: %s", str(error) or "it died or hung.")
            return False
        return True
