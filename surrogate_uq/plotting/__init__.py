"""Figures drawn from arrays and plain results."""
