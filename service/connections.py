"""Deadlines and a limit for connections. uvicorn itself waits on a silent client for ever."""

import asyncio
import math
import sys
from collections import OrderedDict
from contextlib import suppress
from functools import partial
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.settings import Settings
from service.uploads import SLOWEST_BYTES_A_SECOND

HEAD_SECONDS = 10
MOST_HEAD_BYTES = 1_000_000
STOPPING_PATIENCE = 5  # seconds for which a client may stall once the service is stopping
CHECK_SECONDS = 0.5
MOST_CONNECTIONS = 10_000


class Connection(HttpToolsProtocol):
    def __init__(
        self, settings: Settings, most: int, waiting: OrderedDict["Connection", None], **others: Any
    ) -> None:
        """`waiting` is shared: the connections whose client has the next word, quietest first."""
        super().__init__(**others)
        self._most, self._waiting, self._patience = most, waiting, settings.upload_timeout
        self._head_seconds = min(HEAD_SECONDS, settings.upload_timeout)
        self._head_bytes: int | None = None  # None between heads
        self._heard = self._drained = self.loop.time()
        self._due: float | None = self._heard + self._head_seconds
        self._unsent, self._in_body, self._is_stopping = 0, False, False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > self._most and self._waiting:
            self._waiting.popitem(last=False)[0].transport.abort()
        self._waiting[self] = None
        self._timer = self.loop.call_later(CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._waiting.pop(self, None)
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._heard = self.loop.time()
        if self in self._waiting:
            self._waiting.move_to_end(self)
        if self._in_body and self.cycle.response_complete:
            # The rest of a refused upload. A browser reads the refusal only once it has sent that.
            earned = (self._due or self._heard + self._patience) + len(
                data
            ) / SLOWEST_BYTES_A_SECOND
            self._due = min(earned, self._heard + self._patience)
        elif not self.cycle or self.cycle.response_complete:  # the next request begins
            self._due = min(self._due or math.inf, self._heard + self._head_seconds)
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MOST_HEAD_BYTES:
                self.transport.abort()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._head_bytes = self._due = None
        self._in_body = True

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._in_body = False
        if self.cycle.response_complete:
            self._due = self.loop.time() + self.timeout_keep_alive
        else:
            self._waiting.pop(self, None)

    def on_response_complete(self) -> None:
        self._heard = self.loop.time()
        if not (self.pipeline or self.transport.is_closing()):
            self._waiting[self] = None
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._drained = self.loop.time()
        super().resume_writing()

    def shutdown(self) -> None:
        self._is_stopping, self._patience = True, min(self._patience, STOPPING_PATIENCE)
        super().shutdown()

    def _check(self) -> None:
        now, unsent = self.loop.time(), self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._drained, self._unsent = now, unsent
        if self.flow.read_paused or self not in self._waiting:
            self._heard = now  # the silence is ours
        if (
            now > (self._due or now)
            or now > self._drained + self._patience
            or (self._is_stopping and now > self._heard + self._patience)
        ):
            self.transport.abort()  # `close` would wait for the client to read what is unsent
        else:
            self._timer = self.loop.call_later(CHECK_SECONDS, self._check)


def protocol(settings: Settings, workers: int) -> Any:
    """For uvicorn's `http`."""
    spare = 64 + 8 * workers
    most = max(16, _allow_open_files(MOST_CONNECTIONS + spare) - spare)
    return partial(Connection, settings, most, OrderedDict())


def _allow_open_files(wanted: int) -> int:
    """How many of them this process may have. Linux allows 1,024 until it is asked for more."""
    if sys.platform == "win32":
        return wanted
    import resource  # noqa: PLC0415 (not on Windows)

    soft, hard = (n if n >= 0 else wanted for n in resource.getrlimit(resource.RLIMIT_NOFILE))
    if soft < (allowed := min(wanted, hard)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            soft = allowed
    return min(soft, wanted)
