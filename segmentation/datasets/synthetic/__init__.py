"""Drawn scenes, whose labels are exact."""
