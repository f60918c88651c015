"""Where a job's tasks run: on this machine's cores, or on a Ray cluster."""

import itertools
import logging
import os
from collections.abc import Iterator, Sequence

from segmentation.batch.task import Job, Task, run_task
from segmentation.errors import OptionError

Done = Iterator[tuple[str, str | None]]
FEW_TASKS = 3  # starting workers would take longer than these do
RAY_RETRIES = 5


def on_this_machine(job: Job, tasks: Sequence[Task], workers: int | None = None) -> Done:
    if len(tasks) <= FEW_TASKS or workers == 1:
        return (run_task(job, task) for task in tasks)
    from joblib import Parallel, delayed  # noqa: PLC0415 (keeps a one-photo run quick)

    pool = Parallel(n_jobs=workers or -1, return_as="generator_unordered")
    done: Done = pool(delayed(run_task)(job, task) for task in tasks)
    return done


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
