"""Curves that each have their own grid, and perhaps their own end, brought onto one grid."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from ..arrays import Array

Points: TypeAlias = tuple[Array, Array]  # rising coordinates, and the values there
Ends: TypeAlias = tuple[float | None, float | None]

_LEAST_POINTS = 128
_TOLERANCE = 0.003  # of the largest standard deviation over the runs
_ROUNDING = 1e-12  # coordinates that differ by less than this share are one
_SAME_END = 0.02  # of the curves' length: ends that differ by more are the runs' own


def checked_points(curve: pd.Series) -> Points:
    """Of a coordinate that is repeated, as at a restart, the last value counts."""
    if curve.index.dtype.kind not in "iuf" or curve.dtype.kind not in "biuf":
        raise ValueError(
            f"needs numbers as its index and values, got {curve.index.dtype} and {curve.dtype}"
        )
    x, y = np.asarray(curve.index, dtype=float), np.asarray(curve, dtype=float)
    name = curve.index.name or "coordinate"
    if not np.isfinite(x).all():
        raise ValueError(f"has no {name} at its point {np.argmin(np.isfinite(x)) + 1}")
    if len(x) > 1 and (np.diff(x) <= 0).all():  # as a spectrum by wavelength may be
        x, y = x[::-1], y[::-1]
    for k in np.flatnonzero(np.diff(x) < 0)[:1]:
        raise ValueError(
            f"goes backwards, from {name} = {x[k]:.10g} to {x[k + 1]:.10g}. If the run was "
            "restarted, remove the points that it repeats"
        )
    last = np.diff(x, append=np.inf) > 0
    if np.isfinite(y[last]).sum() < 2:
        raise ValueError(f"needs 2 points or more, got {np.isfinite(y[last]).sum()}")
    return x[last], y[last]


def each_checked(name: str, curves: Sequence[pd.Series], runs: Sequence[Any]) -> list[Points]:
    found = []
    for run, curve in zip(runs, curves):
        try:
            found.append(checked_points(curve))
        except ValueError as error:
            raise ValueError(f"In run {run}, the curve {name!r} {error}.") from None
    return found


def common_ends(curves: Sequence[Points]) -> Ends:
    """The first and last coordinate that all share; None for one that each run decides.

    Ends that differ by about a step are one, as a solver stops at its first step past the end.
    """
    length = np.median([x[-1] - x[0] for x, _ in curves])
    found = []
    for end, inner, innermost in ((0, 1, max), (-1, -2, min)):
        own, steps = np.array([(x[end], abs(x[end] - x[inner])) for x, _ in curves]).T
        same = np.ptp(own) <= min(2 * steps.max(), _SAME_END * length)
        found.append(float(innermost(own)) if same else None)
    return found[0], found[1]


def relative(curves: Sequence[Points], ends: Ends) -> tuple[list[Points], Array]:
    """The curves with coordinates from 0 to 1, and `(runs, 0 to 2)` the ends that are their own."""
    own = np.array([(x[0], x[-1]) for x, _ in curves])
    limits = np.where([end is None for end in ends], own, np.array(ends, dtype=float))
    scaled = [((x - a) / (b - a), y) for (x, y), (a, b) in zip(curves, limits)]
    return scaled, own[:, [end is None for end in ends]]


def resampled(curves: Sequence[Points], grid: Array) -> Array:
    """`(runs, k)` by monotone cubics, which add no overshoot; NaN outside a run's range."""
    found = np.empty((len(curves), len(grid)))
    for row, (x, y) in zip(found, curves):
        if len(x) == len(grid) and abs(x - grid).max() <= _ROUNDING * abs(grid).max():
            row[:] = y
            continue
        known = np.isfinite(y)
        with np.errstate(over="ignore", invalid="ignore"):  # slopes of denormal steps
            row[:] = PchipInterpolator(x[known], y[known], extrapolate=False)(grid)
    return found


def common_grid(curves: Sequence[Points], low: float, high: float) -> Array:
    """Quantiles of all the runs' coordinates, so that it is fine where the solver's steps were.

    It is doubled until its polygon meets every run's own points, or it has as many as the longest.
    """
    first = curves[0][0]
    if all(
        len(x) == len(first) and np.allclose(x, first, rtol=_ROUNDING, atol=0) for x, _ in curves
    ):
        return first
    inner = [(x[keep], y[keep]) for x, y in curves for keep in [(x >= low) & (x <= high)]]
    pooled = np.concatenate([[low, high], *(x for x, _ in inner)])
    size, most = _LEAST_POINTS, max(4 * _LEAST_POINTS, *(len(x) for x, _ in inner))
    while True:
        grid = np.quantile(pooled, np.linspace(0, 1, min(size, most)))
        grid = grid[np.diff(grid, append=np.inf) > _ROUNDING * abs(grid)]
        Y = np.ma.masked_invalid(resampled(curves, grid))
        misses = [np.interp(x, grid, row.filled(np.nan)) - y for (x, y), row in zip(inner, Y)]
        if size >= most or np.nanmax(abs(np.concatenate(misses))) <= _TOLERANCE * Y.std(0).max():
            return grid
        size *= 2
