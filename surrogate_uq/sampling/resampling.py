"""What uneven weights are worth, and equally weighted rows in their place."""

import numpy as np

from ..core.arrays import Array


def effective_size(weights: Array) -> float:
    """Kish's number of equally weighted points that say as much as these."""
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights**2).sum())


def equally_likely(weights: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling: as many rows as the weights are worth, in their own order."""
    if not len(weights) or np.ptp(weights) == 0:
        return np.arange(len(weights))
    size = int(effective_size(weights))
    return np.searchsorted(
        np.cumsum(weights / weights.sum()), (np.arange(size) + rng.random()) / size
    )
