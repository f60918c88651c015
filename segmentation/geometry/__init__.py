"""Patches, rings and the three classes."""
