"""`evolve_density`: check the problem, refine until the error is small, say what went wrong."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, Seed, count, generator, unmasked
from ...core.columns import positions
from ...core.diagnostics import Diagnostic, sound
from ...inputs.joint import Inputs, as_inputs
from ..engine.input_draws import left_out_error, tamed
from .flow import Drift, checked
from .fokker_planck import FokkerPlanck
from .liouville import Liouville
from .result import DensityEvolution
from .solution import DensitySolution, DifferentialEquation

_MOST_TIMES = 5_000
_MOST_REFINEMENTS = 4
_NOTABLE_LOSS = 1e-5


def evolve_density(
    drift: Drift,
    inputs: Any,
    times: Any,
    noise: Any = 0,
    *,
    start: float = 0.0,
    rtol: float = 0.005,
    max_refinements: int | None = None,
    random_state: Seed = 0,
) -> DensityEvolution:
    """The distribution of x at `times`, where dx = drift(x, t) dt + noise dW and x starts from
    `inputs`.

    With noise this solves the Fokker-Planck equation, for one or two states. Without, it solves
    Liouville's equation along trajectories, for any number.

    Parameters
    ----------
    drift : callable
        From rows `x` `(n, states)` and a time to the rates of change `(n, states)`.
    inputs : Inputs or dict
        The distribution of the states at the time `start`. A number is a start known for certain.
    times : array (times,)
        Rising times, none before `start`.
    noise : float, sequence or dict
        The factor on each state's own Wiener process. States that a dict leaves out have none.
    start : float
        The time at which `inputs` holds.
    rtol : float
        Refine until the result's `error` is below this; warn if it stays above.
    max_refinements : int, optional
        From 1 to 4. By default 4 for one state with noise, and 2 otherwise.
    random_state : int, optional
        Scrambles the trajectories' starts where there is no noise.

    Returns
    -------
    DensityEvolution

    Examples
    --------
    >>> result = evolve_density(lambda x, t: -x, {"x": 2.0}, [1.0], noise=1.0)
    >>> result.mean.round(3), result.variance.round(2)
    (array([[0.736]]), array([[0.43]]))
    """
    if not callable(drift):
        raise TypeError(f"drift must be a function of (x, t), got {type(drift).__name__}.")
    inputs = _initial_distribution(inputs)
    problem = DifferentialEquation(
        checked(drift, inputs.names),
        tamed(inputs),
        _noise(noise, inputs),
        start,
        _times(times, start),
    )
    if not 0 < rtol < 1:
        raise ValueError(f"rtol must lie between 0 and 1, got {rtol!r}.")
    if max_refinements is None:
        max_refinements = _MOST_REFINEMENTS if problem.noise.any() and len(inputs) == 1 else 2
    if count("max_refinements", max_refinements) > _MOST_REFINEMENTS:
        raise ValueError(f"max_refinements is at most {_MOST_REFINEMENTS}, got {max_refinements}.")

    with np.errstate(all="ignore"):  # overflow and NaN are found and reported by the solvers
        for solution in _refinements(problem, int(max_refinements), generator(random_state)):
            if solution.stop or (solution.error <= rtol).all():
                break
        error = solution.error
    return DensityEvolution(
        tuple(inputs.names),
        problem.times,
        solution.mean,
        solution.variance,
        solution.covariance,
        solution.mean_error,
        solution.variance_error,
        error,
        solution.lost_mass,
        sound([*_diagnostics(solution, error, rtol), *left_out_error(inputs, "evolve_density")]),
        solution,
        inputs.glossary,
    )


def _refinements(
    problem: DifferentialEquation, most: int, random: np.random.Generator
) -> Iterator[DensitySolution]:
    if not problem.noise.any():
        yield from (Liouville(problem, level, random) for level in range(most + 1))
        return
    solution = FokkerPlanck(problem, 0, None)
    for level in range(1, most + 1):
        solution = FokkerPlanck(problem, level, solution)
        if solution.stop and level > 1:  # the last solve went all the way, and keeps its warning
            return
        yield solution


def _diagnostics(solution: DensitySolution, error: Array, rtol: float) -> Iterator[Diagnostic]:
    times, reached = solution.problem.times, solution.reached
    if solution.stop:
        yield Diagnostic("solver_stopped", reason=solution.stop, time=times[reached])
    if not reached:
        return
    if (lost := solution.lost_mass[reached - 1]) > _NOTABLE_LOSS:
        yield Diagnostic("mass_lost", lost=lost, time=times[reached - 1])
    error = np.where(np.isnan(error[:reached]), np.inf, error[:reached])
    index, state = np.unravel_index(np.argmax(error), error.shape)
    if error[index, state] > rtol:
        name, worst = solution.problem.inputs.names[state], error[index, state]
        yield Diagnostic("numerical_error", name=name, time=times[index], error=worst, rtol=rtol)


def _initial_distribution(inputs: Any) -> Inputs:
    inputs = as_inputs(inputs)
    inputs.require_aleatory("evolve_density")
    if inputs.categories:
        raise ValueError(f"States must be numbers, but {list(inputs.categories)} are categorical.")
    for name, marginal in inputs.items():
        if not np.isfinite(marginal.std()):
            raise ValueError(
                f"State {name!r} starts from {marginal!r}, which has no variance; bound it."
            )
    return inputs


def _times(times: Any, start: float) -> Array:
    times = np.array(unmasked(times), dtype=float, ndmin=1)
    if times.ndim != 1 or not 0 < len(times) <= _MOST_TIMES:
        raise ValueError(f"times must list 1 to {_MOST_TIMES:,} times, got shape {times.shape}.")
    if not (np.isfinite([*times, start]).all() and times[0] >= start and all(np.diff(times) > 0)):
        raise ValueError(
            f"times must be finite and rising, with none before start = {start:g}; got {times}."
        )
    return times


def _noise(noise: Any, inputs: Inputs) -> Array:
    if callable(noise):
        raise TypeError(
            "noise must be a number or one per state, not a function. Where it depends on the "
            "state, change to a variable in which it does not, such as the logarithm."
        )
    if isinstance(noise, Mapping | pd.Series):
        named = dict.fromkeys(inputs.names, 0.0) | dict(noise)
        positions(list(named), inputs.names)
        noise = list(named.values())
    levels = np.array(unmasked(noise), dtype=float)
    if levels.shape not in ((), (len(inputs),)) or not (np.isfinite(levels) & (levels >= 0)).all():
        raise ValueError(
            f"noise must be one finite number of at least 0, or one for each of {inputs.names}; "
            f"got {noise!r}."
        )
    if levels.any() and len(inputs) > 2:
        raise ValueError(
            f"With noise, evolve_density takes one or two states; got {len(inputs)}. "
            "Set noise=0, or reduce the equation to two states."
        )
    return np.broadcast_to(levels, len(inputs))
