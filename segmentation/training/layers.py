"""The U-Net's building blocks, for any of Keras's back ends."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from segmentation.geometry.patches import Array
from segmentation.model_info import STRIDE

Tensor = Any
Pair = tuple[int, int]
Weights = tuple[Array, Array]  # a kernel and a bias
register = keras.saving.register_keras_serializable("coinseg")


@register
class Conv(keras.layers.Layer):
    """A convolution with a gain for each channel; depthwise where `filters` is None.

    The gain stands in for batch normalisation, which would halve the speed of training on a CPU:
    kernels keep unit length, so one learning rate suits all of them. A full kernel is stored as
    a matrix because Muon optimises only matrices.
    """

    def __init__(
        self,
        filters: int | None,
        size: int | Pair = 1,
        stride: int | Pair = 1,
        relu: bool = True,
        gain: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.relu = filters, relu
        self.size, self.stride = (
            (n, n) if isinstance(n, int) else tuple(n) for n in (size, stride)
        )
        self.first_gain = gain or (2**0.5 if relu else 1.0)

    def build(self, input_shape: tuple[int, ...]) -> None:
        channels = input_shape[-1]
        outputs = self.filters or channels
        fan_in = math.prod(self.size) * (channels if self.filters else 1)
        shape = (fan_in, outputs) if self.filters else (*self.size, channels, 1)
        spread = keras.initializers.RandomNormal(stddev=fan_in**-0.5)
        self.kernel = self.add_weight(shape, spread, name="kernel")
        self.log_gain = self.add_weight((outputs,), "zeros", name="log_gain")
        self.bias = self.add_weight((outputs,), "zeros", name="bias")

    def call(self, x: Tensor) -> Tensor:
        gain = ops.exp(self.log_gain) * self.first_gain
        kernel = ops.reshape(self.kernel, (*self.size, -1, gain.shape[0])) * gain
        if keras.backend.backend() == "jax":
            x = self._by_products(x, kernel)
        elif self.filters:
            x = ops.conv(x, kernel, self.stride, "same")
        else:
            x = ops.depthwise_conv(x, ops.swapaxes(kernel, 2, 3), self.stride, "same")
        x = x + self.bias
        return ops.relu(x) if self.relu else x

    def _by_products(self, x: Tensor, kernel: Tensor) -> Tensor:
        """On a GPU, XLA's own convolutions take minutes to tune, and are slow untuned."""
        from jax import lax  # noqa: PLC0415 (other back ends train without it)

        (count, height, width, depth), strides = x.shape, (1, *self.stride, 1)
        margins = lax.padtype_to_pads((height, width), self.size, self.stride, "SAME")
        x = ops.pad(x, [(0, 0), *margins, (0, 0)])
        rows, columns = (x.shape[1 + axis] - self.size[axis] + 1 for axis in (0, 1))
        shifted = [
            lax.slice(x, (0, top, left, 0), (count, top + rows, left + columns, depth), strides)
            for top, left in np.ndindex(*self.size)
        ]
        taps = ops.reshape(kernel, (-1, kernel.shape[3]))
        if self.filters:
            return ops.concatenate(shifted, axis=3) @ taps
        return sum(part * tap for part, tap in zip(shifted, taps, strict=True))

    def folded(self) -> Weights:
        """With the gain in the kernel, which is (height, width, inputs or 1, outputs)."""
        kernel, log_gain, bias = self.get_weights()
        return kernel.reshape(*self.size, -1, len(bias)) * np.exp(log_gain) * self.first_gain, bias

    def unfold(self, kernel: Array, bias: Array) -> None:
        """Take such weights. Inputs that the kernel lacks go unheeded."""
        length = np.sqrt(np.square(kernel).sum(axis=(0, 1, 2))) + 1e-8
        unit = np.zeros(self.kernel.shape, np.float32)
        unit.reshape(*self.size, -1, len(bias))[:, :, : kernel.shape[2]] = kernel / length
        self.set_weights([unit, np.log(length / self.first_gain), bias])

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        sides = (side and -(-side // n) for side, n in zip(shape[1:3], self.stride, strict=True))
        return (shape[0], *sides, self.filters or shape[3])

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("filters", "size", "stride", "relu")}
        return {**super().get_config(), **own, "gain": self.first_gain}


@register
class PadToStride(keras.layers.Layer):
    """Pads below and to the right, so that any size halves evenly at every level."""

    def call(self, x: Tensor) -> Tensor:
        _, height, width, _ = ops.shape(x)
        # Not `-side % STRIDE`: tf2onnx gets the remainder of a negative number wrong.
        below, right = (STRIDE - 1 - (side - 1) % STRIDE for side in (height, width))
        return ops.pad(x, [[0, 0], [0, below], [0, right], [0, 0]])

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (shape[0], None, None, shape[3])


@register
class CellsToPixels(keras.layers.Layer):
    """Unfolds each cell's channels into a square of pixels, and crops to the image's size."""

    def __init__(self, cell: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cell = cell

    def call(self, cells: Tensor, image: Tensor) -> Tensor:
        _, rows, columns, depth = ops.shape(cells)
        x = ops.reshape(cells, (-1, columns, self.cell, depth // self.cell))
        x = ops.transpose(x, (0, 2, 1, 3))
        x = ops.reshape(x, (-1, rows * self.cell, columns * self.cell, depth // self.cell**2))
        _, height, width, _ = ops.shape(image)
        return x[:, :height, :width]

    def compute_output_shape(
        self, cells_shape: tuple[Any, ...], image_shape: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        return (*image_shape[:3], cells_shape[3] // self.cell**2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "cell": self.cell}
