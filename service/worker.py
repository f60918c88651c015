"""What runs in a worker process: the three stages of one request."""

import gc
import signal
import socket
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segmentation.errors import CoinsegError
from segmentation.options import Device, Options
from segmentation.timing import recording, stage
from service.channel import Channel, ChannelClosedError

if TYPE_CHECKING:
    from segmentation import Segmenter


@dataclass(frozen=True)
class Order:
    data: bytes
    name: str
    options: Options
    outputs: tuple[str, ...]
    zipped: bool = False
    raw: bool = False
    coins: bytes | None = None


@dataclass(frozen=True)
class Reply:
    body: bytes
    count: int
    seconds: dict[str, float]


def serve(end: socket.socket, model: Path | None, device: Device) -> None:
    """Send the model's description, then a reply to each order, until the service has gone."""
    # Ctrl-C reaches the whole process group, but the requests in hand must still finish.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    channel = Channel(end)
    with suppress(ChannelClosedError):
        try:
            segmenter = _load(model, device)
        except CoinsegError as error:
            channel.send(error)
            return
        channel.send(_describe(segmenter))
        while True:
            channel.send(_reply_or_error(segmenter, channel.receive()))


def _load(model: Path | None, device: Device) -> "Segmenter":
    from segmentation import Segmenter  # noqa: PLC0415 (the admitting process needs no OpenCV)
    from segmentation.tuning import tune_process  # noqa: PLC0415

    tune_process()
    segmenter = Segmenter(model, device)
    segmenter.network.warm_up()
    gc.freeze()  # or each full collection would walk all that was imported
    return segmenter


def _describe(segmenter: "Segmenter") -> dict[str, Any]:
    network = segmenter.network
    return {
        **network.info.model_dump(),
        "checksum": network.checksum,
        "device": network.device,
        "device_reason": network.device_reason,
    }


def _reply_or_error(segmenter: "Segmenter", order: Order) -> Reply | Exception:
    try:
        return _fulfil(segmenter, order)
    except (CoinsegError, MemoryError) as error:
        return error.with_traceback(None)
    except Exception:  # noqa: BLE001 (a fault of ours, for the service's log)
        return RuntimeError(traceback.format_exc())


def _fulfil(segmenter: "Segmenter", order: Order) -> Reply:
    from segmentation.imaging.decoding import Picture  # noqa: PLC0415
    from segmentation.outputs import as_zip, render  # noqa: PLC0415

    picture = Picture(order.data, order.options.page)
    with recording({}) as seconds, picture.keeping_pixels():
        result = segmenter.segment(picture, order.options, raw=order.raw, coins=order.coins)
        with stage("encode"):
            files = render(result, order.outputs, order.name)
            body = as_zip(files) if order.zipped else next(files)[1]
    return Reply(body, result.count, seconds)
