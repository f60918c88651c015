"""A model file, loaded on a device."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

from segmentation import pretrained
from segmentation.errors import ModelError
from segmentation.finding import cuda
from segmentation.geometry.patches import Array
from segmentation.model_info import (
    BYTE_FORMAT,
    METADATA_KEY,
    PIXEL_MEAN,
    STRIDE,
    VOTE_STRIDE,
    ModelInfo,
)
from segmentation.options import Device
from segmentation.sessions import CPU, CUDA, open_session
from segmentation.timing import stage

MAX_INPUT_SIDE = 768
CUDA_SIDE_STEP = 256  # cuDNN plans anew for each input shape, so a GPU sees only nine


class Network:
    def __init__(self, model: str | os.PathLike[str] | None, device: Device, threads: int) -> None:
        self.device, self.device_reason = "cpu", "the CPU was asked for"
        if device != "cpu":
            try:
                self._load_on_cuda(Path(model or pretrained.FLOAT_MODEL), threads)
                self.device, self.device_reason = "cuda", "onnxruntime's CUDA provider works"
            except _NoCudaError as error:
                if device == "cuda":
                    raise ModelError(f"Cannot run on CUDA: {error}. Or use --device cpu.") from None
                self.device_reason = str(error)
        if self.device == "cpu":
            self._load(Path(model or pretrained.INT8_MODEL), CPU, threads)

    def __call__(self, rgb: Array) -> tuple[Array, Array]:
        """(H, W, 3) logits and (H/4, W/4, 3) votes for an (H, W, 3) image."""
        height, width = rgb.shape[:2]
        if self.device == "cuda":
            spare = [(0, -side % CUDA_SIDE_STEP) for side in (height, width)]
            rgb = np.pad(rgb, [*spare, (0, 0)], mode="edge")
        with stage("network"):
            if self.info.format_version == BYTE_FORMAT:
                logits, votes = self._run_on_bytes(rgb)
            else:
                [logits], [votes] = self._session.run(None, {"image": rgb[None].astype(np.float32)})
        return logits[:height, :width], votes[: height // VOTE_STRIDE, : width // VOTE_STRIDE]

    def _run_on_bytes(self, rgb: Array) -> tuple[Array, Array]:
        below, right = (-side % STRIDE for side in rgb.shape[:2])
        rgb = cv2.copyMakeBorder(
            rgb, 0, below, 0, right, cv2.BORDER_CONSTANT, value=[PIXEL_MEAN] * 3
        )
        [rows], [votes] = self._session.run(None, {"image": rgb[None]})
        return rows.reshape(len(rgb), 3, -1).swapaxes(1, 2), votes

    def classes(self, rgb: Array) -> Array:
        """(H, W) uint8: the network's own arg-max."""
        return self(rgb)[0].argmax(axis=2).astype(np.uint8)  # type: ignore[no-any-return]

    def warm_up(self) -> None:
        sides = (
            range(CUDA_SIDE_STEP, MAX_INPUT_SIDE + 1, CUDA_SIDE_STEP)
            if self.device == "cuda"
            else [64]
        )
        for height in sides:
            for width in sides:
                self(np.zeros((height, width, 3), np.uint8))

    def _load_on_cuda(self, path: Path, threads: int) -> None:
        if CUDA not in onnxruntime.get_available_providers():
            raise _NoCudaError("this onnxruntime has no CUDA provider; onnxruntime-gpu has one")
        onnxruntime.preload_dlls()
        self._load(path, (CUDA, cuda.PROVIDER_OPTIONS), threads)
        if CUDA not in self._session.get_providers():
            cause = "onnxruntime found no usable GPU, driver or CUDA libraries"
            raise _NoCudaError(cuda.why_unusable(cause))
        if self.info.precision == "int8":
            raise _NoCudaError("an int8 model is for CPUs; a GPU needs the float one")
        self._session.disable_fallback()
        try:  # a card that the wheel has no kernels for loads the model, and fails only here
            self(np.zeros((64, 64, 3), np.uint8))
        except Exception as error:  # onnxruntime's errors share no base class
            raise _NoCudaError(cuda.why_unusable(error)) from error

    def _load(self, path: Path, provider: Any, threads: int) -> None:
        try:
            data = path.read_bytes()
            self._session = open_session(data, threads, provider)
        except OSError as error:
            raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error
        except Exception as error:  # onnxruntime's errors share no base class
            raise ModelError(f"{path} is corrupt or not an ONNX model: {error}") from error
        self.checksum = hashlib.sha256(data).hexdigest()
        self.info = _read_info(self._session, path)


class _NoCudaError(Exception):
    pass


def _read_info(session: onnxruntime.InferenceSession, path: Path) -> ModelInfo:
    try:
        fields = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        if fields["format_version"] > BYTE_FORMAT:
            raise ModelError(f"{path} comes from a newer coinseg. Upgrade coinseg to use it.")
        if [output.name for output in session.get_outputs()] != ["logits", "votes"]:
            raise ValueError("other outputs")
        return ModelInfo(**fields)
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} is not a coinseg model. Use one that `coinseg train` or `coinseg export` "
            "wrote."
        ) from error
