"""Label formats, one module each. `read_dataset` tells them apart by the files in a folder."""

from collections.abc import Sequence
from pathlib import Path

from segmentation.datasets.formats import coco, labelme, masks, yolo
from segmentation.datasets.formats.folder import Folder
from segmentation.datasets.photo import LabelledPhoto
from segmentation.errors import DatasetError


def read_dataset(path: Path, categories: Sequence[str] = ()) -> list[LabelledPhoto]:
    """The photos of a data folder; `categories` names the labels that are coins."""
    if not path.is_dir():
        raise DatasetError(f"{path} is not a folder. Give the folder that holds photos and labels.")
    folder = Folder(path, categories)
    for read in (coco.read, labelme.read, masks.read, yolo.read):
        if photos := read(folder):
            return photos
    raise DatasetError(
        f"{path} has no outlines that coinseg can read. It takes COCO, YOLO segmentation, "
        "LabelMe, or images/ beside masks/; boxes alone, as in Pascal VOC, are not enough."
    )
