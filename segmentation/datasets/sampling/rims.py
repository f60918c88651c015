"""The endless stream of strips for the edge network, along guides that miss as real ones do."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import shapely
from numpy.random import Generator

from segmentation.datasets.sampling.feed import Stream
from segmentation.datasets.synthetic.closeups import CloseUp, draw_close_up
from segmentation.datasets.synthetic.flans import RAYS, Mint, ripple
from segmentation.datasets.synthetic.materials import Materials
from segmentation.edges.strips import ACROSS, COARSE, FINE, FINEST, Guides, Pass, as_inputs
from segmentation.geometry.patches import Array
from segmentation.geometry.polygons import rings_of
from segmentation.geometry.rings import (
    as_complex,
    as_corners,
    directed,
    outward,
    resample,
    signed_area,
    smooth,
)
from segmentation.network_settings import EdgeSettings

SIZES_PX = ((20, 50), (50, 130), (130, 200), (200, 340))
SIZE_SHARES = (0.08, 0.47, 0.3, 0.15)
POOL = 4000


def stream(settings: EdgeSettings, rng: Generator) -> Stream:
    mint, materials = Mint(rng, settings.materials), Materials(rng, settings.materials, drawn=1)
    yield from batches(rng, close_ups(rng, mint, materials), settings.batch_size)


def close_ups(rng: Generator, mint: Mint, materials: Materials) -> Iterator[CloseUp]:
    while True:
        diameter = rng.uniform(*SIZES_PX[rng.choice(len(SIZES_PX), p=SIZE_SHARES)])
        close_up = draw_close_up(rng, mint, materials, diameter)
        if rng.random() < 0.08:
            close_up = _cropped(
                close_up, round(len(close_up.rgb) / 2 + diameter * rng.uniform(0.2, 0.53))
            )
        if close_up.shown.sum() > 0.12 * close_up.whole.sum():
            yield close_up


def batches(
    rng: Generator, drawn: Iterator[CloseUp], size: int
) -> Iterator[tuple[dict[str, Array], Array]]:
    """Inputs, and for each place the edge's column, if it is the coin's, and if that is round."""
    pool: list[tuple[Array, Array]] = []
    wanted = size
    while True:
        wanted = min(POOL, wanted + size)
        while len(pool) < wanted:
            pool += _examples(rng, next(drawn))
        chosen = sorted(rng.choice(len(pool), size, replace=False), reverse=True)
        strips, targets = zip(*(pool.pop(index) for index in chosen), strict=True)
        yield as_inputs(np.stack(strips)), np.stack(targets)


def true_rings(close_up: CloseUp) -> list[Array]:
    """The largest piece, then any hole in it, each with the metal on its right."""
    mask = (close_up.shown > 0.5).view(np.uint8)
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    areas = [cv2.contourArea(contour) for contour in contours]
    outer = int(np.argmax(areas))
    holes = [i for i, area in enumerate(areas) if tree[0, i, 3] == outer and area > 20]
    return [as_complex(contours[i][::-1, 0] + 0.5) for i in [outer, *holes[:1]]]


def roughen(rng: Generator, ring: Array, size: float, step: Pass, count: int) -> Array:
    """(count, RAYS): the ring as the stage before `step` might give it."""
    reach = step.reach * min(size, len(ring) * 0.6)
    if rng.random() < 0.4:
        ring = _bridged(ring, size * rng.uniform(0.1, 1) * step.reach)
    rough = resample([ring], RAYS)
    rough = np.concatenate(
        [smooth(rough, step.waves * rng.uniform(0.35, 1.1)) for _ in range(count)]
    )
    errors = []
    for _ in range(count):
        error = rng.normal(0.04, 0.1) + rng.uniform(0.02, 0.22) * ripple(rng, 2)
        error += rng.uniform(0, 0.09) / step.arcs**0.5 * ripple(rng, 10 + step.waves // 3)
        if rng.random() < 0.4:  # a bite, or a crescent of shadow
            width = rng.uniform(0.1, 0.7) / step.arcs
            bump = np.exp(-((np.linspace(-np.pi, np.pi, RAYS) / width) ** 2))
            error += np.roll(bump, rng.integers(RAYS)) * rng.normal(0, 0.5)
        errors.append(error * rng.choice([0.6, 1, 1, 2.2]))
    rough = rough + outward(smooth(rough, 8)) * np.array(errors) * reach
    return np.asarray(np.roll(rough, rng.integers(RAYS), axis=1))


def _bridged(ring: Array, radius: float) -> Array:
    """With the metal drawn across its cracks, or into the corners of a hole."""
    sign = np.sign(signed_area(ring[None])[0, 0])
    plain = shapely.Polygon(as_corners(ring)).simplify(0.7)
    pieces, _ = rings_of(plain.buffer(sign * radius, 3).buffer(-sign * radius, 3))
    return directed(as_complex(pieces[0]), clockwise=sign > 0) if pieces else ring


def _examples(rng: Generator, close_up: CloseUp) -> list[tuple[Array, Array]]:
    size, (outer, *holes) = close_up.diameter, true_rings(close_up)
    plan = [(outer, COARSE, 4, 4), *((hole, COARSE, 2, 2) for hole in holes)]
    if size > 50:
        plan += [(outer, FINE, 1, 1 if close_up.is_round else 3), *((h, FINE, 1, 2) for h in holes)]
    if size > 130 and not close_up.is_round:
        plan += [(outer, FINEST, 1, 4), *((hole, FINEST, 1, 1) for hole in holes)]
    if not holes and rng.random() < 0.15:  # a hole that is only glare or a dark patch
        plan.append(
            (outer.mean() + (outer[::-2] - outer.mean()) * rng.uniform(0.1, 0.35), COARSE, 1, 1)
        )
    examples = []
    for ring, step, count, kept in plan:
        sizes = size * rng.uniform(0.85, 1.15, (count, 1))
        guides = Guides.along(roughen(rng, ring, size, step, count), sizes, step)
        strips, targets = guides.unroll(close_up.rgb), _targets(close_up, guides)
        # Whether a coin is round is asked of whole outer rims alone.
        targets[..., 2] = close_up.is_round if ring is outer and step is COARSE else -1
        for index in rng.permutation(len(strips))[:kept]:
            mirrored = np.roll(strips[index][::-1], -1, axis=0)  # places are the even rows
            examples.append((_recoloured(rng, strips[index]), targets[index]))
            examples.append((_recoloured(rng, mirrored), targets[index][::-1]))
    return examples


def _targets(close_up: CloseUp, guides: Guides) -> Array:
    shown, whole = (guides.unroll(alpha)[:, ::2] for alpha in (close_up.shown, close_up.whole))
    leaves = (shown[..., :-1] > 0.5) & (shown[..., 1:] <= 0.5)
    nearness = ACROSS - np.abs(np.arange(ACROSS - 1) - ACROSS / 2 + 1)
    column = (leaves * nearness).argmax(axis=2)[..., None]
    inner, outer = (np.take_along_axis(shown, column + k, 2)[..., 0] for k in (0, 1))
    crossing = column[..., 0] + (inner - 0.5) / np.maximum(inner - outer, 1e-6)
    edge = np.where(leaves.any(axis=2), crossing, (shown[..., -1] > 0.5) * (ACROSS - 1))
    beyond = np.minimum(edge.astype(int) + 3, ACROSS - 1)[..., None]
    is_own = np.take_along_axis(whole - shown, beyond, 2)[..., 0] < 0.5
    return np.stack([edge, is_own, is_own], axis=2).astype(np.float32)


def _recoloured(rng: Generator, strip: Array) -> Array:
    saturation = rng.uniform(0.6, 1.3) if rng.random() < 0.95 else 0
    mix = np.eye(3) * saturation + (1 - saturation) / 3
    gains = np.exp(rng.normal(0, rng.choice([0, 0.05, 0.12]), 3) - abs(rng.normal(0, 0.15)))
    return cv2.transform(strip, mix * gains[:, None])


def _cropped(close_up: CloseUp, width: int) -> CloseUp:
    """With the picture's frame close by the coin, or through it."""
    rgb, shown, whole = (
        a[:, :width].copy() for a in (close_up.rgb, close_up.shown, close_up.whole)
    )
    return replace(close_up, rgb=rgb, shown=shown, whole=whole)
