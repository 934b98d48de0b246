"""`failure_probability`: the chance of a rare event, with an interval."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed, choice
from ...core.diagnostics import Diagnostic, sound
from ...core.names import OutputKey
from ...core.parallel import serial_blas
from ...core.progress import progress
from ...sampling.half_widths import HalfWidths, binomial_half_widths, student_half_widths
from ...sampling.stream import REPLICATES
from ...sampling.subset import descend
from ..engine.biasing import Source, given_source
from ..engine.estimator import Estimator
from ..engine.interval import Terms
from ..engine.limit_state import LimitState
from ..engine.monte_carlo import MonteCarlo
from ..engine.outputs import selected
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from ..engine.statistics import Probability
from .points import first_order, likeliest_points
from .result import FailureProbability

METHODS = ("auto", "monte_carlo", "importance", "subset", "form")
_LEVELS = 4  # that a subset simulation is budgeted for
_WHY_WRONG = {
    "form": "The failure boundary is not flat",
    "subset": "The margin's slope leads subset simulation away from a failure region",
    "importance": "The biasing distribution misses a failure region",
}


def failure_probability(
    model: Any,
    inputs: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    where: Callable[[Array], Any] | None = None,
    output: OutputKey | None = None,
    method: str = "auto",
    biasing: Any = None,
    n_samples: int | None = None,
    outside: str = "use",
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> FailureProbability:
    """The probability of failure, however small, with an interval that holds the surrogate's error.

    Parameters
    ----------
    model, inputs, outside, support, runs, n_jobs
        As in `propagate`. The model must be cheap: for a simulator, use `refine`.
    above, below : float, optional
        Failure is an output above or below this value; with both, between them.
    where : callable, optional
        Any other failure set: a function from the outputs `(n, m)` to `n` booleans.
    output : str or int, optional
        Which of several outputs the threshold applies to.
    method : "auto", "monte_carlo", "importance", "subset" or "form"
        "auto" is importance sampling, or Monte Carlo where that will do. It gives what
        `propagate(...).probability(...)` gives for a surrogate.
    biasing : Inputs or dict, optional
        The distribution that importance sampling draws from; a dict need name only the inputs that
        change. By default it is a mixture built by cross-entropy.
    n_samples : int, optional
        The size of the final sample, as in `propagate`. The search for the failure regions comes
        on top.
    random_state : int, optional

    Returns
    -------
    FailureProbability
        An `Estimate`, with `.reliability_index` and `.failure_points`.

    Examples
    --------
    >>> from surrogate_uq import normal
    >>> inputs = {"strength": normal(mean=40, std=4), "load": normal(mean=15, std=3)}
    >>> result = failure_probability(lambda X: X[:, 0] - X[:, 1], inputs, below=0, random_state=0)
    >>> f"{result.value:.1e}", round(result.reliability_index.value, 2)
    ('2.9e-07', 5.0)
    """
    event = Probability(above=above, below=below, where=where, output=output)
    choice("method", method, METHODS)
    if biasing is not None and method not in ("auto", "importance"):
        raise ValueError(f'biasing= belongs to method="importance", got method={method!r}.')
    response = Response(
        model,
        inputs,
        random_state,
        what="failure_probability",
        outside=outside,
        support=support,
        runs=runs,
        n_jobs=n_jobs,
    )
    source = None if biasing is None else given_source(response.inputs, biasing)
    estimator = Estimator.of(response, n_samples, 64, searching=method != "monte_carlo")
    if method == "monte_carlo":
        estimator.sample(estimator.n)  # first, so that a function gets no other rows
    event, columns = selected(response.names, event)
    with serial_blas():
        if method == "monte_carlo" or (method == "auto" and source is None):
            found, terms = estimator.choose(event, columns)
            method = "monte_carlo" if found.read(event, columns).single is None else "importance"
        else:
            method = "importance" if source else method
            found, terms = _by_method(estimator, event, columns, method, source)
    if np.isnan(terms.value[0]):
        raise ValueError("The model gave NaN or infinity in every sample.")
    estimate = terms.estimate()[0]
    sound(estimate.warnings)
    return FailureProbability(
        **vars(estimate),
        method=method,
        n_evaluations=estimator.evaluations,
        support=found.event_support(event, columns),
        response=response,
        event=event,
        columns=columns,
        found=found,
    )


def _by_method(
    estimator: Estimator, event: Probability, columns: slice, method: str, source: Source | None
) -> tuple[MonteCarlo, Terms]:
    """The other methods can miss a region or misjudge its shape, and not know it.

    So a smaller run of the default method checks them, and gives the surrogate's error.
    """
    sampler, n = estimator.event_sampler(event, columns), estimator.n
    if not source and (method == "importance" or not sampler.found.failures):
        return (found := estimator.importance(sampler, n)), found.terms(event, columns)
    if not source:
        require_repeatable(estimator.response, f'method="{method}"', n)
    found = estimator.importance(sampler, max(n // 8, 4096))
    own = check = found.terms(event, columns)
    if source:
        own = (found := estimator.importance(sampler, n, source=source)).terms(event, columns)
    elif method == "form":
        own = replace(check, value=np.array([_first_order(sampler.state, found, event, columns)]))
    else:
        value, error, half_widths = _by_subsets(sampler.state, n, sampler.admitted)
        own = replace(check, value=np.array([value]), sampling_error=error, half_widths=half_widths)
    assert own.half_widths is not None
    (expected,), (value,), (error,) = check.value, own.value, check.sampling_error
    gap, (down, up) = expected - value, own.half_widths(3.0)
    refuted = expected > 0 and (
        abs(gap) > np.hypot(up if gap > 0 else down, 3 * error) or not value
    )
    if refuted and abs(gap) > 0.1 * expected:
        said = Diagnostic("method_refuted", reason=_WHY_WRONG[method], check=expected, value=value)
        own = replace(own, diagnostics=[*own.diagnostics, said])
    bias = np.maximum([[-gap], [gap]], 0) + 2 * error * (method != "form")
    return found, replace(own, undetermined=own.undetermined + bias * (refuted or method == "form"))


def _first_order(state: LimitState, found: MonteCarlo, event: Probability, columns: slice) -> float:
    failures, rng = found.within(event, columns), state.response.rng(9)
    points = likeliest_points(
        state, state.response.inputs.to_normal(failures.X), failures.weights, rng
    )
    if not points.distances.all():
        raise ValueError(
            'method="form" needs the inputs\' medians to be safe, but they fail. Use method="auto".'
        )
    return first_order(points, rng)


def _by_subsets(state: LimitState, n: int, admitted: float) -> tuple[float, float, HalfWidths]:
    """From independent subset simulations, since the chains of one do not show its error."""
    size, rng = max(n // (REPLICATES * _LEVELS), 256), state.response.rng(9)
    runs = (
        descend(state, state.response.d, size, rng) for _ in progress(range(REPLICATES), "Sampling")
    )
    values = np.array([each.probability for each in runs]) / admitted
    value, error = float(values.mean()), float(values.std(ddof=1) / np.sqrt(REPLICATES))
    if value in (0, 1):
        return value, 0.0, binomial_half_widths(np.array([value]), size * REPLICATES)
    in_logs = student_half_widths(error / value, REPLICATES - 1)  # a product is near lognormal

    def half_widths(z: float) -> tuple[Array, Array]:
        distance = np.minimum([in_logs(z)[0]], 700)
        return -value * np.expm1(-distance), value * np.expm1(distance)

    return value, error, half_widths
