"""Where a job's tasks run: on this machine's cores, or on a Ray cluster."""

import itertools
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial

from segmentation.batch.task import Job, Task, run_task
from segmentation.errors import CoinsegError, OptionError

Done = Iterator[tuple[str, str | None]]
MOST_IN_A_BATCH, BATCHES_A_WORKER = 4, 50
RAY_RETRIES = 5


def on_this_machine(job: Job, tasks: Sequence[Task], workers: int | None = None) -> Done:
    if len(tasks) < 2 or workers == 1:
        return (run_task(job, task) for task in tasks)
    from joblib import cpu_count  # noqa: PLC0415 (keeps a one-photo run quick)

    # Where Python forks, the workers need not import anything again. They start here and not in
    # the generator, so that no other thread is running yet.
    count = min(len(tasks), workers or cpu_count())
    pool = ProcessPoolExecutor(count, initializer=_start_worker)
    batch = min(MOST_IN_A_BATCH, len(tasks) // (BATCHES_A_WORKER * count) + 1)
    return _drain(pool, pool.map(partial(run_task, job), tasks, chunksize=batch))


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """A pool's workers would otherwise wait for ever once their parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _drain(pool: ProcessPoolExecutor, done: Done) -> Done:
    try:
        yield from done
    except BrokenExecutor:
        raise CoinsegError(
            "A worker died, most likely for lack of memory. What is done is kept: run the "
            "command again, with fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def on_ray(job: Job, tasks: Sequence[Task], address: str) -> Done:
    """Ray keeps its worker processes between tasks, so each loads the model once."""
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
        remote = ray.remote(num_cpus=1, max_retries=RAY_RETRIES)(run_task)
        shared, waiting = ray.put(job), iter(tasks)
        running: dict[ray.ObjectRef[tuple[str, str | None]], str] = {}
        while True:
            # A few tasks a core keep the cluster busy without a million of them in the driver.
            room = 4 * int(ray.cluster_resources().get("CPU", 1)) - len(running)
            running |= {
                remote.remote(shared, t): t.name for t in itertools.islice(waiting, max(0, room))
            }
            if not running:
                return
            for finished in ray.wait(list(running), num_returns=max(1, len(running) // 4))[0]:
                name = running.pop(finished)
                try:
                    yield ray.get(finished)
                except ray.exceptions.RayError as error:
                    yield name, f"Its worker failed: {str(error).strip().splitlines()[-1]}"
    finally:
        ray.shutdown()
