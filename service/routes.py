"""The routes that take an image, and the currencies that they know."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from segmentation.measuring.currencies import CURRENCIES
from segmentation.options import OUTPUTS, Options, parse_outputs
from service import uploads
from service.admission import Admission
from service.delivery import Delivery
from service.observe import Metrics
from service.pool import Workers
from service.schemas import IMAGE_BODY, BundleQuery, CurrencyReply, MaskQuery, replies
from service.settings import Settings
from service.worker import Order

Handler = Callable[..., Awaitable[Response]]
ZIP = "application/zip"
COPIES_OF_AN_UPLOAD = 2  # here, and in the worker
COPIES_OF_COINS = 20  # points as Python's objects, against their text


def image_routes(
    settings: Settings, workers: Workers, admission: Admission, metrics: Metrics
) -> APIRouter:
    router = APIRouter()

    def post(path: str, media_type: str) -> Callable[[Handler], Any]:
        kind = JSONResponse if media_type == "application/json" else Response
        return router.post(
            f"/v1{path}",
            response_class=kind,
            responses=replies(media_type),
            openapi_extra=IMAGE_BODY,
        )

    async def answer(
        request: Request, options: Options, *outputs: str, zipped: bool = False, raw: bool = False
    ) -> Response:
        media_type = ZIP if zipped else OUTPUTS[outputs[0]].media_type
        with admission.claim() as claim:
            upload = await uploads.receive(
                request,
                options.page,
                settings,
                lambda n: admission.grow(claim, n * COPIES_OF_AN_UPLOAD),
            )
            per_pixel = max(OUTPUTS[name].bytes_a_pixel for name in outputs) + upload.bytes_a_pixel
            admission.grow(claim, upload.pixels * per_pixel)
            admission.grow(claim, len(upload.coins or b"") * COPIES_OF_COINS)
            admission.enqueue(claim)
            plain = Options.model_construct(
                **{name: getattr(options, name) for name in Options.model_fields}
            )
            reply = await workers.run(
                Order(upload.data, upload.name, plain, outputs, zipped, raw, upload.coins),
                request.is_disconnected,
            )
        metrics.coins.inc(reply.count)
        for name, seconds in reply.seconds.items():
            metrics.stages.labels(name).observe(seconds)
        headers = {
            "X-Coin-Count": str(reply.count),
            "Server-Timing": ", ".join(
                f"{name};dur={s * 1000:.2f}" for name, s in reply.seconds.items()
            ),
        }
        if zipped:
            headers["Content-Disposition"] = 'attachment; filename="coins.zip"'
        return Delivery(reply.body, headers, media_type, admission, settings.upload_timeout)

    @post("/mask", OUTPUTS["mask"].media_type)
    async def mask(request: Request, query: Annotated[MaskQuery, Query()]) -> Response:
        """A palette PNG of the upright image's size: 0 background, 1 coin, 2 border."""
        return await answer(request, query, "mask", raw=query.raw)

    @post("/coins", OUTPUTS["json"].media_type)
    async def coins(request: Request, query: Annotated[Options, Query()]) -> Response:
        """Each coin's outline and measurements, in reading order."""
        return await answer(request, query, "json")

    @post("/overlay", OUTPUTS["overlay"].media_type)
    async def overlay(request: Request, query: Annotated[Options, Query()]) -> Response:
        """The photo with numbered outlines."""
        return await answer(request, query, "overlay")

    @post("/preview", OUTPUTS["preview"].media_type)
    async def preview(request: Request, query: Annotated[Options, Query()]) -> Response:
        """The upright photo as a small JPEG, for browsers that cannot show the original."""
        return await answer(request, query, "preview")

    @post("/csv", OUTPUTS["csv"].media_type)
    async def csv(request: Request, query: Annotated[Options, Query()]) -> Response:
        """A row for each coin."""
        return await answer(request, query, "csv")

    @post("/crops", ZIP)
    async def crops(request: Request, query: Annotated[Options, Query()]) -> Response:
        """A full-resolution cut-out of each coin, and coins.csv."""
        return await answer(request, query, "crops", "csv", zipped=True)

    @post("/bundle", ZIP)
    async def bundle(request: Request, query: Annotated[BundleQuery, Query()]) -> Response:
        """Several outputs from one upload."""
        return await answer(request, query, *parse_outputs(query.outputs), zipped=True)

    @router.get("/v1/currencies")
    async def currencies() -> dict[str, CurrencyReply]:
        """What `currency` can be, and the coins of each."""
        return {key: CurrencyReply.model_validate(each) for key, each in CURRENCIES.items()}

    return router
