"""Distances between many points."""

import numpy as np

from ..core.arrays import Array


def squared_distances(A: Array, B: Array) -> Array:
    """`(len(A), len(B))`, by one matrix product: for standardised rows, which lose no digits."""
    squares = A @ (-2 * B.T)
    squares += (A**2).sum(1)[:, None]
    squares += (B**2).sum(1)
    return np.asarray(np.maximum(squares, 0, out=squares))
