"""From outlines to coins: sizes, order, scale, names and pairs."""
