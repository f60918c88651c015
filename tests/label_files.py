"""One set of outlines, written as each labelling tool writes it."""

import json

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from segmentation.geometry.classes import PALETTE, paint_classes
from segmentation.geometry.patches import Patch, join_labels
from segmentation.geometry.runs import Runs


def put(path, content):
    """Text as Windows saves it: a byte-order mark and CRLF."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray | Image.Image):
        (content if isinstance(content, Image.Image) else Image.fromarray(content)).save(path)
    else:
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        path.write_text(text, "utf-8-sig", newline="\r\n")


def labels_of(rings, shape):
    return join_labels([Patch.from_rings([ring], shape) for ring in rings], shape)


def coco(root, photos, encode=lambda ring, _: [ring.ravel().tolist()]):
    images, annotations = [], []
    for number, (name, shape, rings) in enumerate(photos):
        images.append(
            {
                "id": number,
                "file_name": name.replace("/", "\\"),
                "height": shape[0],
                "width": shape[1],
            }
        )
        annotations += [
            {"image_id": number, "category_id": 7, "segmentation": encode(r, shape)} for r in rings
        ]
    document = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 7, "name": "coin"}],
    }
    put(root / "annotations/instances_default.json", document)


def coco_rle(root, photos):
    def encode(ring, shape):
        rle = coco_mask.encode(np.asfortranarray(labels_of([ring], shape), np.uint8))
        return {"size": rle["size"], "counts": rle["counts"].decode()}

    coco(root, photos, encode)


def yolo(root, photos):
    put(root / "data.yaml", "names:\n  0: coin\n")
    for name, shape, rings in photos:
        lines = (" ".join(map(str, [0, *(ring / shape[::-1]).ravel()])) for ring in rings)
        put((root / "labels" / name).with_suffix(".txt"), "\n".join(lines) + "\n\n")


def labelme(root, photos):
    for name, shape, rings in photos:
        shapes = [
            {"label": "coin", "shape_type": "polygon", "points": ring.tolist()} for ring in rings
        ]
        path = root / "images" / name
        document = {
            "shapes": shapes,
            "imagePath": path.name,
            "imageHeight": shape[0],
            "imageWidth": shape[1],
        }
        put(path.with_suffix(".json"), document)


def masks(draw):
    def write(root, photos):
        for name, shape, rings in photos:
            put((root / "masks" / name).with_suffix(".png"), draw(rings, shape))

    return write


def classes_of(rings, shape):
    return paint_classes([Runs.of_rings([[ring] for ring in rings], shape)], shape)


def with_palette(rings, shape):
    image = Image.fromarray(classes_of(rings, shape))
    image.putpalette(np.ravel(PALETTE).tolist())
    return image


COLOURS = (
    np.random.default_rng(0).integers(1, 250, (256, 3), np.uint8) * (np.arange(256) > 0)[:, None]
)
WRITERS = {
    "coco": coco,
    "coco rle": coco_rle,
    "yolo": yolo,
    "labelme": labelme,
    "palette classes": masks(with_palette),
    "grey classes": masks(classes_of),
    "colour classes": masks(lambda *a: np.array(PALETTE, np.uint8)[classes_of(*a)]),
    "16-bit labels": masks(labels_of),
    "a colour a coin": masks(lambda *a: COLOURS[labels_of(*a)]),
}
binary = masks(lambda *a: (labels_of(*a) > 0) * np.uint8(255))
