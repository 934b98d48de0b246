"""`sweep`: a statistic against one input, such as a failure probability against a thickness."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed, unmasked
from ...core.diagnostics import sound
from ...core.names import OutputKey
from ...core.progress import stages, working
from ...inputs.joint import as_inputs
from ..engine.estimator import checked_size
from ..engine.outputs import selected
from ..engine.response import Response
from ..engine.statistics import as_statistic
from .curve import StatisticCurve, range_of, swept_variable
from .result import Sweep, check_counts, curve_diagnostics

LEAST_VALUES = 9
_MOST_VALUES = 1000
_SAMPLES = 2**14


def sweep(
    model: Any,
    inputs: Any,
    statistic: Any,
    *,
    over: str,
    values: Any = None,
    output: OutputKey | None = None,
    n_samples: int | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    include_noise: bool = False,
    model_error: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Sweep:
    """A statistic as a curve over one input, with a band that includes the surrogate's error.

    Parameters
    ----------
    model, support, runs, model_error, n_jobs
        As in `propagate`. The model must be cheap: for a simulator, use `refine` with a `Crossing`.
    inputs : Inputs
    statistic
        `Mean()`, `Quantile(p)`, `Probability(...)` and the like, or a function of a 1-D sample.
        A small probability gets importance sampling.
    over : str
        The input that is held at each value in turn. An `Interval` or a bounded distribution is
        swept from end to end, and any other over its central 98%. Of an input with an `Interval`
        as a parameter, that parameter is swept, which "R.mean" names too.
    values : array (k,), optional
        The values to tabulate. By default 9 or more: at each peak, and where the curve bends.
    output : str or int, optional
        Which of several outputs; by default each. A threshold needs one.
    n_samples : int, optional
        For each value: 16,384 by default, and more for a far quantile.
    include_noise : bool
        Whether the outputs include the simulator's noise.
    random_state : int, optional

    Returns
    -------
    Sweep
        `.at(value)` reads the curve, and `.solve(level)` finds the value that meets a requirement.

    Examples
    --------
    >>> from surrogate_uq import Interval, Probability, normal
    >>> inputs = {"capacity": Interval(10, 30), "load": normal(mean=10, std=2)}
    >>> margin = lambda X: X[:, 0] - X[:, 1]
    >>> curve = sweep(margin, inputs, Probability(below=0), over="capacity", random_state=0)
    >>> round(curve.solve(1e-6).value, 1)
    19.5
    """
    inputs, statistic = as_inputs(inputs), as_statistic(statistic)
    variable = swept_variable(inputs, over, "sweep")
    if values is not None:
        check_counts(variable, grid := _checked(values))
    else:
        low, high = range_of(variable)
    response = Response(
        model,
        inputs,
        random_state,
        support=support,
        runs=runs,
        n_jobs=n_jobs,
        include_noise=include_noise,
        model_error=model_error,
    )
    statistic, columns = selected(response.names, statistic, output)
    n = checked_size(statistic, n_samples, _SAMPLES, response)
    curve = StatisticCurve(response.only(columns), statistic, variable, columns, n)
    with working("Sweeping"):
        if values is None:
            grid = curve.values(low, high, LEAST_VALUES)
        for k in stages(len(grid), "value"):
            curve.at(grid[k])
    single = response.single or output is not None or statistic.output is not None
    warnings = sound(curve_diagnostics(curve, grid))
    return Sweep(curve, grid, warnings, range(columns.start, columns.stop), single)


def _checked(values: Any) -> Array:
    grid = np.asarray(unmasked(values), dtype=float)
    distinct = np.unique(grid)
    if grid.ndim != 1 or not np.isfinite(grid).all() or not 2 <= len(distinct) <= _MOST_VALUES:
        raise ValueError(
            f"values must be a list of 2 to {_MOST_VALUES} different finite numbers, "
            f"got {np.array2string(grid, threshold=8)}."
        )
    return distinct
