"""Users' own losses and metrics, named as `module:name`."""

import pkgutil
import sys
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any

from segmentation.errors import TrainingError


def load_plugin(source: str, arguments: dict[str, Any]) -> Any:
    """The named object; a class is instantiated, and a function bound, with `arguments`."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # the `coinseg` script, unlike `python -m`, leaves it out
    try:
        found = pkgutil.resolve_name(source)
        if isinstance(found, type):
            return found(**arguments)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise TrainingError(
            f"Cannot load {source}: {error}. Name it as module:name, with the module "
            "installed or in the current folder."
        ) from error
    return update_wrapper(partial(found, **arguments), found) if arguments else found
