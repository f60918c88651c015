"""For processes that run side by side, one on each core."""

import cv2
import pi_heif
from PIL import AvifImagePlugin


def keep_to_one_core() -> None:
    """The libraries' own threads would overrun a CPU quota, and each would keep freed memory."""
    cv2.setNumThreads(1)
    pi_heif.options.DECODE_THREADS = 0  # on the calling thread
    AvifImagePlugin.DEFAULT_MAX_THREADS = 1
