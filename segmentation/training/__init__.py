"""The U-Net and its training: the only part of coinseg that imports Keras or TensorFlow."""

from segmentation.training import losses, metrics, optimiser, unet

# Importing these registers their classes, so that checkpoints load with no `custom_objects`.
__all__ = ["losses", "metrics", "optimiser", "unet"]
