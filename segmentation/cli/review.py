from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

app = App()


@app.default
def review(
    results: Path,
    /,
    *,
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8001,
) -> None:
    """Check and correct a results folder on the web page.

    Parameters
    ----------
    results
        The --out folder of `coinseg segment`. Corrections and ticks are saved in it.
    port
        The port to listen on, on this machine only; 0 takes a free one.
    """
    from service.review import server

    server.serve(results, port)
