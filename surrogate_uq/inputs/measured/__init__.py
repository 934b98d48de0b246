"""Distributions that are learned from measurements, with their own uncertainty."""
