"""What decides a photo's files, but for its picture and its corrections."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import cv2
import onnxruntime

from segmentation.batch import layout
from segmentation.batch.layout import Json
from segmentation.errors import ModelError
from segmentation.options import SCALES, Options

SCALING = (*SCALES, "reference", "currency")
LIBRARIES = ("numpy", "pillow", "shapely", "tifffile")


class Recipe(NamedTuple):
    engine: str
    options: Json  # those that change the tables
    outputs: list[str]
    cutting: Json | None  # all the options of its cut-outs, if it has any
    catalogue: list[Json] | None  # its rows of --names

    @property
    def settings(self) -> str:
        """Photos share the tables only if this is the same. `exclude` is each photo's own."""
        return layout.digest([self.engine, self.options | {"exclude": []}])

    def after(self, earlier: "Recipe | None") -> "Recipe":
        """Outputs that are not asked for again stay as they look, and follow the coins."""
        if earlier is None:
            return self
        recipe = self._replace(outputs=sorted({*self.outputs, *earlier.outputs}))
        if self.cutting is not None or earlier.cutting is None:
            return recipe
        dropped = ("page", "exclude", *(SCALING if self.options.keys() & SCALING else ()))
        cutting = {key: value for key, value in earlier.cutting.items() if key not in dropped}
        catalogue = earlier.catalogue if self.catalogue is None else self.catalogue
        return recipe._replace(cutting=cutting | self.options, catalogue=catalogue)


def make_recipe(engine: str, options: Options, outputs: Sequence[str]) -> Recipe:
    chosen = options.model_dump(exclude_defaults=True)
    cutting = chosen if "crops" in outputs else None
    return Recipe(engine, measuring(chosen), sorted(outputs), cutting, None)


def measuring(options: Json) -> Json:
    return {key: value for key, value in options.items() if key in (*SCALING, "page", "exclude")}


def fingerprint(model: Path | None, device: str) -> str:
    """Of the code, the shipped networks, the user's model and the libraries that make pixels."""
    package = Path(__file__).parent.parent
    own = {
        path.relative_to(package).as_posix(): layout.checksum(path)
        for path in package.rglob("*.*")
        if "__pycache__" not in path.parts
    }
    if (theirs := model and layout.checksum(model)) is None and model:
        raise ModelError(f"Cannot read the model {model}: there is no such file.")
    versions = [cv2.__version__, onnxruntime.__version__, *map(version, LIBRARIES)]
    return layout.digest([own, theirs, device, versions])
