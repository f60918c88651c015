"""One view through the U-Net, and all that may be a coin in it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.finding.candidates import Candidate, View
from segmentation.finding.instances import Instances, find_instances
from segmentation.finding.network import Network
from segmentation.finding.windows import SMALLEST_SIDE_PX
from segmentation.geometry.ellipses import unlike_an_ellipse
from segmentation.geometry.patches import Array, Patch, split_labels
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import STRIDE, VOTE_STRIDE

MOST_STRETCH = 0.15
SPECK_PX, SPECK_ODDS, SPECK_SCATTER, MOST_SPECKS = (5, 12), -3.0, 0.2, 3
Seen = tuple[Patch, float, float, float, bool]  # its pixels, size, certainty, scatter, if crowded


@dataclass(frozen=True)
class Prediction:
    """The network's outputs for a view: picture = origin + pixel * step."""

    logits: Array
    votes: Array
    origin: Array
    step: Array


def predict(network: Network, pyramid: Pyramid, view: View) -> Prediction:
    box = np.array(view.box)
    width, height = map(_whole_strides, ((box[2:] - box[:2]) * view.scale * view.stretch).tolist())
    seen = pyramid.view(box, (width, height))
    rgb = seen.rgb
    down, across = (max(0, SMALLEST_SIDE_PX - n) // STRIDE * STRIDE // 2 for n in (height, width))
    if down or across:
        ground = np.median(
            np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]]), axis=0
        ).tolist()
        rgb = cv2.copyMakeBorder(rgb, down, down, across, across, cv2.BORDER_CONSTANT, value=ground)
    logits, votes = network(rgb)
    votes = votes[down // VOTE_STRIDE :, across // VOTE_STRIDE :]
    return Prediction(
        logits[down : down + height, across : across + width],
        votes[: height // VOTE_STRIDE, : width // VOTE_STRIDE],
        seen.origin,
        seen.step,
    )


def detect(network: Network, pyramid: Pyramid, view: View) -> list[Candidate]:
    """Without those that the view cuts off, since another sees them whole."""
    seen = predict(network, pyramid, view)
    found = find_instances(seen.logits, seen.votes, network.info)
    height, width = found.labels.shape
    inner = [*(np.array(view.box[:2]) > 1).tolist(), *(view.box[2:] < pyramid.extent - 1).tolist()]
    (x, y), (across, down) = seen.origin.tolist(), seen.step.tolist()
    crowded, candidates = _touching(found.labels), []
    coins = [
        (
            patch,
            found.sizes[number],
            found.certainty[number],
            found.scatter[number],
            number in crowded,
        )
        for number, patch in split_labels(found.labels).items()
    ]
    for patch, size, certainty, scatter, is_crowded in coins + _specks(found):
        (top, bottom), (left, right) = ((part.start, part.stop) for part in patch.window)
        reaches = (left == 0, top == 0, right == width, bottom == height)
        if not any(a and b for a, b in zip(reaches, inner, strict=True)):
            length, area = max(1.0, float(size)), patch.area
            candidates.append(
                Candidate(
                    view,
                    box=(x + left * across, y + top * down, x + right * across, y + bottom * down),
                    mask=patch.mask,
                    is_plain=found.is_plain[patch.window] & patch.mask,
                    area=area * across * down,
                    fill=area / (math.pi / 4 * length**2),
                    size=length / view.scale,
                    certainty=float(certainty),
                    scatter=float(scatter),
                    lumpiness=_lumpiness(patch.mask),
                    crowded=is_crowded,
                    cut_off=any(reaches),
                )
            )
    return candidates


def _specks(found: Instances) -> list[Seen]:
    """The likeliest spots that are too small to vote, in the shape of the coins that did."""
    faint, specks = found.odds > SPECK_ODDS, list[Seen]()
    blobs, _ = cv2.findContours(faint.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for left, top, width, height in map(cv2.boundingRect, blobs):
        window, size = np.s_[top : top + height, left : left + width], max(width, height)
        if min(width, height) > 1 and size < SPECK_PX[1] and not found.labels[window].any():
            spot, certainty = Patch(left, top, faint[window]), float(found.odds[window].max())
            specks.append((spot, max(SPECK_PX[0], size), certainty, SPECK_SCATTER, False))
    return sorted(specks, key=lambda speck: -speck[2])[:MOST_SPECKS]


def _lumpiness(mask: Array) -> float:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return unlike_an_ellipse(cv2.moments(max(contours, key=len)))


def _touching(labels: Array) -> set[int]:
    highest = np.asarray(cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    meeting = np.flatnonzero((highest != labels) & (labels > 0))
    return {*labels.take(meeting).tolist(), *highest.take(meeting).tolist()}


def _whole_strides(length: float) -> int:
    """Stretching a little is kinder to a coin at the picture's edge than padding is."""
    whole = round(length / STRIDE) * STRIDE
    return whole if abs(whole - length) <= MOST_STRETCH * length else max(4, round(length))
