"""Paste sprites under one light and one viewpoint, keeping track of which coin shows where."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic.sprites import RADIUS, SIDE, Sprite
from segmentation.geometry.patches import Array


def rotation(angle: float) -> Array:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def squash(angle: float, share: float) -> Array:
    """The 2 x 2 matrix that shortens the direction `angle` to `share` of its length."""
    matrix: Array = rotation(angle) @ np.diag([share, 1]) @ rotation(-angle)
    return matrix


@dataclass(frozen=True)
class Setting:
    """What all the things in one scene share. Lengths are shares of a coin's diameter."""

    view: Array  # (2, 2), from the table's plane to the picture
    side: Array  # (2,), how far a coin's edge shows below its face
    side_shade: float
    shadow: Array  # (2,)
    shadow_blur: float
    shadow_depth: float
    rim_shade: float

    @classmethod
    def random(cls, rng: Generator, *, tilt: bool, scanned: bool = False) -> "Setting":
        down, light = rng.uniform(0, 2 * np.pi, 2)
        share = rng.uniform(0.28, 0.95) if tilt else 1.0
        thickness = rng.uniform(0.04, 0.13) * max(math.sqrt(1 - share**2), rng.uniform(0, 0.35))
        scanned = scanned or (not tilt and rng.random() < 0.2)  # a flatbed, or a catalogue's page
        return cls(
            view=squash(down, share),
            side=rotation(down)[:, 0] * thickness * (not scanned),
            side_shade=rng.uniform(0.3, 1.1),
            shadow=rotation(light)[:, 0] * rng.choice([0.02, 0.05, 0.1, 0.2, 0.3]) * rng.random(),
            shadow_blur=0.2 * 0.07 ** rng.random(),
            shadow_depth=rng.uniform(0.05, 0.8) * (not scanned),
            rim_shade=rng.uniform(-0.45, 0.3) if rng.random() < 0.5 else 0.0,
        )


class Canvas:
    def __init__(self, rng: Generator, rgb: Array, labels: Array, setting: Setting) -> None:
        self.rng, self.rgb, self.labels, self.setting = rng, rgb, labels, setting
        self.pasted_areas: dict[int, int] = {}
        self._last_number = int(labels.max())

    def paste(
        self,
        sprite: Sprite,
        centre: Array,
        size: float,
        *,
        colour: Array,
        coin: bool,
        lean: float = 1,
    ) -> None:
        """Lay a sprite on top of what is there, `size` pixels across and of a mean `colour`.

        `lean` is the least share of its width that shows where it rests on others.
        """
        rng, setting = self.rng, self.setting
        shadow = setting.shadow * (1.4 if lean < 1 else 1) + setting.side
        reach = size * (0.54 + np.abs(shadow).max() + setting.shadow_blur) + 2
        left, top = (max(0, int(value - reach)) for value in centre)
        window = np.s_[top : max(0, int(centre[1] + reach)), left : max(0, int(centre[0] + reach))]
        under = self.rgb[window]
        if min(under.shape[:2]) < 2:
            return
        pose = setting.view @ rotation(rng.uniform(0, 7))
        if lean < 1:
            pose = squash(rng.uniform(0, 7), 1 - (1 - lean) * rng.random() ** 2) @ pose
        source = self._lit(sprite.at_least(size), colour / sprite.colour, coin)
        linear = pose * size * SIDE / (2 * RADIUS * len(source))
        shift = centre - (left + 0.5, top + 0.5) - linear.sum(axis=1) * (len(source) - 1) / 2
        placed = cv2.warpAffine(source, np.column_stack([linear, shift]), under.shape[1::-1])
        face = placed[..., 3] * np.float32(1 / 255)
        side = setting.side * size
        body = np.maximum(face, shifted(face, side))
        if np.abs(side).max() > 4:  # one shift would leave a waist
            body = np.maximum(body, shifted(face, side / 2))

        blur = 2 * round(size * setting.shadow_blur / 2) + 1
        shade = cv2.GaussianBlur(shifted(face, shadow * size), (blur + 2, blur + 2), blur / 2.5)
        lit = 1 - setting.shadow_depth * shade
        rim = max(3, round(size / 20) | 1)
        rim_light = 1 + 2 * setting.rim_shade * (1 - cv2.blur(face, (rim, rim)))
        edge = cv2.transform(
            (body - face) * self._milling(face.shape, side), (colour * setting.side_shade)[:, None]
        )
        mixed = under * three(lit * (1 - body)) + edge
        mixed += cv2.cvtColor(placed, cv2.COLOR_RGBA2RGB) * three(face * rim_light)
        under[:] = cv2.convertScaleAbs(mixed)

        covered = body > 0.5
        self._last_number += 1
        self.labels[window][covered] = self._last_number if coin else 0
        if coin:
            self.pasted_areas[self._last_number] = int(np.count_nonzero(covered))

    def _milling(self, shape: tuple[int, ...], side: Array) -> Array | float:
        """The brightness, around 1, of a coin's edge: glints, and grooves that run along `side`."""
        if np.abs(side).max() < 1.5 or self.rng.random() < 0.3:
            return 1.0
        glints = self.rng.normal(1, 0.35, 6)
        grooves = 1 + self.rng.choice([0, 0.3]) * np.cos(np.arange(48) * np.pi)
        profile = np.interp(np.linspace(0, 5, 48), range(6), glints).clip(0.3) * grooves
        across = np.array([-side[1], side[0]]) / np.hypot(*side) * 48 / max(shape)
        matrix = np.array([[*across, 24 - across @ shape[::-1] / 2], [0, 0, 0]])
        return cv2.warpAffine(
            profile[None].astype(np.float32),
            matrix,
            (shape[1], shape[0]),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def _lit(self, rgba: Array, gain: Array, coin: bool) -> Array:
        """The sprite with another colour, and relief made flatter or harsher."""
        contrast = math.exp(self.rng.normal(0, self.rng.choice([0.15, 0.6]) if coin else 0.15))
        mean = np.array(cv2.mean(rgba, rgba[..., 3])[:3])
        matrix = np.zeros((4, 5))
        matrix[range(4), range(4)] = [*(gain * contrast), 1]
        matrix[:3, 4] = mean * gain * (1 - contrast)
        lit = cv2.transform(rgba, matrix)
        if self.rng.random() < (0.45 if coin else 0.15):
            cells = int(self.rng.choice([3, 3, 5]))
            sheen = np.ones((cells, cells, 4), np.float32)
            sheen[..., :3] = np.exp(self.rng.normal(0, 0.28, (cells, cells, 1)))
            lit = cv2.convertScaleAbs(lit * cv2.resize(sheen, lit.shape[:2]))
        return lit


def shifted(alpha: Array, by: Array) -> Array:
    return cv2.warpAffine(alpha, np.array([[1, 0, by[0]], [0, 1, by[1]]]), alpha.shape[::-1])


def three(plane: Array) -> Array:
    return cv2.cvtColor(plane.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)
