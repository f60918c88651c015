"""Scores as a table, as JSON, and as pictures of the worst photos."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from segmentation.evaluation.photos import PhotoScore, summarise
from segmentation.files import write_whole
from segmentation.geometry.patches import split_labels
from segmentation.outputs import pictures
from segmentation.segmenter import Segmenter

TRUE_COLOUR = (255, 0, 255)


def table(columns: Mapping[str, Mapping[str, object]], corner: str = "") -> str:
    """Markdown that also reads well in a terminal."""
    rows = [[corner, *columns]]
    for name in next(iter(columns.values())):
        rows.append([name, *("-" if c[name] is None else str(c[name]) for c in columns.values())])
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def write(out: Path, segmenter: Segmenter, scores: Sequence[PhotoScore], worst: int) -> None:
    ranked = sorted(
        scores, key=lambda s: (-s.coins.missed - s.coins.extra, min(s.coins.ious, default=1))
    )
    tags = sorted({tag for score in scores for tag in score.photo.tags})
    document = {
        "model": segmenter.network.info.name,
        "checksum": segmenter.network.checksum,
        "scores": summarise(scores),
        "by_tag": {tag: summarise([s for s in scores if tag in s.photo.tags]) for tag in tags},
        "photos": [
            {
                "file": s.photo.name,
                "coins": s.coins.true,
                "missed": s.coins.missed,
                "extra": s.coins.extra,
            }
            for s in ranked
        ],
    }
    write_whole(out / "scores.json", json.dumps(document, indent=1).encode())
    for rank, score in enumerate(ranked[:worst], 1):
        result = segmenter.segment(score.photo.path)
        rgb = pictures.photo(result, pictures.PREVIEW_SIDE)
        scale = rgb.shape[1] / result.shape[1]
        true = split_labels(score.photo.load().labels).values()
        pictures.draw_coins(rgb, result.coins, scale)
        pictures.draw_rings(
            rgb, [np.asarray(r * scale) for coin in true for r in coin.rings()], TRUE_COLOUR, 1
        )
        write_whole(out / f"worst-{rank:02d}-{score.photo.path.stem[:80]}.jpg", pictures.jpeg(rgb))
