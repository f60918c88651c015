"""Labelled photos, synthetic scenes, and the crops that training makes of both."""
