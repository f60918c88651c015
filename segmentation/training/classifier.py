"""What the naming and checking networks share: the U-Net's encoder, taught to sort crops."""

from collections.abc import Callable, Iterator
from pathlib import Path

import keras
from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from segmentation.geometry.patches import Array
from segmentation.training.imagenet import load_imagenet
from segmentation.training.layers import Conv, Tensor
from segmentation.training.optimiser import cosine, muon

STEPS_A_REPORT = 100


class Recipe(BaseModel, extra="forbid"):
    steps: int = Field(2000, ge=2)
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 0.002
    seed: int = Field(0, ge=0)
    imagenet: bool = True  # start from its weights


def with_head(inputs: Tensor, features: Tensor, classes: int) -> keras.Model:
    x = keras.layers.GlobalAveragePooling2D(keepdims=True)(Conv(256)(features))
    x = Conv(classes, relu=False, gain=0.3)(keras.layers.Dropout(0.1)(x))
    return keras.Model(inputs, keras.layers.Flatten()(x))


def teach(
    model: keras.Model,
    loss: Callable[[Tensor, Tensor], Tensor],
    batches: Iterator[tuple[Array, Array]],
    recipe: Recipe,
    weights: Path,
) -> None:
    if recipe.imagenet:
        load_imagenet(model)
    model.compile(muon(cosine(recipe.learning_rate, recipe.steps)), loss, jit_compile=False)
    weights.parent.mkdir(parents=True, exist_ok=True)
    total = 0.0
    for step in range(1, recipe.steps + 1):
        total += model.train_on_batch(*next(batches))
        if step % STEPS_A_REPORT == 0:
            print(f"Step {step} of {recipe.steps}: loss {total / STEPS_A_REPORT:.3f}", flush=True)
            total = 0
        if step % STEPS_A_REPORT == 0 or step == recipe.steps:
            model.save_weights(weights)
