"""The effective sample size of weights, their tempering, and systematic resampling."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from ..core.arrays import Array

_LEAST_LOG_POWER = -740  # where exp underflows


def effective_size(weights: Array) -> float:
    """Kish's effective sample size, (Σ w)² / Σ w²."""
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights**2).sum())


def tempering_power(log_weights: Array, size: float) -> float:
    """The greatest γ ≤ 1 for which w^γ has this effective sample size."""
    log_weights = log_weights - log_weights.max()
    size = min(size, 0.99 * np.isfinite(log_weights).sum())  # a weight of 0 stays 0

    def surplus(log_power: float) -> float:
        return effective_size(np.exp(np.exp(log_power) * log_weights)) - size

    if surplus(0) >= 0:
        return 1.0
    return float(np.exp(brentq(surplus, _LEAST_LOG_POWER, 0, xtol=1e-3)))


def tempered(log_weights: Array, size: float) -> Array:
    """Weights that sum to 1, raised to their `tempering_power`."""
    return np.asarray(softmax(tempering_power(log_weights, size) * log_weights))


def resample(weights: Array, n: int, offset: float = 0.5) -> Array:
    """Systematic resampling: `n` rows, in their own order. A uniform `offset` makes it unbiased."""
    return np.searchsorted(np.cumsum(weights / weights.sum())[:-1], (np.arange(n) + offset) / n)


def equally_likely(weights: Array, rng: np.random.Generator) -> Array:
    """As many resampled rows as the effective sample size."""
    if not len(weights) or np.ptp(weights) == 0:
        return np.arange(len(weights))
    return resample(weights, int(effective_size(weights)), rng.random())
