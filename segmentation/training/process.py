"""Setting up a process that trains."""

import _thread
import os
import sys
import threading

import keras

from segmentation.tuning import reuse_freed_memory

RETRY_SECONDS = 0.1
# Tuning every product of these networks leaves a GPU idle for minutes.
JAX_UNTUNED = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"


def prepare_to_train() -> None:
    reuse_freed_memory(everything=True)  # fresh pages for every step cost a third of the time
    if keras.backend.backend() == "jax":
        os.environ.setdefault("XLA_FLAGS", JAX_UNTUNED)
    sys.unraisablehook = _interrupt_again
    print(f"Training with {keras.backend.backend()} on {_device()}.", flush=True)


def _device() -> str:
    devices = keras.distribution.list_devices()
    return str(next((name for name in devices if not name.startswith("cpu")), "the CPU"))


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that arrives within a destructor or a garbage collector's callback."""
    if issubclass(lost.exc_type, KeyboardInterrupt):
        threading.Timer(RETRY_SECONDS, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
