"""Models on labelled photos: coin scores on the final result, pixel scores on the network's own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from segmentation.datasets.photo import LabelledPhoto, Scene, coin_size, rescale
from segmentation.datasets.sampling.targets import make_targets
from segmentation.evaluation.matching import IOU_THRESHOLDS, Matching, match
from segmentation.evaluation.pixels import count_pixels, pixel_scores
from segmentation.finding.candidates import IDEAL_PX
from segmentation.finding.plan import OVERVIEW_SIDE
from segmentation.geometry.classes import CONTACT
from segmentation.geometry.patches import Array
from segmentation.result import DOUBTFUL_SCORE
from segmentation.segmenter import Segmenter

LARGEST_VIEW_PX = 2048
Summary = dict[str, float | None]


@dataclass(frozen=True)
class PhotoScore:
    photo: LabelledPhoto
    coins: Matching
    pixels: Array


def score_photos(
    segmenters: Sequence[Segmenter], photos: Sequence[LabelledPhoto]
) -> list[list[PhotoScore]]:
    """For each segmenter, a score for each photo."""
    scores: list[list[PhotoScore]] = [[] for _ in segmenters]
    for photo in tqdm(photos, "Scoring", unit="photo", disable=None):
        scene = photo.load()
        view = as_the_network_sees_it(scene)
        classes, _ = make_targets(view.labels)
        for own, segmenter in zip(scores, segmenters, strict=True):
            pixels = count_pixels(classes, segmenter.network.classes(view.rgb))
            own.append(
                PhotoScore(photo, match(scene.labels, segmenter.segment(photo.path)), pixels)
            )
    return scores


def as_the_network_sees_it(scene: Scene) -> Scene:
    size, long_side = coin_size(scene), max(scene.labels.shape)
    return rescale(
        scene,
        min(IDEAL_PX / size, LARGEST_VIEW_PX / long_side) if size else OVERVIEW_SIDE / long_side,
    )


def summarise(scores: Sequence[PhotoScore]) -> Summary:
    """None stands where there was nothing to measure."""
    photos = [score.coins for score in scores]

    def pooled(name: str) -> Array:
        return np.array([value for photo in photos for value in getattr(photo, name)])

    def count(name: str) -> int:
        return sum(getattr(photo, name) for photo in photos)

    ious, right, wrong, sizes = map(pooled, ("ious", "right_scores", "wrong_scores", "size_errors"))
    pixels = np.sum([score.pixels for score in scores], axis=0)
    both = count("true") + len(ious) + count("extra")
    doubted = [int((side < DOUBTFUL_SCORE).sum()) for side in (right, wrong)]
    figures = {
        "photos": len(photos),
        "coins": count("true"),
        **{name: count(name) for name in ("missed", "extra", "merges", "splits")},
        **{f"f1_{round(t * 100)}": _share(2 * (ious >= t).sum(), both) for t in IOU_THRESHOLDS},
        "photos_right": _share(sum(p.missed == p.extra == 0 for p in photos), len(photos)),
        "exact_counts": _share(sum(p.missed == p.extra for p in photos), len(photos)),
        "pairs_split": _share(count("pairs_split"), count("pairs")),
        "diameter_error": _median(np.abs(sizes)),
        "diameter_bias": _median(sizes),
        "centre_error_px": _median(pooled("centre_errors")),
        "edge_error": _median(pooled("edge_errors")),
        "doubtful": sum(doubted),
        "wrong_if_doubtful": _share(doubted[1], sum(doubted)),
        "wrong_if_sure": _share(len(wrong) - doubted[1], len(right) + len(wrong) - sum(doubted)),
        **pixel_scores(pixels),
    }
    if not pixels[CONTACT].any():
        figures["contact_recall"] = None
    return {
        name: value if value is None or isinstance(value, int) else round(float(value), 4)
        for name, value in figures.items()
    }


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _median(values: Array) -> float | None:
    return float(np.median(values)) if values.size else None
