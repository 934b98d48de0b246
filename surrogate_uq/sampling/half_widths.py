"""A sampling error's half-widths, down and up, at any confidence."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import betainccinv, betaincinv, ndtr, stdtrit

HalfWidths: TypeAlias = Callable[
    [float], tuple[Any, Any]
]  # a normal score to distances down and up


def student_half_widths(error: Any, freedom: float) -> HalfWidths:
    """Of a standard error that was estimated with so many degrees of freedom."""

    def half_widths(z: float) -> tuple[Any, Any]:
        distance = -stdtrit(freedom, ndtr(-z)) * error if z else 0 * error
        return distance, distance

    return half_widths


def binomial_half_widths(share: Any, n: Any) -> HalfWidths:
    """Clopper and Pearson's, for a share of `n` independent points; positive at no hits."""

    def half_widths(z: float) -> tuple[Any, Any]:
        hits, tail = share * n, ndtr(-z)
        low = np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), n - hits + 1, tail), 0.0)
        high = np.where(share < 1, betainccinv(hits + 1, np.maximum(n - hits, 1e-9), tail), 1.0)
        return np.maximum(share - low, 0), np.maximum(high - share, 0)

    return half_widths
