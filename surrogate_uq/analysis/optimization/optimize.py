"""`optimize`: the best design that meets its requirements with a stated confidence."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.arrays import Seed
from ...core.diagnostics import sound
from ...core.parallel import serial_blas
from ...core.progress import working
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from .problem import Problem
from .result import OptimalDesign
from .search import Search, Solution
from .verification import verified

_CANDIDATES = 3  # local optima that are solved again with the tails and the margins


def optimize(
    model: Any,
    inputs: Any,
    *,
    over: Sequence[str] | str,
    minimize: Any = None,
    maximize: Any = None,
    subject_to: Any = (),
    choices: Mapping[str, Sequence[float]] | None = None,
    confidence: float | None = 0.95,
    n_samples: int | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    include_noise: bool = False,
    model_error: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> OptimalDesign:
    """The best design that meets every requirement, the errors of runs and measurements included.

    Parameters
    ----------
    model, support, runs, include_noise, model_error, n_jobs
        As in `propagate`. The model must be cheap: for a simulator, use `refine` with an `Optimum`.
    inputs : Inputs
    over : list of str
        The design variables: inputs that are an `Interval`, whole numbers or a `Categorical`, or
        that have an `Interval` as a parameter. With two such parameters, "R.mean" or "R.std".
    minimize, maximize : statistic or callable
        One of the two: a statistic, or a function of the design as a dict.
    subject_to : list of Requirement
        Such as `Probability(below=0) <= 1e-3`, or `Requirement(function, at_most=2)`.
    choices : dict, optional
        For some of the intervals in `over`, the only values that may be chosen.
    confidence : float or None
        With which all the requirements hold together. With None they hold for the best estimates,
        and so fail about half the time.
    n_samples : int, optional
        For each check of a design: 32,768 by default, and more for a far quantile.
    random_state : int, optional

    Returns
    -------
    OptimalDesign
        With `design`, `objective`, `requirements` and `inputs`. If no design is `feasible`, it
        warns and holds the nearest.

    Examples
    --------
    >>> from surrogate_uq import Interval, Probability, normal
    >>> inputs = {"capacity": Interval(10, 30), "load": normal(mean=10, std=2)}
    >>> best = optimize(
    ...     lambda X: X[:, 0] - X[:, 1],
    ...     inputs,
    ...     over=["capacity"],
    ...     minimize=lambda design: design["capacity"],
    ...     subject_to=[Probability(below=0) <= 1e-6],
    ...     random_state=0,
    ... )
    >>> round(best.design["capacity"], 1)
    19.5
    """
    problem = Problem(
        over=over,
        minimize=minimize,
        maximize=maximize,
        subject_to=subject_to,
        choices=choices or {},
        confidence=confidence,
    )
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
    with serial_blas(), working("Optimising"):
        require_repeatable(response, "optimize", n_samples)
        search = Search(response, problem, n_samples)
        result = best_of(search, search.optima)
    sound(result.warnings)
    return result


def best_of(search: Search, optima: list[Solution]) -> OptimalDesign:
    """The best of these local optima that the engine passes, once each has its margins."""
    settled = (search.settled(each, search.problem.confidence) for each in optima[:_CANDIDATES])
    candidates = search.distinct(settled, _CANDIDATES)
    best = verified(search, candidates[0])
    for each in candidates[1:]:
        gain = (best.solution.excess[0] - each.excess[0]) / search.scales[0]
        if not each.violation and (not best.met.all() or gain > search.effort.negligible):
            other = verified(search, each)
            best = min(best, other, key=lambda x: (not x.met.all(), x.solution.excess[0]))
    return OptimalDesign.of(search, best, candidates)
