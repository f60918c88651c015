"""The NVIDIA card, as its driver describes it. Asking opens no CUDA context."""

import ctypes
import sys
from importlib.metadata import distributions
from typing import NamedTuple

from joblib import cpu_count

from segmentation.options import Device

# The compute capabilities in onnxruntime-gpu 1.32. A kernel also runs on later minor versions.
KERNELS = ((7, 5), (8, 0), (9, 0), (12, 0))
MOST_WORKERS = 4  # each has a context, and the card is busy for a small part of each photo
ARENA_BYTES = 2 * 2**30
CONTEXT_BYTES = 2**29
PROVIDER_OPTIONS = {
    "cudnn_conv_algo_search": "HEURISTIC",
    "cudnn_conv_use_max_workspace": "0",
    "gpu_mem_limit": str(ARENA_BYTES),
}
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # CUdevice_attribute, in cuda.h


class Card(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: int

    @property
    def has_kernels(self) -> bool:
        return any(k[0] == self.capability[0] and k <= self.capability for k in KERNELS)


def first_card() -> Card | None:
    """The first that CUDA_VISIBLE_DEVICES allows, which is the one that onnxruntime takes."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), CAPABILITY_MINOR, device)
    )
    return None if failed else Card(name.value.decode(), (major.value, minor.value), memory.value)


def default_workers(device: Device) -> int:
    """One a core, by affinity and cgroup quota; on a GPU, no more than its memory holds."""
    cores: int = cpu_count()
    has_provider = device == "auto" and any(distributions(name="onnxruntime-gpu"))
    card = first_card() if device == "cuda" or has_provider else None
    if device != "cuda" and not (card and card.has_kernels):
        return cores
    fitting = card.memory // (ARENA_BYTES + CONTEXT_BYTES) if card else MOST_WORKERS
    return max(1, min(cores, MOST_WORKERS, fitting))


def why_unusable(symptom: object) -> str:
    """The cause, once the CUDA provider has failed to load or to run a first image."""
    card = first_card()
    if not card or card.has_kernels:
        return str(symptom)
    return (
        f"the {card.name} has compute capability {card.capability[0]}.{card.capability[1]}, and "
        "onnxruntime-gpu has kernels for 7.5, 8.x, 9.0 and 12.x only"
    )
