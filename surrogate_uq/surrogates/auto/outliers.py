"""Runs that the other runs contradict.

Such a run is wrong, or is the only one in a narrow feature, and the table cannot tell which. So the
fit keeps it, a diagnostic names it, and half of the draws come from a fit without it.

An outlier spoils the hyperparameters, its neighbours' residuals and the calibration, which hides it
in the fit's own validation. The test is its externally studentised residual: that of a fit which
never saw it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Array
from ..blend import Blend
from ..constant import is_constant
from ..data.replicates import Merged
from ..data.table import RunTable
from ..fitted import Fitted
from ..gaussian.covariance import Covariance
from ..gaussian.fitting import Specification, start, tune

_LIMIT = 10.0  # in standard errors, far beyond a normal limit since residuals have heavy tails
# Times the largest residual of the other runs. Sound runs pass the limit above at a kink or a jump,
# but there the fit errs as much on other runs, and its calibration allows for that.
_LEAST_RATIO = 3.0
_NEGLIGIBLE = 0.004  # of the output's interdecile range: even rounding is far from an exact fit
_MOST = 2  # outliers of one output; more are a feature of it
_LEAST_RUNS = 15  # fewer cannot spare the suspects and still show the size of the error
_SCREENED_RUNS, _SCREENED_RATIO = 300, 1.5  # one process errs more on the other runs than a blend
_SCREEN = Specification("cauchy", "squared_exponential", log_inputs=True, warp_inputs=True)


def with_outliers(
    fitted: Fitted, runs: Merged, template: RunTable, fit: Callable[[Merged, int], Blend]
) -> Fitted:
    """With the outliers of each output that is in no field. `fit` fits a column of some runs."""

    def without(j: int, rows: Array) -> Blend:
        Y = runs.Y.copy()
        Y[rows, j] = np.nan
        return fit(replace(runs, Y=Y), j)

    found = []
    for j, k in fitted.singles.items():
        # The learned noise of a random simulator may have any tail.
        if runs.declared or not runs.noise[:, j].any():
            y, noise, fit_nugget = runs.Y[:, j], runs.noise[:, j], bool(runs.fit_nugget[j])
            table = replace(template, y=y, noise=noise, fit_nugget=fit_nugget)
            rows, blend = _outliers(table, fitted.blends[k], partial(without, j))
            if len(rows):
                found.append((j, rows, blend))
    return replace(fitted, outliers=tuple(found))


def _outliers(
    table: RunTable, blend: Blend, without: Callable[[Array], Blend]
) -> tuple[Array, Blend]:
    """Their rows, and a fit without them. A gross outlier hides a lesser, so the search repeats."""
    found, present = np.empty(0, dtype=int), np.flatnonzero(~np.isnan(table.y))
    while len(found) < _MOST:
        others = np.setdiff1d(present, found)
        if not len(suspects := _screened(table, others, blend, _MOST - len(found))):
            break
        refit = without(rows := np.r_[found, suspects])
        if len(confirmed := _confirmed(table, rows, refit)) <= len(found):
            break
        found, blend = confirmed, refit
    return found, blend


def _confirmed(table: RunTable, rows: Array, refit: Blend) -> Array:
    """Those of the `rows` that the `refit` without them misses by far, the worst first."""
    residual, std = _residuals(table, refit)
    rows = rows[residual[rows] > _LIMIT * std[rows]]
    rows = rows[np.argsort(-residual[rows])]
    while len(rows) and residual[rows[-1]] <= _LEAST_RATIO * np.nanmax(np.delete(residual, rows)):
        rows = rows[:-1]
    return rows


def _residuals(table: RunTable, blend: Blend) -> tuple[Array, Array]:
    """The sizes of the held-out residuals, 0 where they are no evidence, and their standard errors.

    A least or greatest run that is predicted further out still may lie on a floor or a cap. And
    nothing predicts the only run at some level of a category or a grid.
    """
    least, low, high, greatest = np.nanquantile(table.y, [0, 0.1, 0.9, 1])
    residual = abs(table.y - blend.held_mean.clip(least, greatest))
    residual[residual < _NEGLIGIBLE * (high - low)] = 0
    for x in table.X[present := ~np.isnan(table.y)].T:
        _, level, counts = np.unique(x, return_inverse=True, return_counts=True)
        if len(counts) <= len(x) / 2:
            residual[present] *= counts[level] > 1
    return residual, np.sqrt(blend.held_std**2 + table.noise + 1e-300)


def _screened(table: RunTable, rows: Array, blend: Blend, most: int) -> Array:
    """Up to `most` of the `rows` that are worth a refit, at about 1% of its cost.

    One Gaussian process is tuned without the runs that `blend` predicts worst. Under it, the run
    with the largest leave-one-out residual is removed in turn. All up to the last one beyond both
    limits are suspects, since two outliers mask each other (Rosner's generalised ESD test).
    """
    residual, std = _residuals(table, blend)
    scores = (residual / std * residual)[rows]  # the calibration inflates std near an outlier
    if len(np.unique(table.groups[rows])) < _LEAST_RUNS or not scores.any():
        return rows[:0]
    worst = rows[np.argsort(-scores)[: most + 1]]
    others = np.setdiff1d(rows, worst)
    others = others[table.rows(others).first_rows(_SCREENED_RUNS)]
    if is_constant((rest := table.rows(others)).y):
        return rows[:0]
    tuned = tune(*start(_SCREEN, rest), rest)

    def held_out(rows: Array) -> tuple[Array, Array, float]:
        """Dubrule's residuals, the same over their standard errors, and the scale of those."""
        state = Covariance(tuned.settings, table.rows(rows), tuned.trend.matrix(table.X[rows]))
        sizes, precision = abs(state.alpha), (state.root**2).sum(0)
        return sizes / precision, sizes / np.sqrt(precision), np.sqrt(np.mean(state.white**2))

    left, removed, count = np.r_[worst, others], [], 0
    residual, scores, _ = held_out(left)
    for _ in range(most):
        k = scores.argmax()
        removed.append(left[k])
        size, score = residual[k], scores[k]
        residual, scores, scale = held_out(left := np.delete(left, k))
        if score > _LIMIT * scale and size > _SCREENED_RATIO * residual.max():
            count = len(removed)
    return np.array(removed[:count], dtype=int)
