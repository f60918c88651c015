"""A further loss: the gap to a teacher's answers, which say more than the labels do."""

from collections.abc import Callable

import keras
from keras import ops

from segmentation.model_info import VOTE_STRIDE
from segmentation.training.layers import Tensor

SOFTENING = 2.0  # of the logits, so that doubts are taught as well as verdicts
VOTE_SHARE = 0.5
Turn = Callable[[Tensor], Tensor]
# Each undoes itself: what it does to a batch, and to a vote's (across, down, size).
MIRRORS: tuple[tuple[Turn, Turn], ...] = (
    (lambda x: ops.flip(x, 2), lambda votes: votes * ops.array([-1.0, 1.0, 1.0])),
    (lambda x: ops.flip(x, 1), lambda votes: votes * ops.array([1.0, -1.0, 1.0])),
    (lambda x: ops.swapaxes(x, 1, 2), lambda votes: ops.take(votes, [1, 0, 2], axis=3)),
)


def learn_from(teacher: keras.Model, model: keras.Model) -> None:
    """Until it is loaded again: no checkpoint holds the teacher. Validation is on labels alone."""
    on_labels = model.compute_loss

    def compute_loss(
        x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Tensor, training: bool
    ) -> Tensor:
        loss = on_labels(x, y, y_pred, sample_weight, training)
        return loss + _gap(mirrored_answers(teacher, x), y_pred) if training else loss

    model.compute_loss = compute_loss


def mirrored_answers(teacher: keras.Model, images: Tensor) -> dict[str, Tensor]:
    """The bits of a square crop's index pick its mirrors, so a pupil learns the mean of eight."""
    index = ops.arange(ops.shape(images)[0])
    used = [ops.reshape(index // 2**bit % 2 == 1, (-1, 1, 1, 1)) for bit in range(len(MIRRORS))]
    steps = list(zip(used, MIRRORS, strict=True))
    for where, (mirror, _) in steps:
        images = ops.where(where, mirror(images), images)
    answers = keras.tree.map_structure(ops.stop_gradient, teacher(images))
    logits, votes = answers["logits"], answers["votes"]
    for where, (mirror, point) in reversed(steps):
        logits = ops.where(where, mirror(logits), logits)
        votes = ops.where(where, point(mirror(votes)), votes)
    return {"logits": logits, "votes": votes}


def _gap(taught: dict[str, Tensor], own: dict[str, Tensor]) -> Tensor:
    """In the classes, and in the votes wherever a coin may be."""
    goal, logs = (
        ops.log_softmax(ops.moveaxis(each["logits"], 3, 0) / SOFTENING, 0) for each in (taught, own)
    )
    chances, middles = ops.exp(goal), slice(VOTE_STRIDE // 2, None, VOTE_STRIDE)
    classes = SOFTENING**2 * ops.mean(ops.sum(chances * (goal - logs), 0))
    voting = ops.square(1 - chances[0, :, middles, middles, None])
    return classes + VOTE_SHARE * ops.mean(voting * ops.abs(taught["votes"] - own["votes"]))
