"""Scores of a model on labelled photos, and their reports."""
