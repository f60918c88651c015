"""From photos and scenes to batches for the U-Net."""
