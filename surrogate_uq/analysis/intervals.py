"""The one way in which every analysis turns its errors into an interval."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from ..core.arrays import Array
from ..core.estimate import Estimate

Reach: TypeAlias = Callable[[float], tuple[Any, Any]]  # a normal score to distances down and up

FUNCTIONS = 200  # how many of a surrogate's functions an analysis draws by default
# The functions are calibrated run by run. Over a statistic, real errors cancel less than theirs do,
# and the tails hold errors that no run shows.
MARGIN = 1.8
_BEYOND_BIAS = 1.15  # the functions' common shift is itself an estimate
_LEVELS = np.array([0.9, 0.95, 0.975])


def student_reach(error: Any, freedom: float) -> Reach:
    """The reach of a standard error that was estimated with so many degrees of freedom."""

    def reach(z: float) -> tuple[Any, Any]:
        distance = stats.t.isf(ndtr(-z), freedom) * error if z else 0 * error
        return distance, distance

    return reach


def binomial_reach(share: Any, n: Any) -> Reach:
    """Clopper and Pearson's reach for a share of `n` independent points; positive at no hits."""

    def reach(z: float) -> tuple[Any, Any]:
        hits, tail = share * n, ndtr(-z)
        low = np.where(hits > 0, stats.beta.ppf(tail, np.maximum(hits, 1e-9), n - hits + 1), 0.0)
        high = np.where(share < 1, stats.beta.isf(tail, hits + 1, np.maximum(n - hits, 1e-9)), 1.0)
        return np.maximum(share - low, 0), np.maximum(high - share, 0)

    return reach


def jitter(functions: int, rows: int, rng: np.random.Generator) -> Array:
    """Bootstrap weights `(functions, rows)` for a probe, to weigh each function and the model by.

    Against a foreign regressor all functions share one large error, so their spread would not
    otherwise show the probe's own sampling error.
    """
    return rng.exponential(size=(functions, rows))


def combine(
    value: Any,
    sampling_error: Any,
    shifts: Array | None,
    *,
    freedom: float = np.inf,
    reach: Reach | None = None,
    limits: tuple[Any, Any] = (-np.inf, np.inf),
    slack: tuple[Any, Any] = (0.0, 0.0),
) -> Estimate:
    """An estimate whose interval holds the sampling error and the surrogate's.

    Parameters
    ----------
    value, sampling_error
        The statistic of the model, and its standard error over independent samples.
    shifts : array (functions, ...) or None
        The statistic of each of the surrogate's functions less that of the model, on common
        points. None for a true model; NaN where the error is unknown, which gives no interval.
    freedom, reach
        The degrees of freedom of `sampling_error`, or its own way down and up.
    limits
        What the statistic cannot pass, such as (0, 1).
    slack
        Distances down and up that hold at any confidence.
    """
    value = np.asarray(value, dtype=float)
    reach = reach or student_reach(np.asarray(sampling_error), freedom)
    bias = down = up = error = np.zeros(value.shape)
    if shifts is not None:
        # Quantiles follow a skewed spread, and one wild function does not decide them.
        low, (bias,), high = np.split(
            np.quantile(shifts, [*1 - _LEVELS, 0.5, *_LEVELS], axis=0), [3, 4]
        )
        scores = ndtri(_LEVELS).reshape(-1, *[1] * value.ndim)
        down, up = (MARGIN * np.mean(gap / scores, axis=0) for gap in (bias - low, high - bias))
        error = np.sqrt(bias**2 + (down**2 + up**2) / 2)
    rounding = 8 * np.spacing(abs(value)) * (np.asarray(sampling_error) + error > 0)

    def ends(z: float) -> tuple[Array, Array]:
        below, above = reach(z)
        low = (
            value
            + _BEYOND_BIAS * np.minimum(bias, 0)
            - slack[0]
            - np.hypot(below, z * down)
            - rounding
        )
        high = (
            value
            + _BEYOND_BIAS * np.maximum(bias, 0)
            + slack[1]
            + np.hypot(above, z * up)
            + rounding
        )
        return np.maximum(low, limits[0]), np.minimum(high, limits[1])

    return Estimate.from_ends(value, ends, sampling_error, error)
