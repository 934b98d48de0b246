"""Fit and predict, validation and support."""
