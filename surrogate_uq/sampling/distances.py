"""Distances between many points."""

import numpy as np

from ..core.arrays import Array
from ..core.parallel import slices


def squared_distances(A: Array, B: Array) -> Array:
    """`(len(A), len(B))`, by one matrix product: for standardised rows, which lose no digits."""
    squares = A @ (-2 * B.T)
    squares += (A**2).sum(1)[:, None]
    squares += (B**2).sum(1)
    return np.asarray(np.maximum(squares, 0, out=squares))


def nearest_distances(A: Array, B: Array) -> Array:
    """From each row of A to the nearest of B, in blocks that fit the processor's cache."""
    blocks = slices(len(A), 4 * len(B))
    return np.sqrt(np.concatenate([squared_distances(B, A[rows]).min(0) for rows in blocks]))
