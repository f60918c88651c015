"""The find stage: from a picture to rough outlines, each with a probability."""
