"""Setting up a process that segments photo after photo, beside others that do."""

import ctypes
import platform

import cv2
import pi_heif
from PIL import AvifImagePlugin

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = (
    -1,
    -3,
    -4,
    -8,
)  # from glibc's malloc.h
REUSED_BYTES = 2**25  # the most that glibc accepts


def tune_process() -> None:
    # The libraries' own threads would overrun a CPU quota, and each would keep freed memory.
    cv2.setNumThreads(1)
    pi_heif.options.DECODE_THREADS = 0  # on the calling thread
    AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    reuse_freed_memory()


def reuse_freed_memory(*, everything: bool = False) -> None:
    """Handing each photo's memory back, only to ask for it again, costs a twentieth of the time."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1 if everything else 2 * REUSED_BYTES)
        if everything:
            mallopt(M_MMAP_MAX, 0)
            mallopt(M_ARENA_MAX, 1)  # other arenas cannot hold blocks of over 64 MB
