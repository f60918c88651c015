"""A stream of batches drawn by several processes at once, since one core cannot feed a GPU."""

import itertools
import multiprocessing
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from segmentation.errors import TrainingError
from segmentation.tuning import reuse_freed_memory, tune_process

# It yields batches without end, and is sent None or a list of what was told to its feed.
type Stream = Generator[Any, Any]
type Source = Callable[[np.random.Generator], Stream]
AHEAD = 6  # batches for each worker


class Feed:
    """Each worker has its own seed, and they take turns. Without workers, this process draws."""

    def __init__(self, source: Source, seed: Sequence[int], workers: int) -> None:
        # Batches travel as files, which is several times quicker than a pipe.
        self._folder = tempfile.TemporaryDirectory(prefix="coinseg-")
        self._stream, self._lock = self._in_turn(source, seed), threading.Lock()
        self._workers, self._news = [], [list[object]() for _ in range(workers)]
        context = multiprocessing.get_context("spawn")
        for number in range(workers):
            ours, theirs = context.Pipe()
            arguments = (source, [*seed, number + 1], theirs, Path(self._folder.name, str(number)))
            process = context.Process(target=_draw, args=arguments, daemon=True)
            process.start()
            theirs.close()
            self._workers.append((process, ours))
            for _ in range(AHEAD):
                ours.send(None)

    def tell(self, news: object) -> None:
        for waiting in self._news:
            waiting.append(news)

    def batches(self) -> Iterator[Any]:
        def take() -> Any:
            with self._lock:  # TensorFlow reads ahead on a thread of its own
                return next(self._stream, None)

        yield from iter(take, None)

    def close(self) -> None:
        with self._lock:
            self._stream.close()
        for _, pipe in self._workers:
            pipe.close()
        for process, _ in self._workers:
            process.join()
        self._folder.cleanup()

    def _in_turn(self, source: Source, seed: Sequence[int]) -> Stream:
        if not self._workers:
            yield from source(np.random.default_rng(seed))
        for number, (_, pipe) in itertools.cycle(enumerate(self._workers)):
            news, self._news[number] = self._news[number], []
            try:
                path = pipe.recv()
                pipe.send(news or None)
            except (EOFError, OSError):
                raise TrainingError(
                    "A worker stopped, perhaps for want of memory. Use fewer --workers."
                ) from None
            with path.open("rb") as file:
                batch = pickle.load(file)
            path.unlink()
            yield batch


def _draw(source: Source, seed: list[int], pipe: Connection, stem: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its pipe does
    tune_process()
    reuse_freed_memory(everything=True)
    stream = source(np.random.default_rng(seed))
    with suppress(EOFError, ConnectionError):
        for number in itertools.count():
            batch = stream.send(pipe.recv())
            with (path := stem.with_suffix(f".{number}")).open("wb") as file:
                pickle.dump(batch, file, pickle.HIGHEST_PROTOCOL)
            pipe.send(path)
