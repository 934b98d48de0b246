"""The least value of a function on the unit cube, in its corners or inside."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.optimize import minimize

from ...core.arrays import Array
from ...sampling.stream import Stream

Objective = Callable[[Array], Array]  # points (n, k) to values (n,); infinite where there is none

_ALL_CORNERS = 6  # up to this many intervals, every corner is tried
_LATTICE = np.linspace(0, 1, 5)
_STEPS = (2.0**-3, 2.0**-5, 2.0**-7)
_DIFFERENCE_STEP = 2.0**-16
_MOST_SWEEPS = 4
_APART = 0.25


def centre_and_corners(k: int, rng: np.random.Generator) -> Array:
    """The centre and the corners of the cube; of many corners, a balanced choice."""
    if k <= _ALL_CORNERS:
        corners = np.array(list(product((0.0, 1.0), repeat=k)))
    else:
        some = Stream("sobol", k, rng).take(2**_ALL_CORNERS).round()
        corners = np.unique(np.vstack([np.zeros(k), np.ones(k), some]), axis=0)
    return np.vstack([np.full(k, 0.5), corners])


def starts(points: Array, values: Array, n: int) -> Array:
    """The lowest point, then the lowest ones that lie apart from those before, up to `n`."""
    chosen: list[int] = []
    free = np.isfinite(values)
    while free.any() and len(chosen) < n:
        chosen.append(int(np.argmin(np.where(free, values, np.inf))))
        free &= abs(points - points[chosen[-1]]).max(1) > _APART
    return points[chosen]


def descend(objective: Objective, start: Array, *, polish: bool = True) -> Array:
    """A point that is no higher than `start`.

    Coordinate search over each whole interval finds corners and escapes local minima. The polish
    is L-BFGS-B, then a pattern search for objectives that have no gradient.
    """
    point = _follow_gradient(objective, start) if polish else start
    swept = _sweep(objective, point, lambda _: _LATTICE)
    if not polish:
        return swept
    if (swept != point).any():
        swept = _follow_gradient(objective, swept)
    point = swept
    for step in _STEPS:
        moves = np.array([-step, step])
        point = _sweep(objective, point, lambda own: (own + moves).clip(0, 1))  # noqa: B023
    return point if (point == swept).all() else _follow_gradient(objective, point)


def _sweep(objective: Objective, point: Array, options: Callable[[float], Array]) -> Array:
    """Move one coordinate at a time to the best of its options, until none moves."""
    for _ in range(_MOST_SWEEPS):
        before = point
        for j in range(len(point)):
            shares = np.r_[point[j], options(point[j])]
            tried = np.tile(point, (len(shares), 1))
            tried[:, j] = shares
            point = tried[np.argmin(objective(tried))]
        if (point == before).all():
            break
    return point


def _follow_gradient(objective: Objective, start: Array) -> Array:
    def with_gradient(point: Array) -> tuple[float, Array]:
        steps = np.where(point > 0.5, -_DIFFERENCE_STEP, _DIFFERENCE_STEP)
        values = objective(np.vstack([point, point + np.diag(steps)]))
        with np.errstate(invalid="ignore"):
            slope = (values[1:] - values[0]) / steps
        return values[0], np.where(np.isfinite(slope), slope, 0.0)

    origin, slope = with_gradient(start)
    slope[((start == 0) & (slope > 0)) | ((start == 1) & (slope < 0))] = 0
    if not np.isfinite(origin) or not (scale := abs(slope).max()):
        return start

    def scaled(point: Array) -> tuple[float, Array]:
        value, slope = with_gradient(point.clip(0, 1))
        return (value - origin) / scale if np.isfinite(value) else 1.0, slope / scale

    options = {"maxfun": 30 + 2 * len(start), "maxls": 6, "ftol": 1e-7, "gtol": 1e-4}
    found = minimize(
        scaled, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start), options=options
    ).x.clip(0, 1)
    return np.asarray(found if objective(found[None])[0] < origin else start)
