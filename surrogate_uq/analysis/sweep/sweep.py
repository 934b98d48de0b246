"""`sweep`: a statistic against one input, such as a failure probability against a thickness."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.alarms import sound
from ...core.arrays import Array, Seed, generator, unmasked
from ...core.progress import stages, working
from ...inputs.epistemic import Interval
from ...inputs.joint import as_inputs
from ...surrogates.support import CHECKED_POINTS
from ..engine.response import Response
from ..engine.statistics import as_statistic
from ..engine.support_check import check_support
from ..propagation.request import checked_size, columns_read
from .curve import Curve, check_swept, range_of, with_law
from .result import Sweep, check_counts, curve_alarms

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
    >>> from surrogate_uq import Interval, Probability, normal
    >>> inputs = {"capacity": Interval(10, 30), "load": normal(mean=10, std=2)}
    >>> margin = lambda X: X[:, 0] - X[:, 1]
    >>> curve = sweep(margin, inputs, Probability(below=0), over="capacity", random_state=0)
    >>> round(curve.solve(1e-6).value, 1)
    19.5
    """
    inputs, rng = as_inputs(inputs), generator(random_state)
    statistic = as_statistic(statistic)
    check_swept(inputs, over, "sweep")
    grid = None if values is None else _checked(values)
    if grid is not None:
        check_counts(inputs[over], over, grid)
    low, high = range_of(inputs, over) if grid is None else grid[[0, -1]]
    response = Response(model, inputs, rng.spawn(1)[0], support=support, runs=runs, n_jobs=n_jobs)
    # A first row shows the outputs.
    row = with_law(inputs, over, Interval(low, low)).from_unit(np.full((1, len(inputs)), 0.5))
    width = max(response.components(row).shape[1], len(inputs))
    columns = columns_read(response.names, statistic, output)
    n, seed = checked_size(statistic, n_samples, _SAMPLES, width), int(rng.integers(2**62))
    curve = Curve(
        response, statistic, over, output, check_support(response), n, seed, include_noise
    )
    if grid is None:
        grid = curve.values(low, high, LEAST_VALUES)
    else:
        rows = curve.rows(np.resize(grid, min(n, CHECKED_POINTS)), min(n, CHECKED_POINTS))
        curve = replace(curve, support=check_support(response, rows))
    with working("Sweeping"):
        for k in stages(len(grid), "value"):
            curve.at(grid[k])
    alarms = partial(curve_alarms, curve, grid)
    warnings = sound(alarms(slice(columns.start, columns.stop)))
    return Sweep(curve, grid, alarms, warnings, columns, response.single or output is not None)


def _checked(values: Any) -> Array:
    grid = np.asarray(unmasked(values), dtype=float)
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
