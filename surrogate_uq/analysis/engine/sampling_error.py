"""How far a sampling error reaches, down and up, at any confidence."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import betainccinv, betaincinv, ndtr, stdtrit

Reach: TypeAlias = Callable[[float], tuple[Any, Any]]  # a normal score to distances down and up


def student_reach(error: Any, freedom: float) -> Reach:
    """The reach of a standard error that was estimated with so many degrees of freedom."""

    def reach(z: float) -> tuple[Any, Any]:
        distance = -stdtrit(freedom, ndtr(-z)) * error if z else 0 * error
        return distance, distance

    return reach


def binomial_reach(share: Any, n: Any) -> Reach:
    """Clopper and Pearson's reach for a share of `n` independent points; positive at no hits."""

    def reach(z: float) -> tuple[Any, Any]:
        hits, tail = share * n, ndtr(-z)
        low = np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), n - hits + 1, tail), 0.0)
        high = np.where(share < 1, betainccinv(hits + 1, np.maximum(n - hits, 1e-9), tail), 1.0)
        return np.maximum(share - low, 0), np.maximum(high - share, 0)

    return reach
