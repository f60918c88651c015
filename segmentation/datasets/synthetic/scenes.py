"""Synthetic scenes: coins that touch, overlap and heap up, among things that are not coins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import SupportsIndex

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.photo import UNKNOWN, Scene
from segmentation.datasets.synthetic import sprites, surfaces
from segmentation.datasets.synthetic.canvas import Canvas, Setting
from segmentation.datasets.synthetic.faces import odd_edge
from segmentation.datasets.synthetic.materials import Materials, pick, random_view
from segmentation.datasets.synthetic.sprites import Sprite
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.geometry.patches import Array, Patch, join_labels
from segmentation.geometry.polygons import circle

# Centre distances, as shares of the distance at which two coins just touch.
APART, TOUCHING, OVERLAPPING, HEAPED = (1.05, 2.2), (0.98, 1.04), (0.5, 1.0), (0.25, 0.8)
SCATTERED, STACKED = (1.5, 7.0), (0.12, 0.4)
SLIVER = 0.09  # a coin that shows less than this share of itself is left unlabelled


def draw_scene(rng: Generator, materials: Materials, side: int, size: float) -> Scene:
    """A square scene whose coins are about `size` pixels across."""
    kind = rng.random()
    if kind < 0.19 and size > side / 12:
        return _draw_heap(rng, materials, side, size)
    if 0.19 < kind < 0.28:
        return _draw_page(rng, materials, side, size)
    if materials.mined and kind > 0.88:
        rgb = cv2.resize(pick(rng, materials.mined), (side, side))
    else:
        rgb = marked_background(rng, materials, side, size, rng.choice([0, 0, 0, 1, 1, 2]))
    empty = Scene(rgb, np.zeros((side, side), np.int32))
    return add_coins(rng, materials, empty, size, materials.purse(rng), rng.random() < 0.4)


def _draw_heap(rng: Generator, materials: Materials, side: int, size: float) -> Scene:
    """A hoard in one metal and one patina, which mostly leaves no ground in sight."""
    purse = materials.faces if materials.faces and rng.random() < 0.7 else materials.purse(rng)
    colour = (pick(rng, purse).colour, sprites.metal(rng), pick(rng, list(sprites.PATINAS)))[
        rng.integers(3)
    ]
    fills_frame = rng.random() < 0.7
    rgb = materials.background(rng, side)
    if fills_frame:
        rgb = cv2.convertScaleAbs(np.broadcast_to(colour * rng.uniform(0.1, 0.5), rgb.shape))
    setting = Setting.random(rng, tilt=rng.random() < 0.3)
    setting = replace(setting, view=(setting.view + np.eye(2)) / 2, shadow=setting.shadow / 2)
    canvas = Canvas(rng, rgb, np.zeros((side, side), np.int32), setting)
    spread, variety = rng.choice([0.03, 0.1, 0.2]), rng.choice([0.03, 0.08, 0.16])
    for layer in range(2):
        pitch = size * rng.uniform(0.85, 1.1) * (1 + 0.3 * layer)
        cells = np.indices((int(side / pitch) + 2,) * 2).reshape(2, -1).T
        for centre in rng.permutation((cells + rng.uniform(-0.7, 0.2, cells.shape)) * pitch):
            if fills_frame or np.hypot(*(centre - side / 2)) < 0.4 * side:
                shade = np.exp(rng.normal(0, variety, 3) / 3 + rng.normal(0.1 * layer, variety))
                width = size * np.exp(rng.normal(0, spread))
                canvas.paste(
                    pick(rng, purse), centre, width, colour=colour * shade, coin=True, lean=0.5
                )
    return _without_slivers(canvas, 2 * SLIVER)


def _draw_page(rng: Generator, materials: Materials, side: int, size: float) -> Scene:
    """A catalogue's page: coins of any shape, in their own colours, on white or black."""
    rgb = np.full((side, side, 3), rng.choice([0, 8, 245, 255, 255]), np.uint8)
    setting = Setting.random(rng, tilt=False, scanned=True)
    canvas = Canvas(rng, rgb, np.zeros((side, side), np.int32), setting)
    if materials.decoys and rng.random() < 0.3:
        surfaces.watermark(rng, rgb, size)
    purse = materials.faces or materials.drawn_faces
    for centre, diameter, _ in _in_rows(rng, size, side)[: rng.choice([2, 100, 100])]:
        face = pick(rng, purse)
        canvas.paste(face, centre, diameter, colour=face.colour, coin=True)
    return _without_slivers(canvas, SLIVER)


def draw_scan(rng: Generator, side: int, size: float) -> Scene:
    """Clean, plainly struck coins on a flatbed, of which many are square, scalloped or holed."""
    count = min(30, round((side / size) ** 2 * rng.uniform(0.05, 0.8)) + 1)
    odd_share, coins = rng.choice([0, 0.6, 0.6]), []
    for middle, diameter, _ in lay_out(rng, count, size, side, np.eye(2), rng.random() < 0.4):
        rim, turns = (
            circle(0, 0, diameter, 120),
            np.arange(120) * np.pi / 60 + rng.choice([0, rng.random() * 7]),
        )
        rings = [rim * (odd_edge(rng, turns)[:, None] if rng.random() < odd_share else 1)]
        if rng.random() < 0.12:
            rings.append(circle(0, 0, diameter * rng.uniform(0.18, 0.45), rng.choice([4, 40])))
        if middle.min() > 0 and middle.max() < side:
            coins.append([ring + middle for ring in rings])
    red, green, blue = surfaces.draw_surface(rng, 24)[0, 0].tolist()
    rgb = draw_tray((side, side), coins, int(rng.integers(2**20, 2**31)), (red, green, blue))
    labels = join_labels((Patch.from_rings(rings, (side, side)) for rings in coins), (side, side))
    return Scene(rgb, labels.astype(np.int32))


def draw_decoy(rng: Generator, materials: Materials, side: int) -> Array:
    """A picture with no coins, but with things of a coin's size, as a close look shows them."""
    size, kind = rng.uniform(20, 90), rng.random()
    if materials.negatives and rng.random() < 0.65:
        return random_view(rng, pick(rng, materials.negatives), side, closest=0.2)
    if kind < 0.12:
        small = marked_background(rng, materials, side // 3, size / 3, rng.integers(3))
        return cv2.resize(small, (side, side))
    with_props = kind > 0.4
    rgb = marked_background(rng, materials, side, size, 0 if with_props else rng.integers(1, 3))
    setting = Setting.random(rng, tilt=rng.random() < 0.35)
    canvas = Canvas(rng, rgb, np.zeros((side, side), np.int32), setting)
    alike = [materials.prop(rng) for _ in range(rng.choice([1, 2, 8]))]
    for _ in range(rng.integers(1, side // 18) * with_props):
        _add_prop(canvas, pick(rng, alike), size * rng.uniform(0.85, 1.15))
    return rgb


def marked_background(
    rng: Generator, materials: Materials, side: int, size: float, marks: SupportsIndex
) -> Array:
    rgb = materials.background(rng, side)
    for _ in range(marks if materials.decoys else 0):
        surfaces.mark(rng, rgb, size)
    return rgb


def add_coins(
    rng: Generator,
    materials: Materials,
    scene: Scene,
    size: float,
    purse: Sequence[Sprite],
    tilt: bool = False,
    most: int = 40,
) -> Scene:
    """Paste coins from `purse` over a scene, in place."""
    side = len(scene.rgb)
    had_coins = bool(scene.labels.any())
    canvas = Canvas(rng, scene.rgb, scene.labels, Setting.random(rng, tilt=tilt))
    for _ in range(rng.choice([0, 0, 1, 2, 3, 6]) * materials.decoys):
        _add_prop(canvas, materials.prop(rng), size * rng.uniform(0.6, 1.6))

    room = (side / size) ** 2 / np.linalg.det(canvas.setting.view)
    count = min(most, round(room * rng.uniform(0.05, 0.3 if had_coins else 0.95)) + 1)
    # Without lone coins, the network learns that a round thing by itself is a decoy.
    if lone := rng.random() < 0.22:
        count = min(count, int(rng.integers(1, 6)))
    palette = _palette(rng, scene.rgb, keep=had_coins)
    laid = lay_out(rng, count, size, side, canvas.setting.view, lone)
    if in_rows := not had_coins and size < side / 3 and rng.random() < 0.18:
        laid = _in_rows(rng, size, side)
    if (in_rows or lone) and not had_coins and rng.random() < 0.25 * materials.decoys:
        holder, width = pick(rng, materials.holders), size * rng.uniform(1.15, 1.6)
        for centre, diameter, _ in laid:
            shifted = centre + rng.uniform(-0.3, 0.3, 2) * (width - diameter)
            canvas.paste(holder, shifted, width, colour=holder.colour, coin=False)
        laid = [place for place in laid if rng.random() < 0.8]
    if tilt and rng.random() < 0.2:
        laid = _piled(rng, laid[:6], canvas.setting, size)
    for centre, diameter, leaning in laid:
        face = pick(rng, purse)
        colour = (pick(rng, palette) if palette else face.colour) * np.exp(rng.normal(0, 0.1))
        if rng.random() < 0.1:
            colour = pick(rng, sprites.MIRRORED) * rng.uniform(0.85, 1.1, 3) ** 0.5
        canvas.paste(face, centre, diameter, colour=colour, coin=True, lean=0.75 if leaning else 1)
    if size > 40 and rng.random() < (0.3 if size > 80 else 0.1):
        for _ in range(rng.integers(1, 6)):
            face, centre = pick(rng, purse), rng.uniform(0, side, 2)
            if not scene.labels[int(centre[1]), int(centre[0])]:
                canvas.paste(face, centre, rng.uniform(7, size / 3), colour=face.colour, coin=True)
    if rng.random() < 0.06 * materials.decoys:
        _add_prop(canvas, pick(rng, materials.sticks), size * rng.uniform(2, 4))
    if rng.random() < 0.05 * materials.decoys:
        surfaces.watermark(rng, scene.rgb, size)
    if rng.random() < 0.05:
        surfaces.veil(rng, scene.rgb, size)
    return _without_slivers(canvas, SLIVER)


def _piled(
    rng: Generator, laid: Sequence[tuple[Array, float, bool]], setting: Setting, size: float
) -> list[tuple[Array, float, bool]]:
    """With untidy piles on some, each coin a thickness above the last."""
    piled = []
    for centre, diameter, _ in laid:
        for level in range(rng.choice([1, 2, 2, 3, 4])):
            slip = setting.view @ rng.normal(0, 0.1 * size, 2) - level * size * setting.side
            piled.append((centre + slip, diameter * rng.uniform(0.85, 1) ** level, False))
    return piled


def _without_slivers(canvas: Canvas, least: float) -> Scene:
    scene = Scene(canvas.rgb, canvas.labels)
    visible = np.bincount(
        scene.labels.clip(0).ravel(), minlength=max(canvas.pasted_areas, default=0) + 1
    )
    for number, area in canvas.pasted_areas.items():
        if 0 < visible[number] < least * area:
            scene.labels[scene.labels == number] = UNKNOWN
    return scene


def _add_prop(canvas: Canvas, prop: Sprite, size: float) -> None:
    centre = canvas.rng.uniform(0, len(canvas.rgb), 2)
    canvas.paste(prop, centre, size, colour=prop.colour * canvas.rng.uniform(0.7, 1.1), coin=False)


def _palette(rng: Generator, rgb: Array, *, keep: bool) -> list[Array]:
    """The coins' colours; none means that each keeps its own. One metal is the hardest to split."""
    kind = rng.random()
    if keep or kind < 0.45:
        return []
    if kind < 0.52:
        # The table's colour, but never a vivid one, or plastic would pass for metal.
        table = np.array(cv2.mean(rgb)[:3]).clip(45, 230)
        return [np.maximum(table, 0.6 * table.max()) * rng.uniform(0.85, 1.15, 3) ** 0.5]
    light = rng.uniform(0.55, 1.2)
    return [sprites.metal(rng) * light for _ in range(rng.choice([1, 1, 3]))]


def _in_rows(rng: Generator, size: float, side: int) -> list[tuple[Array, float, bool]]:
    """A tray's even grid, so that regularity alone does not make a pattern of them."""
    pitch = size * rng.uniform(1.05, 1.9)
    across = min(10, int(side / pitch) + 1)
    cells = np.indices((across, across)).reshape(2, -1).T - (across - 1) / 2
    places = side / 2 + (cells + rng.uniform(-0.5, 0.5, 2)) * pitch
    sizes = size * np.exp(-rng.random(len(places)) * rng.choice([0, 0.25]))
    return [(place, float(diameter), False) for place, diameter in zip(places, sizes, strict=True)]


def lay_out(
    rng: Generator, count: int, size: float, side: int, view: Array, lone: bool
) -> list[tuple[Array, float, bool]]:
    """Each coin's centre in the picture, its diameter, and whether it leans on another."""
    habits = pick(
        rng,
        [
            (APART,),
            (APART, TOUCHING),
            (TOUCHING,),
            (TOUCHING, OVERLAPPING),
            (APART, TOUCHING, OVERLAPPING),
            (OVERLAPPING,),
            (OVERLAPPING, OVERLAPPING, HEAPED),
            (TOUCHING, OVERLAPPING, HEAPED),
            (APART, TOUCHING, OVERLAPPING, STACKED),
            (APART, APART, STACKED),
            (APART, STACKED),
            (APART, HEAPED),
        ],
    )
    if lone:
        habits = (SCATTERED,)
    elif size < side / 12 and rng.random() < 0.5:
        habits = (SCATTERED, APART)
    radii = size / 2 * np.exp(rng.uniform(-1, 1, count) * rng.choice([0.03, 0.2, 0.3]))
    places = np.zeros((count, 2))
    places[0] = rng.uniform(-0.25, 0.25, 2) * side
    laid = [(view @ places[0] + side / 2, 2 * radii[0], False)]
    for _ in range(count - 1):
        n, (near, far), tries = len(laid), pick(rng, habits), 24
        beside, turn = rng.integers(n, size=tries), rng.uniform(0, 2 * np.pi, tries)
        reach = (radii[beside] + radii[n]) * rng.uniform(near, far, tries)
        options = places[beside] + np.column_stack([np.cos(turn), np.sin(turn)]) * reach[:, None]
        gaps = np.linalg.norm(options[:, None] - places[:n], axis=2) / (radii[:n] + radii[n])
        in_frame = np.abs(options @ view.T).max(axis=1) < side / 2 + radii[n] * 0.2
        for best in np.flatnonzero(in_frame & (gaps.min(axis=1) >= near))[:1]:
            places[n] = options[best]
            laid.append((view @ places[n] + side / 2, 2 * radii[n], bool(gaps[best].min() < 0.95)))
    return laid
