import os
import re
from typing import Annotated

from cyclopts import App, Parameter, config

from service.settings import Settings

# What Kubernetes sets in every pod for a Service named coinseg, or coinseg-anything.
SERVICE_LINK = re.compile(r"COINSEG_(\w+_)?(SERVICE_(HOST|PORT)|PORT_\d+_|PORT=(tcp|udp|sctp)://)")


def _drop_service_links(*_: object) -> None:
    for name, value in list(os.environ.items()):
        if SERVICE_LINK.match(f"{name}={value}"):
            del os.environ[name]


app = App(config=[_drop_service_links, config.Env("COINSEG_", command=False)])


@app.default
def serve(*, settings: Annotated[Settings, Parameter(name="*")] = Settings()) -> None:
    """Serve the HTTP API and the web page."""
    from service import server

    server.serve(settings)
