"""What every worker process needs, in the service and in a batch job."""

import multiprocessing
import os
import threading


def die_with_parent() -> None:
    """A process pool's workers would otherwise wait for ever once their parent is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
