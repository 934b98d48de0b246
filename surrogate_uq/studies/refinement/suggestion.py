"""`suggest`: the next runs, for those who run the simulator by hand."""

from typing import Any

import numpy as np

from ...analysis.engine.models.fitted import ForeignRegressor
from ...analysis.engine.models.route import Route
from ...analysis.engine.response import Response
from ...analysis.engine.statistics import Mean, Std
from ...core.arrays import Array, Seed, generator
from ...core.diagnostics import sound
from ...core.labels import from_positions
from ...core.runs import Runs
from ...designs.space import Space
from ...inputs.joint import as_inputs
from ...surrogates.multifidelity.surrogate import MultiFidelitySurrogate
from .campaign import as_runs
from .fits import Fits
from .loop import batch_of
from .precision import as_target
from .protocol import Stage
from .sites import Sites


def suggest(
    model: Any,
    inputs: Any,
    n: int,
    *,
    target: Any = None,
    output: str | int | None = None,
    runs: Any = None,
    as_frame: bool = False,
    random_state: Seed = None,
) -> Any:
    """The `n` runs that would narrow the target's interval most, spread so that all are useful.

    The first rows look for regions that the surrogate does not suspect, as in `refine`: up to half
    of them, or as many as that takes once the interval is narrow.

    Parameters
    ----------
    model
        A fitted surrogate, or any fitted regressor together with `runs`.
    inputs : Inputs
    n : int
    target : statistic, list, or dict of these by output, optional
        As in `refine`. By default the mean and the standard deviation of every output.
    output : str or int, optional
        Which of several outputs the target is about.
    runs : Runs or (X, y), optional
        The training table. This package's surrogates know theirs, unless behind a transformer.
    as_frame : bool
        Give a DataFrame with names and category labels.
    random_state : int, optional

    Returns
    -------
    array (n, d) or DataFrame
        Fewer rows only where discrete inputs leave fewer to try.

    Examples
    --------
    >>> from surrogate_uq import GaussianProcessSurrogate, Quantile, design, normal
    >>> inputs = {"a": normal(mean=0, std=1), "b": normal(mean=0, std=1)}
    >>> X = design(inputs, 12, random_state=0)
    >>> model = GaussianProcessSurrogate(inputs).fit(X, X[:, 0] + np.sin(X[:, 1]))
    >>> suggest(model, inputs, 4, target=Quantile(0.99), random_state=0).shape
    (4, 2)
    """
    inputs, n, rng = as_inputs(inputs), batch_of("n", n), generator(random_state)
    target = as_target([Mean(), Std()] if target is None else target, output, "suggest")
    response = Response(model, inputs, rng, runs=runs)
    if not (response.names and response.fits):
        raise ValueError(
            "suggest needs to know the model's error: give a fitted surrogate, or a regressor with "
            "runs=(X, y). For a first set of runs use design."
        )
    # The runs are to improve the surrogate that estimates the regressor's error.
    if isinstance(response.model, ForeignRegressor):
        model = response.surrogate
        response = Response(model, inputs, rng)
    sites = _sites(response, None if runs is None else as_runs(runs, inputs))
    target.check(inputs, response.names)
    # New rows answer the other warnings, but no new row repeats a run that may be wrong.
    found = (each for fit in response.fits for each in fit.surrogate.validation_.warnings)
    sound(each for each in found if each.kind == "outlier")
    sound(each for each in response.diagnostics if each.kind == "misread_array")
    X = target.suggest(Stage(Fits(model, response), inputs, sites, lambda _: rng, target.rtol), n)
    return inputs.to_frame(X) if as_frame else X


def _sites(response: Response, runs: Runs | None) -> Sites:
    """The rows of `runs`, or else those that the surrogate's support remembers."""
    inputs, space = response.inputs, Space(response.inputs)
    good = failed = np.empty((0, len(inputs)))
    if runs is not None:
        good, failed = (space.rows("runs", X) for X in (runs.X, runs.failed))
    elif response.surrogate is None or not response.model.fixed:
        raise ValueError(
            "suggest cannot read the runs of a surrogate behind a transformer or a function; give "
            "runs=(X, y)."
        )
    elif isinstance(response.surrogate, MultiFidelitySurrogate):  # only fine runs count
        good = _declared(Route.of(inputs, (), response.surrogate), response.surrogate.finest_rows_)
    elif (cloud := response.surrogate.support_.cloud) is not None:
        good = _declared(Route.of(inputs, (), response.surrogate), cloud.runs)
    return Sites(space, np.vstack([good, failed]), np.arange(len(good) + len(failed)) >= len(good))


def _declared(route: Route, rows: Array) -> Array:
    """A surrogate's rows in the order, and with the labels, of the inputs."""
    rows = rows.copy()
    for j, codes in route.recodes.items():
        rows = rows[np.isin(rows[:, j], codes)]
        rows[:, j] = (rows[:, j, None] == codes).argmax(1)
    inputs = route.inputs
    return from_positions(rows[:, np.argsort(route.order)], inputs.names, inputs.categories)
