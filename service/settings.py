"""The service's settings: each is a flag of `coinseg serve` and a COINSEG_* variable."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, field_validator

from segmentation.imaging.limits import MAX_BYTES, MAX_PIXELS
from segmentation.options import Device


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on; 0.0.0.0 opens the service to the network."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on."""
    model: Path | None = None
    """An ONNX file from `coinseg train`, in place of the shipped model."""
    device: Device = "auto"
    """Where the network runs. cuda refuses to start without a GPU."""
    workers: PositiveInt | None = None
    """Worker processes; by default one for each usable core, and at most 4 on a GPU."""
    queue: PositiveInt = 32
    """Requests in hand for each worker, past which the reply is 503."""
    memory_mb: PositiveInt = 4096
    """Memory for the requests in hand, past which the reply is 503."""
    max_bytes: int = Field(MAX_BYTES, gt=0, le=MAX_BYTES)
    """The largest upload."""
    max_pixels: int = Field(MAX_PIXELS, gt=0, le=MAX_PIXELS)
    """The largest image."""
    upload_timeout: PositiveFloat = 30
    """Seconds for which an upload, or the reading of a reply, may stall."""
    work_timeout: PositiveFloat = 300
    """Seconds for which one image may hold a worker, past which the reply is 504."""
    keep_alive: PositiveInt = 620
    """Seconds for which an idle connection stays open; keep it above a load balancer's."""
    api_key: str | None = Field(None, repr=False)
    """If set, /v1 and /metrics need it as X-API-Key or as a bearer token."""
    cors_origins: list[str] = []
    """Web origins that may call the service."""

    @field_validator("api_key")
    @classmethod
    def _is_a_key(cls, key: str | None) -> str | None:
        if key is not None and not key.strip():
            raise ValueError("COINSEG_API_KEY or --api-key is empty. Give a key, or unset it")
        return key and key.strip()  # a secret read from a file often ends in a newline
