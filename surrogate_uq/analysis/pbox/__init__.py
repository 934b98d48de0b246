"""Probability boxes: bounds on statistics where some inputs are known only as intervals."""
