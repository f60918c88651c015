"""Start the workers, then listen."""

import logging

from service.pool import Workers, log
from service.settings import Settings

SHUTDOWN_SECONDS = 60


def serve(settings: Settings) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    workers = Workers(settings)
    try:
        # Imported only now, so that the workers load their model in the meantime.
        import uvicorn  # noqa: PLC0415

        from service.app import create_app  # noqa: PLC0415
        from service.connections import protocol  # noqa: PLC0415

        app = create_app(settings, workers)
        log.info(
            "Model %(name)s (%(precision)s) on %(device)s: %(device_reason)s.", workers.ready()
        )
        if not settings.api_key and settings.host not in ("127.0.0.1", "::1", "localhost"):
            log.warning("There is no API key: whoever can reach the port can use the service.")
        uvicorn.run(
            app,
            host=settings.host,
            port=settings.port,
            workers=1,
            http=protocol(settings, workers.count),
            ws="none",
            access_log=False,
            log_config=None,
            timeout_keep_alive=settings.keep_alive,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
    finally:
        workers.close()
