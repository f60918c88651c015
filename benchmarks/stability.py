"""How often the count stays the same when a photo is changed in ways that leave its coins alone."""

from pathlib import Path

import cv2
import cyclopts

from benchmarks.harness import as_jpeg
from segmentation import Segmenter
from segmentation.datasets.synthetic.folders import draw_photos
from segmentation.files import find_images
from segmentation.imaging.decoding import open_image

CHANGES = {
    "Flipped": lambda rgb: cv2.flip(rgb, 1),
    "A quarter turn": lambda rgb: cv2.rotate(rgb, cv2.ROTATE_90_CLOCKWISE),
    "Half the size": lambda rgb: cv2.resize(rgb, None, None, 0.5, 0.5, cv2.INTER_AREA),
    "JPEG quality 60": lambda rgb: as_jpeg(rgb, quality=60),
}


def main(folder: Path | None = None, /, *, model: Path | None = None):
    """Count the coins in a folder of photos, or in generated ones, before and after each change."""
    photos = (
        {path.name: path for path in find_images(folder)}
        if folder
        else {str(n): scene.rgb for n, scene in enumerate(draw_photos(60, 1200, seed=0))}
    )
    segmenter, changed = Segmenter(model), {name: [] for name in CHANGES}
    for name, photo in photos.items():
        count, rgb = segmenter.segment(photo).count, open_image(photo).rgb()
        for change, apply in CHANGES.items():
            if segmenter.segment(apply(rgb)).count != count:
                changed[change].append(name)
    print("| Change | Same count | Photos that differ |\n| --- | --- | --- |")
    for change, names in changed.items():
        same = len(photos) - len(names)
        print(f"| {change} | {same} ({same / len(photos):.1%}) | {', '.join(names)} |")


if __name__ == "__main__":
    cyclopts.run(main)
