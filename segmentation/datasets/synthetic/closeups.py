"""One coin at close range, with all that hides a real edge: walls, shadows, glints, neighbours."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import sprites, surfaces
from segmentation.datasets.synthetic.canvas import rotation, shifted, squash, three
from segmentation.datasets.synthetic.flans import RAYS, TURNS, Flan, Mint, ripple
from segmentation.datasets.synthetic.materials import Materials, pick
from segmentation.geometry.patches import Array
from segmentation.geometry.rings import as_corners

FRAME = 1.44  # the picture's side, in diameters
DEPTHS, DEEPEST = 64, 0.25  # the rim's shading is a table over TURNS and depth, in radii


@dataclass(frozen=True)
class CloseUp:
    rgb: Array  # (side, side, 3) uint8
    shown: Array  # (side, side) float32: how much of each pixel is the coin's
    whole: Array  # the same, with nothing on top
    diameter: float
    is_round: bool


@dataclass(frozen=True)
class _Light:
    """What a picture's coins share. Lengths are in diameters."""

    view: Array
    wall: Array  # (2,), how far a coin's side shows beyond its face
    lamp: float  # the direction that the light comes from
    shadows: list[tuple[Array, float, Array]]  # each one's length, softness and (3,) depth
    contact: float  # the depth of the shade all round

    @classmethod
    def random(cls, rng: Generator, studio: bool) -> "_Light":
        down, lamp = rng.uniform(0, 2 * np.pi, 2)
        if studio:
            return cls(np.eye(2), np.zeros(2), lamp, [], 0)
        tilt = abs(rng.normal(0, rng.choice([0.12, 0.3, 0.6]))) % 1.15
        wall = rotation(down)[:, 0] * rng.uniform(0.05, 0.11) * np.sin(tilt) * (rng.random() < 0.75)
        shadows = [
            (
                -rotation(lamp + turn)[:, 0] * 0.012 * 14 ** rng.random(),
                0.004 * 14 ** rng.random(),
                rng.uniform(0.15, 0.88) / (1 + 0.5 * bool(turn)) * rng.normal(1, 0.04, 3),
            )
            for turn in [0, *rng.uniform(0.5, 6, 2)][: rng.choice([0, 1, 1, 1, 1, 2, 2, 3])]
        ]
        return cls(squash(down, np.cos(tilt)), wall, lamp, shadows, rng.uniform(-0.25, 0.75))


def draw_close_up(rng: Generator, mint: Mint, materials: Materials, diameter: float) -> CloseUp:
    side, ancient = round(FRAME * diameter) + 8, rng.random() < 0.47
    studio = rng.random() < (0.22 if ancient else 0.06)
    light = _Light.random(rng, studio)
    rgb = _ground(rng, materials, side, studio).astype(np.float32)
    flan, middle = mint.strike(rng, ancient), side / 2 + rng.uniform(-0.5, 0.5, 2)
    colour = _colour(rng, flan, rgb, studio)

    count = 0 if rng.random() < 0.6 else rng.choice([1, 1, 2, 2, 3])
    beneath = rng.integers(count + 1)
    for index in range(count + 1):
        if index == beneath:
            whole = shown = _lay(rng, rgb, flan, middle, diameter, colour, light)
            continue
        other, size = mint.strike(rng, ancient), diameter * rng.uniform(0.75, 1.3)
        apart = rng.uniform(0.99, 1.06) if studio or rng.random() < 0.55 else rng.uniform(0.3, 0.97)
        place = (
            middle + light.view @ rotation(7 * rng.random())[:, 0] * apart * (size + diameter) / 2
        )
        tint = (
            colour * rng.uniform(0.85, 1.15)
            if rng.random() < 0.6
            else _colour(rng, other, rgb, studio)
        )
        body = _lay(rng, rgb, other, place, size, tint, light)
        if index > beneath:
            shown = shown * (1 - body)
    return CloseUp(_photograph(rng, rgb, diameter), shown, whole, diameter, flan.is_round)


def _ground(rng: Generator, materials: Materials, side: int, studio: bool) -> Array:
    if studio:
        return np.full((side, side, 3), rng.choice([0, 0, 12, 235, 250, 255, 255, 255]), np.uint8)
    rgb = materials.background(rng, side)
    if rng.random() < 0.15:
        surfaces.mark(rng, rgb, side / 3)
    return rgb


def _colour(rng: Generator, flan: Flan, ground: Array, studio: bool) -> Array:
    kind, own = rng.random(), np.array(cv2.mean(flan.face)[:3])
    if kind < 0.13 and not studio:
        return np.asarray(np.clip(cv2.mean(ground)[:3], 35, 225) * rng.uniform(0.8, 1.1))
    if kind < 0.2:
        return np.asarray(pick(rng, sprites.MIRRORED) * 0.9)
    return np.asarray((own if kind < 0.6 else sprites.metal(rng)) * rng.uniform(0.6, 1.15))


def _lay(
    rng: Generator, rgb: Array, flan: Flan, middle: Array, size: float, colour: Array, light: _Light
) -> Array:
    """Draw a coin and its shadows on the picture, and return how much of each pixel it covers."""
    covered = np.zeros(rgb.shape[:2], np.float32)
    left, top = np.maximum(middle - 0.75 * size, 0).astype(int)
    window = np.s_[
        top : max(0, int(middle[1] + 0.75 * size)), left : max(0, int(middle[0] + 0.75 * size))
    ]
    under = rgb[window]
    if min(under.shape[:2]) < 4:
        return covered
    turn, wall = rng.uniform(0, 7), light.wall * size
    pose, middle = (
        light.view @ rotation(turn) * size / 2,
        middle - (left + 0.5, top + 0.5) - wall / 2,
    )
    x, y = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in under.shape[1::-1]), sparse=True)
    u, v = (
        float(a) * (x - float(middle[0])) + float(b) * (y - float(middle[1]))
        for a, b in np.linalg.inv(pose)
    )
    radius, angle = cv2.cartToPolar(u, v)
    ray = angle * np.float32((RAYS - 1) / (2 * np.pi))
    edge = flan.edge.astype(np.float32).take(ray.astype(np.intp), mode="clip")
    depth = edge - radius
    alpha = (depth * np.float32(size / 2) + 0.5).clip(0, 1)
    cuts = [*flan.cracks, *([] if flan.hole is None else [flan.hole[::8]])]
    cut = _cut_away([as_corners(polygon) @ pose.T + middle for polygon in cuts], alpha.shape)
    alpha *= 1 - cut

    face = _face(rng, flan, u / edge, v / edge, size, colour)
    shading: Array = cv2.remap(
        _rim(rng, flan, light.lamp - turn),
        ray,
        depth * np.float32(DEPTHS / DEEPEST),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if cuts:
        shading *= 1 + float(rng.uniform(-1.2, 0.5)) * _soft(cut, size * rng.uniform(0.005, 0.02))
    if flan.hole is not None and rng.random() < 0.5:  # a raised frame round the hole
        reach = 2 * round(size * rng.uniform(0.008, 0.05)) + 1
        frame = _soft(cv2.dilate(cut, np.ones((reach, reach))), size * 0.005)
        shading *= np.exp(float(rng.normal(0.1, 0.3)) * frame - 2 * frame * (1 - frame))
    if rng.random() < 0.5:
        shading *= np.exp(float(rng.uniform(0, 0.3)) * sprites.noise(rng, 3, len(rgb))[window])

    body = _swept(alpha, wall)
    ground_colour = np.array(cv2.mean(under)[:3])
    foot = shifted(alpha, wall)
    for length, softness, darkness in light.shadows:
        shade = _soft(_swept(foot, length * size), softness * size)
        under *= cv2.transform(shade, np.column_stack([-darkness.clip(0, 0.93), np.ones(3)]))
    if light.contact > 0:
        under *= three(1 - float(light.contact) * _soft(foot, size * rng.uniform(0.005, 0.04)))
    if light.shadows and rng.random() < 0.2:  # the side throws the lamp's light back on the table
        glow = _soft(shifted(foot, -light.shadows[0][0] * size), size * rng.uniform(0.01, 0.04))
        under += cv2.transform(glow, colour[:, None] * rng.uniform(0.1, 0.5))
    under *= three(1 - body)
    if wall.any():
        milling = rng.choice([0, 0.1, 0.3]) * np.cos(rng.integers(50, 130) * TURNS)
        glints = np.exp(0.35 * ripple(rng, 9) + 0.12 * ripple(rng, 90) + milling).astype(np.float32)
        mirrored = rng.uniform(0, 0.6)  # a side is a mirror, and shows the table
        tint = colour * (1 - mirrored + mirrored * ground_colour / 140) * rng.uniform(0.3, 1.1)
        under += cv2.transform((body - alpha) * glints.take(ray.astype(np.intp)), tint[:, None])
    under += np.minimum(face * three(shading), 252) * three(alpha)
    covered[window] = body
    return covered


def _face(rng: Generator, flan: Flan, u: Array, v: Array, size: float, colour: Array) -> Array:
    side = min(len(flan.face), round(size * 1.1))
    face = cv2.resize(flan.face, (side, side), interpolation=cv2.INTER_AREA)
    own, contrast = np.array(cv2.mean(face)[:3]) + 1, np.exp(rng.normal(0, 0.3))
    matrix = np.column_stack([np.diag(colour / own * contrast), colour * (1 - contrast)])
    zoom = np.float32(side / 2 * (1 - rng.choice([0, 0, 0.01, 0.04]) * rng.random()))
    x, y = (axis * zoom + np.float32(side / 2 - 0.5) for axis in (u, v))
    placed = cv2.remap(
        cv2.transform(face, matrix), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return placed.astype(np.float32)


def _rim(rng: Generator, flan: Flan, lamp: float) -> Array:
    """(DEPTHS, RAYS) brightness: the edge's bevel, and a raised rim with a groove inside it."""
    depth = np.linspace(0, DEEPEST, DEPTHS)
    lit, strength = np.cos(TURNS - lamp), rng.choice([0.25, 0.6, 1])
    bevel = rng.uniform(0.02, 0.15) if flan.is_hammered else rng.uniform(0.008, 0.04)
    bands = [np.exp(-((depth / bevel) ** 2))]
    gains = [rng.normal(-0.15, 0.5) + rng.uniform(0, 1) * lit + 0.3 * ripple(rng, 12)]
    if rng.random() < (0.15 if flan.is_hammered else 0.5):
        width = rng.uniform(0.035, 0.12)
        bands += [np.exp(-(((depth - width) / rng.uniform(0.006, 0.025)) ** 2)), depth < width]
        gains += [
            rng.normal(-0.35, 0.4) - rng.uniform(0, 0.9) * lit,
            rng.normal(0.1, 0.3) + 0.2 * ripple(rng, 4),
        ]
    logs = strength * np.transpose(bands) @ gains
    if flan.is_hammered and rng.random() < 0.25:  # where a thick flan falls away into the dark
        width = rng.uniform(0.02, 0.1) * (ripple(rng, 3) - lit + 0.2 * ripple(rng, 25))
        logs -= rng.uniform(0.4, 1.4) * ((width - depth[:, None]) / 0.02).clip(0, 1)
    return np.asarray(np.exp(logs, dtype=np.float32))


def _cut_away(polygons: list[Array], shape: tuple[int, ...]) -> Array:
    ink = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(ink, [np.rint(polygon * 16).astype(np.int32)], 255, cv2.LINE_AA, 4)
    return ink * np.float32(1 / 255)


def _swept(alpha: Array, by: Array) -> Array:
    parts = int(min(3, np.ceil(np.hypot(*by) / 5)))
    swept = alpha
    for part in range(1, parts + 1):
        swept = np.maximum(swept, shifted(alpha, by * part / parts))
    return swept


def _soft(alpha: Array, sigma: float) -> Array:
    if sigma < 2:
        return cv2.GaussianBlur(alpha, (0, 0), max(0.3, sigma))
    box = (round(sigma * 2.4) | 1,) * 2
    return cv2.blur(cv2.blur(alpha, box), box)


def _photograph(rng: Generator, rgb: Array, diameter: float) -> Array:
    photo = cv2.convertScaleAbs(rgb, alpha=rng.uniform(0.8, 1.15) if rng.random() < 0.6 else 1)
    blur = abs(rng.normal(0, rng.choice([0.4, 0.7, 0.4 + diameter / 120])))
    if blur > 0.3:
        photo = cv2.GaussianBlur(photo, (0, 0), blur, sigmaY=blur * rng.uniform(0.6, 1.2))
    if rng.random() < 0.4:
        grain = rng.standard_normal(photo.shape[:2], np.float32) * float(rng.uniform(1, 6))
        photo = cv2.convertScaleAbs(photo + three(grain))
    if rng.random() < 0.4:  # a phone's sharpening, with its halo
        amount, soft = rng.uniform(0.3, 1.3), cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.7, 2))
        photo = cv2.addWeighted(photo, 1 + amount, soft, -amount, 0)
    if rng.random() < 0.65:
        packed = cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 97))])[
            1
        ]
        photo = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return photo
