"""Changes of light, camera and orientation that leave the coins what they are."""

import albumentations as A
import cv2
import numpy as np
from numpy.random import Generator

from segmentation.datasets.synthetic.sprites import noise
from segmentation.geometry.patches import Array

Example = tuple[Array, Array, Array]  # rgb, classes, votes


class Augmenter:
    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._camera = A.Compose(
            [
                A.RandomGamma((60, 160), p=0.4),
                A.ToGray(p=0.07),
                A.OneOf([A.GaussianBlur(sigma_limit=(0.4, 1.3)), A.MotionBlur((3, 7))], p=0.25),
                A.Downscale(
                    (0.35, 0.7), {"downscale": cv2.INTER_AREA, "upscale": cv2.INTER_LINEAR}, p=0.08
                ),
                A.Sharpen((0.1, 0.4), (0.9, 1.1), p=0.1),
                A.ImageCompression(quality_range=(30, 90), p=0.22),
            ],
            seed=int(rng.integers(2**31)),
        )

    def __call__(self, example: Example) -> Example:
        rgb, classes, votes = self._turn(example)
        return self.photograph(rgb), classes, votes

    def photograph(self, rgb: Array) -> Array:
        """The same scene, under another light and through another camera."""
        return np.asarray(self._camera(image=self._relight(rgb))["image"])

    def _turn(self, example: Example) -> Example:
        rgb, classes, votes = example
        for axis, signs in ((1, (-1, 1, 1, 1)), (0, (1, -1, 1, 1))):
            if self._rng.random() < 0.5:
                rgb, classes, votes = (cv2.flip(part, axis) for part in (rgb, classes, votes))
                votes *= np.array(signs, np.float32)
        if self._rng.random() < 0.5:
            rgb, classes, votes = map(cv2.transpose, (rgb, classes, votes[..., [1, 0, 2, 3]]))
        return rgb, classes, votes

    def _relight(self, rgb: Array) -> Array:
        """Exposure, white balance and saturation as one matrix, then uneven light."""
        rng = self._rng
        saturation = rng.uniform(0.5, 1.5)
        mix = np.eye(3) * saturation + (1 - saturation) / 3
        cast = np.exp(rng.normal(0, rng.choice([0.03, 0.06, 0.15]), 3))
        exposure = np.exp(rng.normal(-0.05, rng.choice([0.12, 0.3])))
        contrast = rng.uniform(0.55, 1.35) if rng.random() < 0.5 else 1.0
        lift = (1 - contrast) * exposure * np.array(cv2.mean(rgb)[:3])
        rgb = cv2.transform(rgb, np.column_stack([mix * cast[:, None] * exposure * contrast, lift]))
        if rng.random() < 0.25:
            shadow = (noise(rng, 3, len(rgb)) * float(rng.choice([0.4, 2, 12]))).clip(-1, 1)
            light = 0.9 + shadow * float(rng.uniform(0.1, 0.4))
            rgb = cv2.convertScaleAbs(rgb * cv2.cvtColor(light, cv2.COLOR_GRAY2RGB))
        return rgb
