"""`sweep`: a statistic against one input, such as a failure probability against a thickness."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.alarms import sound
from ...core.arrays import Array, Seed, count, generator
from ...inputs.epistemic import Interval
from ...inputs.joint import as_inputs
from ...surrogates.support import CHECKED_POINTS
from ..engine.response import Response
from ..engine.statistics import Custom, Probability, Statistic
from ..engine.support_check import check_support
from ..reliability.limit_state import output_column
from .curve import Curve, check_swept, range_of, sample_size, tail_of, with_law
from .result import Sweep, check_counts, curve_alarms

LEAST_VALUES = 9
_LEAST_TAIL_POINTS = 5
_MOST_VALUES = 1000
_LEAST_SAMPLES, _MOST_SAMPLED_VALUES = 256, 2**25


def sweep(
    model: Any,
    inputs: Any,
    statistic: Any,
    *,
    over: str,
    values: Any = None,
    output: str | int | None = None,
    n_samples: int | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    include_noise: bool = False,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Sweep:
    """A statistic as a curve over one input, with a band that includes the surrogate's error.

    Parameters
    ----------
    model, support, runs, n_jobs
        As in `propagate`. The model must be cheap: for a simulator, use `refine` with a `Crossing`.
    inputs : Inputs
    statistic
        `Mean()`, `Quantile(p)`, `Probability(...)` and the like, or a function of a 1-D sample.
        A small probability gets importance sampling.
    over : str
        The input that is held at each value in turn. An `Interval` or a bounded distribution is
        swept from end to end, and any other over its central 98%.
    values : array (k,), optional
        The values to tabulate. By default 9 to 33, closer together where the curve bends.
    output : str or int, optional
        Which of several outputs; by default each. A threshold needs one.
    n_samples : int, optional
        For each value: 16,384 by default, and more for a far quantile.
    include_noise : bool
        Whether the outputs include the simulator's noise. There is then no importance sampling.
    random_state : int, optional

    Returns
    -------
    Sweep
        `.at(value)` reads the curve, and `.solve(level)` finds the value that meets a requirement.

    Examples
    --------
    >>> from surrogate_uq import Interval, normal
    >>> inputs = {"capacity": Interval(10, 30), "load": normal(mean=10, std=2)}
    >>> margin = lambda X: X[:, 0] - X[:, 1]
    >>> curve = sweep(margin, inputs, Probability(below=0), over="capacity", random_state=0)
    >>> round(curve.solve(1e-6).value, 1)
    19.5
    """
    inputs, rng = as_inputs(inputs), generator(random_state)
    if isinstance(statistic, type) or not callable(statistic):
        raise TypeError(f"Expected a statistic such as Mean(), or a function; got {statistic!r}.")
    statistic = statistic if isinstance(statistic, Statistic) else Custom(statistic)
    check_swept(inputs, over, "sweep")
    grid = None if values is None else _checked(values)
    if grid is not None:
        check_counts(inputs[over], over, grid)
    low, high = range_of(inputs, over) if grid is None else grid[[0, -1]]
    response = Response(model, inputs, rng.spawn(1)[0], support=support, runs=runs, n_jobs=n_jobs)
    # A first row shows the outputs.
    row = with_law(inputs, over, Interval(low, low)).from_unit(np.full((1, len(inputs)), 0.5))
    width = max(response.components(row).shape[1], len(inputs))
    columns = range(len(response.names))
    if output is not None or (isinstance(statistic, Probability) and statistic.where is None):
        column = output_column(response.names, output, "A threshold")
        columns = range(column, column + 1)
    most = _MOST_SAMPLED_VALUES // width
    if tail_of(statistic) * most < _LEAST_TAIL_POINTS:
        raise ValueError(
            f"{statistic.label} lies too far out to sample. Sweep the Probability of passing a "
            "threshold, which gets importance sampling."
        )
    n = min(sample_size(statistic), most)
    if n_samples is not None and (n := count("n_samples", n_samples, _LEAST_SAMPLES)) > most:
        raise ValueError(f"For this model n_samples is limited to {most:,}, got {n:,}.")

    curve = Curve(
        response, statistic, over, output, check_support(response), n, int(rng.integers(2**62))
    )
    curve = replace(curve, include_noise=include_noise)
    if grid is None:
        grid = curve.values(low, high, LEAST_VALUES)
    else:
        rows = curve.rows(np.resize(grid, min(n, CHECKED_POINTS)), min(n, CHECKED_POINTS))
        curve = replace(curve, support=check_support(response, rows))
    alarms = partial(curve_alarms, curve, grid)
    warnings = sound(alarms(slice(columns.start, columns.stop)))
    return Sweep(curve, grid, alarms, warnings, columns, response.single or output is not None)


def _checked(values: Any) -> Array:
    grid = np.asarray(values, dtype=float)
    if (
        grid.ndim != 1
        or not np.isfinite(grid).all()
        or not 2 <= len(np.unique(grid)) <= _MOST_VALUES
    ):
        raise ValueError(
            f"values must be a list of 2 to {_MOST_VALUES} different finite numbers, "
            f"got {np.array2string(grid, threshold=8)}."
        )
    return np.unique(grid)
