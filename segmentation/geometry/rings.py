"""Closed curves as complex points x + iy. Rings of one length are the rows of one array."""

from collections.abc import Sequence

import numpy as np

from segmentation.geometry.patches import Array


def as_complex(corners: Array) -> Array:
    return np.ascontiguousarray(corners, np.float64).view(np.complex128)[..., 0]


def as_corners(points: Array) -> Array:
    return np.ascontiguousarray(points, np.complex128)[..., None].view(np.float64)


def resample(rings: Sequence[Array] | Array, count: int) -> Array:
    """(n, count): points at even steps along each ring, which may have any length."""
    closed = np.concatenate([part for ring in rings for part in (ring, ring[:1])])
    travelled = np.concatenate([[0], (np.abs(np.diff(closed)) + 1e-9).cumsum()])
    ends = np.cumsum([len(ring) + 1 for ring in rings])
    starts, stops = travelled[np.concatenate([[0], ends[:-1]]), None], travelled[ends - 1, None]
    return np.asarray(
        np.interp(starts + (stops - starts) * (np.arange(count) / count), travelled, closed)
    )


def smooth(rings: Array, waves: float | Array) -> Array:
    """Without the ripples of more than about `waves` to a turn. It shrinks nothing."""
    frequencies = np.fft.fftfreq(rings.shape[1], 1 / rings.shape[1])
    return np.fft.ifft(np.fft.fft(rings) * np.exp(-((frequencies / waves) ** 4)))


def signed_area(rings: Array) -> Array:
    """(n, 1): positive for rings that run clockwise on the screen."""
    return np.asarray((rings.conj() * np.roll(rings, -1, 1)).imag.sum(axis=1, keepdims=True) / 2)


def directed(ring: Array, *, clockwise: bool) -> Array:
    area = (np.vdot(ring[:-1], ring[1:]) + np.vdot(ring[-1], ring[0])).imag
    return ring if (area > 0) == clockwise else ring[::-1]


def steps(rings: Array) -> Array:
    """From each point to the next."""
    return np.asarray(np.roll(rings, -1, 1) - rings)


def outward(rings: Array) -> Array:
    """Unit normals, which point out of clockwise rings and into the others."""
    along = np.roll(rings, -1, 1) - np.roll(rings, 1, 1)
    return np.asarray(-1j * along / (np.abs(along) + 1e-9))
