"""Reading order: rows from the top, each from the left, even where the rows are crooked."""

import numpy as np

from segmentation.geometry.patches import Array

MAX_SLANT = np.radians(25)
ROW_TOLERANCE = 0.55  # of a coin's diameter


def reading_order(centres: Array, diameters: Array) -> list[int]:
    if len(centres) < 2:
        return list(range(len(centres)))
    points = centres[:, 0] + 1j * centres[:, 1]
    points = points * np.exp(-1j * _slant(points))
    # Each row is followed from the left, so that it may bend.
    rows: list[list[int]] = []
    heights, sizes = np.empty(len(points)), np.empty(len(points))
    for index in np.argsort(points.real, kind="stable").tolist():
        y, size = points[index].imag, diameters[index]
        gaps = np.abs(heights[: len(rows)] - y) / np.maximum(sizes[: len(rows)], size)
        row = int(gaps.argmin()) if rows and gaps.min() < ROW_TOLERANCE else len(rows)
        if row == len(rows):
            rows.append([])
            heights[row] = y
        rows[row].append(index)
        heights[row], sizes[row] = 0.6 * y + 0.4 * heights[row], size
    return [index for row in sorted(rows, key=lambda row: points.imag[row].mean()) for index in row]


def _slant(points: Array) -> float:
    """The angle from coins to their right-hand neighbours, if most coins agree on one."""
    steps = points[None, :] - points[:: max(1, len(points) // 100), None]
    lengths = np.where((np.abs(np.angle(steps)) < MAX_SLANT) & (steps != 0), np.abs(steps), np.inf)
    nearest = steps[np.arange(len(steps)), lengths.argmin(axis=1)]
    angles = np.sort(np.angle(nearest[np.isfinite(lengths.min(axis=1))]))
    if len(angles) < 3:
        return 0.0
    agreeing = angles[np.abs(angles - angles[len(angles) // 2]) < np.radians(7)]
    return float(agreeing.mean()) if len(agreeing) > 0.6 * len(angles) else 0.0
