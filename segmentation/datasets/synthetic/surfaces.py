"""What coins lie on: drawn surfaces, and the marks that are printed on or sunk into them."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic import sprites as s
from segmentation.geometry.patches import Array


def draw_surface(rng: Generator, side: int) -> Array:
    """(side, side, 3) uint8: paper, cloth, wood or stone, in any colour."""
    kind = rng.random()
    if kind < 0.3:
        colour: Array = np.full(3, rng.choice([5, 20, 40, 200, 225, 245, 255]), np.float32)
    elif kind < 0.6:
        colour = s.metal(rng) * rng.uniform(0.5, 1.3)
    else:
        colour = s.blend(np.full((1, 3), rng.uniform(30, 230)), s.paint(rng), rng.random(1))[0]
    grain = np.ones((side, side), np.float32)
    for cells in (3, int(rng.integers(6, 40)), int(side / rng.uniform(1, 3))):
        grain += rng.choice([0, 0.01, 0.04, 0.1]) * s.noise(rng, cells, side)
    if rng.random() < 0.2:
        streaks = rng.standard_normal((side // 3, 3), np.float32)
        grain += rng.uniform(0.03, 0.15) * cv2.resize(streaks, (side, side))
    return cv2.convertScaleAbs(cv2.merge([grain * float(channel) for channel in colour]))


def mark(rng: Generator, rgb: Array, size: float) -> None:
    """Add print, wells or glare that are about `size` pixels across."""
    kinds = (
        _print,
        _lattice,
        _sheet,
        _glare,
        _lines,
        _blotches,
        _spots,
        _tiling,
        _doodles,
        _hatching,
        _flowers,
    )
    kinds[rng.integers(len(kinds))](rng, rgb, size)


def watermark(rng: Generator, rgb: Array, size: float) -> None:
    """A museum's or a dealer's name, half transparent, over coins and all."""
    marked = rgb.copy()
    _print(rng, marked, size / 2)
    opacity = rng.uniform(0.25, 0.7)
    cv2.addWeighted(marked, opacity, rgb, 1 - opacity, 0, rgb)


def veil(rng: Generator, rgb: Array, size: float) -> None:
    """The streaks of light on an album's pocket or a bag, over coins and all."""
    cells = np.maximum(2, len(rgb) / size * np.array([rng.uniform(1, 4), 0.7])).astype(int)
    streaks = rng.standard_normal(cells, np.float32)
    streaks = cv2.resize(streaks, rgb.shape[:2], interpolation=cv2.INTER_CUBIC)
    cover = (rng.uniform(0.2, 1) * (streaks - rng.uniform(0, 1))).clip(rng.uniform(0, 0.25), 0.75)
    rgb[:] = s.blend(rgb, np.full(3, 245), cover)


def _place(rng: Generator, rgb: Array) -> tuple[int, int]:
    return int(rng.integers(rgb.shape[1])), int(rng.integers(rgb.shape[0]))


def _ink(rng: Generator, rgb: Array) -> Array:
    """Vivid, dull, or only a shade of the surface."""
    kind = rng.random()
    if kind < 0.35:
        return s.paint(rng)
    if kind < 0.5:
        return s.metal(rng) * float(rng.uniform(0.3, 1.25))
    shade: Array = np.array(cv2.mean(rgb)[:3]) * float(rng.choice([0.4, 0.7, 1.3])) + float(
        rng.uniform(0, 40)
    )
    return shade


def _dye(rng: Generator, rgb: Array, ink: Array) -> None:
    """Colour the surface where uint8 `ink` says, letting its weave or grain show through."""
    grain = rng.uniform(0, 1)
    offset = _ink(rng, rgb) - grain * np.array(cv2.mean(rgb)[:3])
    dyed = cv2.transform(rgb, np.column_stack([np.eye(3) * grain, offset]))
    cover = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.5, 2)).astype(np.float32) / 255
    rgb[:] = cv2.blendLinear(dyed, rgb, cover, 1 - cover)


def _blotches(rng: Generator, rgb: Array, size: float) -> None:
    """Stains, camouflage, the strokes of large script."""
    field = s.noise(rng, max(3, round(len(rgb) / size * rng.uniform(1, 2.5))), len(rgb))
    shape = (
        field > rng.uniform(0.2, 1.2)
        if rng.random() < 0.6
        else np.abs(field) < rng.uniform(0.1, 0.4)
    )
    _dye(rng, rgb, shape.astype(np.uint8) * 255)


def _spots(rng: Generator, rgb: Array, size: float) -> None:
    """Large printed dots, bullets and punched holes."""
    ink, share, turn = np.zeros(rgb.shape[:2], np.uint8), rng.uniform(0.6, 1.1), rng.uniform(0, 180)
    for _ in range(rng.integers(1, 7)):
        length = size * rng.uniform(0.5, 1.4)
        cv2.ellipse(ink, (_place(rng, rgb), (length, length * share), turn), 255, -1, cv2.LINE_AA)
    _dye(rng, rgb, ink)


def _flowers(rng: Generator, rgb: Array, size: float) -> None:
    """Printed petals and leaves, in a few inks."""
    for _ in range(rng.integers(1, 4)):
        ink, slim = np.zeros(rgb.shape[:2], np.uint8), rng.uniform(0.3, 0.9)
        length, petals = size * rng.uniform(0.35, 1.3), rng.choice([1, 1, 3, 5, 6])
        for _ in range(min(40, int((len(rgb) / length) ** 2 * rng.uniform(0.2, 0.8) / petals)) + 1):
            x, y = _place(rng, rgb)
            for turn in rng.uniform(0, 7) + np.arange(petals) * 2 * np.pi / petals:
                middle = x + 0.55 * length * math.cos(turn), y + 0.55 * length * math.sin(turn)
                petal = middle, (length, length * slim), math.degrees(turn)
                cv2.ellipse(ink, petal, 255, -1, cv2.LINE_AA)
        if rng.random() < 0.4:  # veins, or a brush's strokes
            cells = min(len(rgb), int(6 * len(rgb) / length) + 2)
            ink *= np.abs(s.noise(rng, cells, len(rgb))) > 0.2
        _dye(rng, rgb, ink)


def _tiling(rng: Generator, rgb: Array, size: float) -> None:
    """Polka dots, honeycomb, trellis and mesh: a few crossed waves, cut at one height."""
    y, x = np.indices(rgb.shape[:2], np.float32) * (7 / max(5, size * rng.uniform(0.15, 1.4)))
    count, first, overtone = (
        int(rng.integers(2, 4)),
        rng.uniform(0, 3),
        float(rng.choice([0, 0, 0.4])),
    )
    field = np.zeros_like(x)
    for turn in first + np.arange(count) * np.pi / count:
        phase = x * math.cos(turn) + y * math.sin(turn)
        field += np.cos(phase) + overtone * np.cos(3 * phase)
    level = rng.uniform(-0.6, 1.2)
    shape = field > level if rng.random() < 0.6 else np.abs(field - level) < 0.3
    _dye(rng, rgb, shape.astype(np.uint8) * 255)


def _doodles(rng: Generator, rgb: Array, size: float) -> None:
    """Line drawings, stamps and seals."""
    ink = np.zeros(rgb.shape[:2], np.uint8)
    for _ in range(rng.integers(1, 6)):
        middle, length, bold = (
            _place(rng, rgb),
            size * rng.uniform(0.5, 1.3),
            int(rng.integers(1, 4)),
        )
        cv2.ellipse(
            ink, (middle, (length, length * rng.uniform(0.7, 1)), rng.uniform(0, 180)), 255, bold
        )
        scribble = middle + rng.uniform(-0.33, 0.33, (rng.integers(2, 14), 2)) * length
        cv2.polylines(ink, [scribble.astype(np.int32)], False, 255, bold, cv2.LINE_AA)
    _dye(rng, rgb, ink)


def _hatching(rng: Generator, rgb: Array, size: float) -> None:
    """Roundish drawings that are filled with squiggles, and so as busy as a coin's face."""
    shapes = np.zeros(rgb.shape[:2], np.uint8)
    for _ in range(rng.integers(1, 6)):
        axes = size * rng.uniform(0.6, 1.4) * np.array([1, rng.uniform(0.6, 1)])
        cv2.ellipse(shapes, (_place(rng, rgb), axes.tolist(), rng.uniform(0, 180)), 255, -1)
    field = s.noise(
        rng, min(len(rgb) // 3, round(len(rgb) / size * rng.uniform(4, 12)) + 2), len(rgb)
    )
    outlines = cv2.morphologyEx(shapes, cv2.MORPH_GRADIENT, np.ones((rng.integers(2, 4),) * 2))
    ink = np.maximum(shapes * (np.abs(field) < rng.uniform(0.2, 0.5)), outlines)
    cover = cv2.GaussianBlur(ink, (3, 3), 0.6).astype(np.float32) / 255
    pen = np.full_like(rgb, s.paint(rng) if rng.random() < 0.3 else 255 * (rgb.mean() < 128))
    rgb[:] = cv2.blendLinear(pen, rgb, cover, 1 - cover)


def _print(rng: Generator, rgb: Array, size: float) -> None:
    ink, scale = _ink(rng, rgb).tolist(), max(0.25, size / 22 * rng.uniform(0.15, 1.3))
    for _ in range(rng.integers(1, 8)):
        x, y = _place(rng, rgb)
        text, bold = s.letters(rng, 12), int(rng.integers(1, 4))
        text = text.lower() if bold == 1 else text
        cv2.putText(rgb, text, (x - 60, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, bold, cv2.LINE_AA)


def _lattice(rng: Generator, rgb: Array, size: float) -> None:
    """Printed dots and circles, or the empty wells of a tray."""
    radius = max(2, round(size * rng.uniform(0.15, 0.7)))
    step = max(9, round(radius * rng.uniform(2.2, 4)))
    kind, ink = rng.random(), _ink(rng, rgb).tolist()
    floor = np.array(cv2.mean(rgb)[:3]) * rng.uniform(0.6, 1.1)
    wall = max(1, radius // 8)
    for y in range(-int(rng.integers(step)), rgb.shape[0] + step, step):
        for x in range(0, rgb.shape[1] + step, step):
            if kind < 0.55:
                cv2.circle(rgb, (x, y), radius, ink, -1 if kind < 0.3 else wall, cv2.LINE_AA)
            else:
                cv2.circle(rgb, (x, y), radius, (floor * 0.5).tolist(), -1, cv2.LINE_AA)
                cv2.circle(rgb, (x + wall, y), radius - wall, floor.tolist(), -1, cv2.LINE_AA)


def _sheet(rng: Generator, rgb: Array, size: float) -> None:
    """The edge of a sheet, card or table."""
    sides = rng.uniform(0.5, 1.5, 2) * max(len(rgb), size)
    corners = cv2.boxPoints((_place(rng, rgb), sides.tolist(), rng.uniform(0, 90)))
    cv2.fillConvexPoly(rgb, corners.astype(np.int32), s.paint(rng).tolist(), cv2.LINE_AA)


def _glare(rng: Generator, rgb: Array, size: float) -> None:
    spots: Array = np.zeros(rgb.shape[:2], np.uint8)
    for _ in range(rng.integers(1, 4)):
        radius = round(size * rng.uniform(0.15, 0.7))
        cv2.circle(spots, _place(rng, rgb), radius, int(rng.integers(70, 256)), -1)
    reach = max(3, round(size * rng.uniform(0.08, 0.5)))
    spots = cv2.blur(cv2.blur(spots, (reach, reach)), (reach, reach))
    cv2.add(rgb, cv2.cvtColor(spots, cv2.COLOR_GRAY2RGB), rgb)


def _lines(rng: Generator, rgb: Array, size: float) -> None:
    """Ruled or squared paper, or a cutting mat."""
    step, ink = max(5, round(size * rng.uniform(0.2, 1))), s.paint(rng).tolist()
    slant, side = int(rng.integers(-30, 30)), max(rgb.shape)
    for at in range(-30, side + 30, step):
        cv2.line(rgb, (0, at), (side, at + slant), ink, 1, cv2.LINE_AA)
        if slant % 2:
            cv2.line(rgb, (at, 0), (at - slant, side), ink, 1, cv2.LINE_AA)
