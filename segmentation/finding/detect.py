"""One view through the U-Net, and all that may be a coin in it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.finding.candidates import Candidate, View
from segmentation.finding.instances import find_instances
from segmentation.finding.network import Network
from segmentation.geometry.patches import Array, Patch, split_labels
from segmentation.imaging.pyramid import Pyramid
from segmentation.model_info import STRIDE, VOTE_STRIDE

SMALLEST_INPUT_PX = 192  # training never shows less, so a smaller view is laid on more ground
MOST_STRETCH = 0.15
SMALLEST_PIECE, SMALLEST_HOLE = 0.06, 0.003  # of the largest piece's area
CORNER_PX = 0.6  # how far a rough outline may cut across its pixels


@dataclass(frozen=True)
class Prediction:
    """The network's outputs for a view: picture = origin + pixel * step."""

    logits: Array
    votes: Array
    origin: Array
    step: Array


def predict(network: Network, pyramid: Pyramid, view: View) -> Prediction:
    box = np.array(view.box)
    width, height = map(_whole_strides, ((box[2:] - box[:2]) * view.scale).tolist())
    seen = pyramid.view(box, (width, height))
    rgb = seen.rgb
    down, across = (max(0, SMALLEST_INPUT_PX - n) // STRIDE * STRIDE // 2 for n in (height, width))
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
    inner = [*(np.array(view.box[:2]) > 1), *(view.box[2:] < pyramid.extent - 1)]
    crowded, candidates = _touching(found.labels), []
    for number, patch in split_labels(found.labels).items():
        rows, columns = patch.window
        reaches = (columns.start == 0, rows.start == 0, columns.stop == width, rows.stop == height)
        if any(a and b for a, b in zip(reaches, inner, strict=True)):
            continue
        pieces, holes, lumpiness = _rings(patch)
        corners = seen.origin + seen.step * [(columns.start, rows.start), (columns.stop, rows.stop)]
        length = max(1.0, float(found.sizes[number]))
        candidates.append(
            Candidate(
                view,
                [seen.origin + ring * seen.step for ring in pieces],
                [seen.origin + ring * seen.step for ring in holes],
                box=tuple(corners.ravel().tolist()),
                size=length / view.scale,
                certainty=float(found.certainty[number]),
                scatter=float(found.scatter[number]),
                fill=patch.area / (math.pi / 4 * length**2),
                lumpiness=lumpiness,
                crowded=number in crowded,
                cut_off=any(reaches),
            )
        )
    return candidates


def _rings(patch: Patch) -> tuple[list[Array], list[Array], float]:
    """Its pieces and holes in the view's pixels, and how unlike an ellipse the largest piece is."""
    # Contours run through the middles of pixels, which are smaller at twice the size.
    doubled = cv2.resize(patch.mask.view(np.uint8), None, None, 2, 2, cv2.INTER_NEAREST)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    order = sorted(range(len(areas)), key=lambda index: -areas[index])
    pieces: list[Array] = []
    holes: list[Array] = []
    for index in order:
        is_hole = tree[0, index, 3] >= 0
        if areas[index] >= (SMALLEST_HOLE if is_hole else SMALLEST_PIECE) * areas[order[0]]:
            few = cv2.approxPolyDP(contours[index], 2 * CORNER_PX, closed=True)
            corners = (few if len(few) > 3 else contours[index])[:, 0]
            (holes if is_hole else pieces).append(
                corners / 2 + (patch.left + 0.25, patch.top + 0.25)
            )
    m = cv2.moments(contours[order[0]])
    spread = math.sqrt(max(1.0, m["mu20"] * m["mu02"] - m["mu11"] ** 2))
    return pieces, holes, max(0.0, 1 - m["m00"] ** 2 / (4 * math.pi * spread))


def _touching(labels: Array) -> set[int]:
    highest = np.asarray(cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    meeting = np.flatnonzero((highest != labels) & (labels > 0))
    return {*labels.take(meeting).tolist(), *highest.take(meeting).tolist()}


def _whole_strides(length: float) -> int:
    """Stretching a little is kinder to a coin at the picture's edge than padding is."""
    whole = round(length / STRIDE) * STRIDE
    return whole if abs(whole - length) <= MOST_STRETCH * length else max(4, round(length))
