"""The callbacks that look at whole coins, where the loss and the metrics see pixels."""

from collections.abc import Sequence

import keras
import numpy as np

from segmentation.datasets.photo import Scene
from segmentation.datasets.sampling.crops import Crops
from segmentation.datasets.sampling.feed import Feed
from segmentation.evaluation.matching import IOU_THRESHOLDS, match_patches
from segmentation.finding.instances import find_instances
from segmentation.geometry.patches import Array, split_labels
from segmentation.model_info import ModelInfo
from segmentation.train_settings import TrainSettings

COIN_F1 = "val_coin_f1"
FIRST_MINING = 5  # times the usual: a run begins, and resumes, with nothing mined


class CoinScore(keras.callbacks.Callback):
    """Logs the F1 of whole coins on the validation crops, as the mean over IOU_THRESHOLDS."""

    def __init__(self, scenes: Sequence[Scene], batch_size: int) -> None:
        super().__init__()
        self._scenes, self._batch_size = scenes, batch_size

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        images = np.stack([scene.rgb for scene in self._scenes])
        matchings = [
            match_patches(scene.labels, [(patch, 1.0) for patch in split_labels(labels).values()])
            for scene, labels in zip(
                self._scenes, _label(self.model, images, self._batch_size, 0), strict=True
            )
        ]
        ious = np.array([iou for matching in matchings for iou in matching.ious])
        both = sum(matching.true + matching.extra for matching in matchings) + len(ious)
        logs[COIN_F1] = float(
            np.mean([2 * (ious >= t).sum() for t in IOU_THRESHOLDS]) / max(1, both)
        )


class Mining(keras.callbacks.Callback):
    """Before each epoch, gathers coinless crops that fool the model."""

    def __init__(self, crops: Crops, feed: Feed, settings: TrainSettings, first_epoch: int) -> None:
        super().__init__()
        self._crops, self._feed, self._settings = crops, feed, settings
        # Anything fools a new network.
        self._first_epoch = max(first_epoch, 0 if settings.is_fine_tuning else 1)

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        settings = self._settings
        if epoch < self._first_epoch:
            return
        if count := settings.mine * (FIRST_MINING if epoch == self._first_epoch else 1):
            mined = self._crops.mine(
                np.random.default_rng([settings.seed, epoch, 1]),
                count,
                lambda images: _label(self.model, images, settings.batch_size, -1.5),
            )
            self._feed.tell(mined)


def _label(model: keras.Model, images: Array, batch_size: int, least_odds: float) -> list[Array]:
    """A label image for each image, of the coins whose mean log-odds pass `least_odds`."""
    loss = model.loss["logits"]
    info = ModelInfo(name="", alpha=loss.alpha, beta=loss.beta, logit_gain=loss.logit_gain)
    found = []
    for start in range(0, len(images), batch_size):
        outputs = model.predict_on_batch(images[start : start + batch_size])
        for logits, votes in zip(outputs["logits"], outputs["votes"], strict=True):
            coins = find_instances(logits, votes, info)
            found.append(coins.labels * (coins.certainty > least_odds)[coins.labels])
    return found
