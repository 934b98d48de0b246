"""Weighted samples, and ways to draw them. Nothing here knows of inputs or models."""
