"""The edge stage: from rough outlines to true ones."""
