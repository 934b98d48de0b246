"""Probabilities too small for a plain sample."""
