"""A wide encoder's weights for a lean one, which then computes nearly the same."""

from itertools import pairwise

import keras
import numpy as np

from segmentation.geometry.patches import Array
from segmentation.training.layers import Conv, Weights

SAMPLED_SIDE = 12  # cells of each image


def narrow(lean: keras.Model, wide: keras.Model, images: Array) -> None:
    """Each layer keeps its most telling channels, and the next works out the others from them."""
    names = [layer.name for layer in lean.layers if layer.name.startswith(("conv_stem", "blocks_"))]
    taught = {name: wide.get_layer(name).folded() for name in names}
    full = [name for name in names if wide.get_layer(name).filters]
    for maker, reader in pairwise(full):
        if (width := lean.get_layer(maker).filters) < wide.get_layer(maker).filters:
            outputs = _inputs_of(wide.get_layer(reader), wide, images)
            kept, taught[reader] = _choose(outputs, taught[reader], width)
            for name in names[names.index(maker) : names.index(reader)]:
                taught[name] = taught[name][0][..., kept], taught[name][1][kept]
    for name in names:
        lean.get_layer(name).unfold(*taught[name])


def _inputs_of(layer: Conv, model: keras.Model, images: Array) -> Array:
    """(samples, channels)"""
    part = keras.Model(model.input, layer.input)
    cells = np.concatenate([part(batch) for batch in np.array_split(images, len(images) // 8)])
    step = max(1, cells.shape[1] // SAMPLED_SIDE)
    return cells[:, ::step, ::step].reshape(-1, cells.shape[3]).astype(np.float64)


def _choose(inputs: Array, reader: Weights, count: int) -> tuple[list[int], Weights]:
    """One by one, the channel that explains most of what the reader still lacks."""
    (kernel, bias), mean = reader, inputs.mean(axis=0)
    spread = np.cov(inputs.T) + 1e-4 * np.eye(len(mean))
    uses = kernel.swapaxes(0, 2).reshape(len(mean), -1)
    left, kept = spread.copy(), list[int]()
    for _ in range(count):
        gains = np.square(left @ uses).sum(axis=1) / (np.diag(left) + 1e-9)
        gains[kept] = -1
        kept.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best]) / left[best, best]
    others = np.linalg.solve(spread[np.ix_(kept, kept)], spread[kept])
    return kept, (others @ kernel, bias + (mean - mean[kept] @ others) @ kernel.sum(axis=(0, 1)))
