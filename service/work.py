"""What runs in a worker process: the three stages of one request."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segmentation.options import Device, Options
from segmentation.processes import die_with_parent
from segmentation.timing import recording, stage

if TYPE_CHECKING:
    from segmentation import Segmenter

_segmenter: "Segmenter"


@dataclass(frozen=True)
class Order:
    data: bytes
    name: str
    options: Options
    outputs: tuple[str, ...]
    zipped: bool = False
    raw: bool = False


@dataclass(frozen=True)
class Reply:
    body: bytes
    count: int
    seconds: dict[str, float]


def start(model: Path | None, device: Device) -> dict[str, Any]:
    """Load the model in this process, and describe it."""
    global _segmenter  # noqa: PLW0603 (one for the life of the process)
    # Ctrl-C reaches the whole process group, but the requests in hand must still finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    die_with_parent()

    import cv2  # noqa: PLC0415 (the admitting process needs no onnxruntime)

    from segmentation import Segmenter  # noqa: PLC0415

    cv2.setNumThreads(1)
    _segmenter = Segmenter(model, device)
    network = _segmenter.network
    network.warm_up()
    return {
        **network.info.model_dump(),
        "checksum": network.checksum,
        "device": network.device,
        "device_reason": network.device_reason,
    }


def fulfil(order: Order) -> Reply:
    from segmentation.images import Picture  # noqa: PLC0415
    from segmentation.outputs import as_zip, render  # noqa: PLC0415

    picture = Picture(order.data, order.options.page)
    with recording({}) as seconds, picture.keeping_pixels():
        result = _segmenter.segment(picture, order.options, raw=order.raw)
        with stage("encode"):
            files = render(result, order.outputs, order.name)
            body = as_zip(files) if order.zipped else next(files)[1]
    return Reply(body, result.count, seconds)
