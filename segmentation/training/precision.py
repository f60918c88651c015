"""Mixed precision for training on a CPU with TensorFlow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Depthwise gradients are several times slower in bfloat16, and Muon's products want precision.
KEPT_IN_FLOAT32 = (
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropFilter",
    "DepthwiseConv2dNativeBackpropInput",
    "MatMul",
)
OPTION = "auto_mixed_precision_onednn_bfloat16"


@contextmanager
def convolving_in_bfloat16() -> Iterator[None]:
    """Unlike a Keras policy, this rewrites the training graph alone, and no checkpoint."""
    import tensorflow as tf  # noqa: PLC0415 (other back ends train without it)

    os.environ["TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_ALLOWLIST_REMOVE"] = ",".join(KEPT_IN_FLOAT32)
    tf.config.optimizer.set_experimental_options({OPTION: True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({OPTION: False})
