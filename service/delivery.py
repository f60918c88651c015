"""A reply that counts against the memory budget until the client has taken it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from fastapi import Response
from starlette.types import Message, Receive, Scope, Send

from service.admission import Admission

PIECE_BYTES = 65_536


class Delivery(Response):
    """Sent in pieces: the server would keep a whole body for as long as a client left it unread."""

    def __init__(
        self,
        body: bytes,
        headers: Mapping[str, str],
        media_type: str,
        admission: Admission,
        patience: float,
    ) -> None:
        """`patience` is the seconds for which the client may leave a piece waiting."""
        super().__init__(body, headers=headers, media_type=media_type)
        self._admission, self._patience = admission, patience

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = len(self.body)
        # A reply that is left unfinished makes the server close the connection.
        with self._admission.holding(size), suppress(TimeoutError):
            start = {"type": "http.response.start", "status": self.status_code}
            await self._send(send, start | {"headers": self.raw_headers})
            for at in range(0, size or 1, PIECE_BYTES):
                piece, more = self.body[at : at + PIECE_BYTES], at + PIECE_BYTES < size
                await self._send(
                    send, {"type": "http.response.body", "body": piece, "more_body": more}
                )

    async def _send(self, send: Send, message: Message) -> None:
        async with asyncio.timeout(self._patience):
            await send(message)
