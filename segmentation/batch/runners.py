"""Where a job's tasks run: on this machine's cores, or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import onnxruntime
from PIL import Image

from segmentation.batch.task import Done, Job, Task, run_task
from segmentation.errors import CoinsegError, OptionError
from segmentation.finding.cuda import MOST_WORKERS, default_workers
from segmentation.imaging.pages import FORMATS
from segmentation.options import OUTPUTS, Device
from segmentation.segmenter import Segmenter

RAY_RETRIES = 5


class Runner(Protocol):
    def choose_device(self, model: Path | None, device: Device) -> tuple[Device, str]:
        """The device that `device` comes to where the tasks run, and why."""

    def run(self, job: Job, tasks: Iterable[Task], count: int) -> Iterator[Done]: ...


def _try_device(model: Path | None, device: Device) -> tuple[Device, str]:
    network = Segmenter(model, device).network
    return "cuda" if network.device == "cuda" else "cpu", network.device_reason


def memory_for(task: Task) -> int:
    """Bytes, judged from the file's size and header."""
    most = 0
    for source in task.sources:
        size = 0
        try:
            size = os.path.getsize(source)
            with (
                warnings.catch_warnings(action="ignore"),
                Image.open(source, "r", FORMATS) as header,
            ):
                pixels = header.width * header.height
        except Exception:  # noqa: BLE001 (the task reports what is wrong with it)
            pixels = size
        most += 2 * size + OUTPUTS["crops"].bytes_a_pixel * pixels
    return most


def _admit(
    tasks: Iterable[Task],
    submit: Callable[[Task, int], Future[Done]],
    has_room: Callable[[int, int], bool],
) -> Iterator[tuple[Task, Future[Done]]]:
    """Each task as it ends. One starts when there is room for so many tasks and bytes, or alone."""
    running: dict[Future[Done], tuple[Task, int]] = {}
    memory = 0

    def ended() -> Iterator[tuple[Task, Future[Done]]]:
        nonlocal memory
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            task, held = running.pop(future)
            memory -= held
            yield task, future

    for task in tasks:
        needed = memory_for(task)
        while running and not has_room(len(running) + 1, memory + needed):
            yield from ended()
        running[submit(task, needed)] = task, needed
        memory += needed
    while running:
        yield from ended()


@dataclass(frozen=True)
class ThisMachine:
    workers: int | None = None
    memory_mb: int = 4096

    def choose_device(self, model: Path | None, device: Device) -> tuple[Device, str]:
        if device == "cpu" or "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
            return _try_device(model, device)
        with _pool(1) as pool:  # a process that has touched CUDA cannot fork workers that use it
            return pool.submit(_try_device, model, device).result()

    def run(self, job: Job, tasks: Iterable[Task], count: int) -> Iterator[Done]:
        if (count < 2 or self.workers == 1) and job.device == "cpu":
            yield from (run_task(job, task) for task in tasks)
            return
        workers, waiting = self.workers or default_workers(job.device), iter(tasks)
        while count:
            suspects: list[Task] = []
            for done in self._until_a_death(job, waiting, workers, count, suspects):
                count -= 1
                yield done
            # Any task in hand may have been the cause, so each is tried alone.
            for task in suspects:
                count -= 1
                alone = list(self._until_a_death(job, iter([task]), 1, 1, []))
                error = "Its worker died, most likely for lack of memory. Scale it down."
                yield alone[0] if alone else Done(task.name, error, [], [])

    def _until_a_death(
        self, job: Job, tasks: Iterator[Task], workers: int, count: int, suspects: list[Task]
    ) -> Iterator[Done]:
        def submit(task: Task, _memory: int) -> Future[Done]:
            try:
                return pool.submit(run_task, job, task)
            except BrokenExecutor as error:
                failed: Future[Done] = Future()
                failed.set_exception(error)
                return failed

        def has_room(running: int, memory: int) -> bool:
            return running <= 2 * workers and memory <= self.memory_mb * 2**20

        while_well = iter(lambda: None if suspects else next(tasks, None), None)
        with _pool(min(workers, count)) as pool:
            for task, future in _admit(while_well, submit, has_room):
                try:
                    yield future.result()
                except BrokenExecutor:
                    suspects.append(task)


@contextmanager
def _pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@dataclass(frozen=True)
class Cluster:
    """Ray keeps its worker processes between tasks, so each loads the model once."""

    ray: Any

    def choose_device(self, model: Path | None, device: Device) -> tuple[Device, str]:
        if device != "cpu" and not self.ray.cluster_resources().get("GPU"):
            if device == "cuda":
                raise OptionError("The Ray cluster has no GPU. Use --device cpu.")
            return self.choose_device(model, "cpu")[0], "the Ray cluster has no GPU"
        try:
            chosen = self.ray.get(self._remote(_try_device, device).remote(model, device))
        except self.ray.exceptions.RayError as error:
            raise CoinsegError(_last_line(error)) from None
        return chosen[0], chosen[1]

    def run(self, job: Job, tasks: Iterable[Task], count: int) -> Iterator[Done]:
        remote, shared = self._remote(run_task, job.device), self.ray.put(job)
        largest = max(node["Resources"].get("memory", 0) for node in self.ray.nodes())

        def submit(task: Task, memory: int) -> Future[Done]:
            # Ray admits by each node's memory. It queues by kind of request, so there are few.
            asked = min(2 ** max(28, memory.bit_length()), int(largest))
            future: Future[Done] = remote.options(memory=asked).remote(shared, task).future()
            return future

        def has_room(running: int, _memory: int) -> bool:
            # A few tasks a core keep the cluster busy without a million of them in the driver.
            return running <= 4 or running <= 4 * int(self.ray.cluster_resources().get("CPU", 1))

        for task, future in _admit(tasks, submit, has_room):
            try:
                yield future.result()
            except self.ray.exceptions.RayError as error:
                yield Done(task.name, f"Its worker failed: {_last_line(error)}", [], [])

    def _remote(self, function: Callable[..., object], device: Device) -> Any:
        gpus = 0 if device == "cpu" else 1 / MOST_WORKERS
        # Without max_calls, Ray ends a worker that has a GPU after each task.
        options = {"num_cpus": 1, "num_gpus": gpus, "max_retries": RAY_RETRIES, "max_calls": 0}
        return self.ray.remote(**options)(function)


def _last_line(error: Exception) -> str:
    return str(error).strip().splitlines()[-1]


@contextmanager
def open_runner(address: str | None, workers: int | None, memory_mb: int) -> Iterator[Runner]:
    if address is None:
        yield ThisMachine(workers, memory_mb)
        return
    if address == "local":  # Ray would start a head of its own, which probes the network
        raise OptionError("To use this machine alone, leave out --ray.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray  # noqa: PLC0415 (an optional extra)
    except ImportError as error:
        raise OptionError(
            '--ray needs the extra: pip install ".[ray]" in the coinseg folder.'
        ) from error
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise OptionError(f"Cannot reach a Ray cluster at {address}: {error}") from error
    try:
        yield Cluster(ray)
    finally:
        ray.shutdown()
