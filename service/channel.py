"""Objects between the service and its own workers.

Pickling straight to a socket copies no upload. The standard process pool copies each several
times, which takes longer than segmenting a 12 MP TIFF does.
"""

import contextlib
import pickle
import socket
from typing import Any


class ChannelClosedError(Exception):
    pass


class Channel:
    def __init__(self, end: socket.socket) -> None:
        with end:  # the stream keeps it open
            self._stream = end.makefile("rwb")

    def send(self, message: object) -> None:
        try:
            pickle.dump(message, self._stream, pickle.HIGHEST_PROTOCOL)
            self._stream.flush()
        except OSError as error:
            raise ChannelClosedError from error

    def receive(self) -> Any:
        """The next message. One that is an exception is raised."""
        try:
            message = pickle.load(self._stream)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise ChannelClosedError from error
        if not isinstance(message, Exception):
            return message
        try:
            raise message
        finally:
            del message  # a cycle through its traceback would keep the upload alive

    def ask(self, message: object) -> Any:
        self.send(message)
        return self.receive()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # what is left unsent has no reader
            self._stream.close()
