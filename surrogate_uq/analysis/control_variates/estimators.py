"""The control variate mean and variance of nested runs, with their intervals."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr

from ...core.arrays import Array
from ...core.estimate import Estimate


def nested_moments(
    ys: list[Array], pilots: list[Array], weights: Array, centre: float
) -> tuple[Estimate, Estimate]:
    """One output's mean and variance from nested runs `ys` about `centre`, the costliest first."""
    unit = float(abs(ys[0]).max()) or 1.0  # keeps the eighth powers below within range
    ys, pilots = [y / unit for y in ys], [y / unit for y in pilots]
    sizes = [len(y) for y in ys]

    def combined(statistic: Any, weight: Array) -> float:
        steps = zip(weight[1:], ys[1:], sizes)
        return statistic(ys[0]) + sum(w * (statistic(y) - statistic(y[:n])) for w, y, n in steps)

    pooled = [np.r_[pilot, y] for pilot, y in zip(pilots, ys)]
    squares = [(y - y.mean()) ** 2 for y in pooled]
    # The costliest level's own sample mean is far noisier than the estimate of its mean.
    middle = combined(np.mean, weights[0])
    squares[0] = (pooled[0] - middle) ** 2
    spread = combined(lambda y: np.var(y, ddof=1), weights[1])
    return (
        _estimate(centre + unit * middle, unit, pooled, sizes, weights[0], -np.inf),
        _estimate(unit**2 * spread, unit**2, squares, sizes, weights[1], 0.0),
    )


def _estimate(
    value: float, unit: float, terms: list[Array], sizes: list[int], weights: Array, least: float
) -> Estimate:
    """The interval of a control variate mean of `terms`, which hold the pilot's runs first.

    The runs between two levels' sizes are independent blocks, whose cumulants add up.
    """
    variance = third = variance_of_variance = 0.0
    for block, (before, size) in enumerate(zip([0, *sizes], sizes)):
        part = weights[block] * terms[block] / size
        for k in range(block + 1, len(sizes)):
            part = part + weights[k] * terms[k][: len(part)] * (1 / sizes[k] - 1 / sizes[k - 1])
        part, n = part - part.mean(), size - before
        square = part * part
        variance += n * square.sum() / (len(part) - 1)
        third += n * (square * part).mean()
        variance_of_variance += n**2 * max(square.var(), 2 * square.mean() ** 2) / (len(part) - 1)
    error = np.sqrt(variance)
    freedom, skew = 1.0, 0.0
    if variance_of_variance > 0:
        freedom, skew = 2 * variance**2 / variance_of_variance, third / error**3

    def ends(z: float) -> tuple[float, float]:
        # Student's t with Satterthwaite's degrees of freedom. The first Edgeworth term of a
        # studentised mean widens the side that skew makes too short.
        t, edgeworth = stats.t.isf(ndtr(-z), max(freedom, 2.0)), skew * (2 * z**2 + 1) / 6
        low, high = np.array([min(edgeworth, 0) - t, max(edgeworth, 0) + t]) * error * unit
        return max(value + low, least), max(value, least) + high

    return Estimate.from_ends(max(value, least), ends, error * unit, 0.0)
