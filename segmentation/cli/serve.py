from typing import Annotated

from cyclopts import App, Parameter, config

from service.settings import Settings

app = App(config=config.Env("COINSEG_", command=False))


@app.default
def serve(*, settings: Annotated[Settings, Parameter(name="*")] = Settings()) -> None:
    """Serve the HTTP API and the web page."""
    from service import server

    server.serve(settings)
