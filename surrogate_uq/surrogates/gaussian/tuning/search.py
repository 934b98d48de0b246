"""The most probable hyperparameters, by damped Newton steps with the average information.

These need a fraction of a quasi-Newton method's steps. The whole search is compiled and holds no
lock, so that the candidates and folds of even a small table run side by side on threads.
"""

from dataclasses import replace

import numpy as np

from ....core.arrays import Array
from ....core.parallel import check_interrupt
from ...compiling import compiled
from ...data.table import RunTable
from ...warps import quantised
from ..hyperparameters import Hyperparameters
from ..kernels import PatternNugget
from ..lapack import add, dot, solve_positive, times
from ..loops import JointPrior
from .objective import LikelihoodData, State, derivatives, evaluate

# Stopping tolerances on the gain in log posterior. Each hyperparameter gains 0.5 by chance alone,
# so slow progress is mostly overfitting. Ridges with a shrinkage prior get a tighter tolerance:
# they cannot overfit, and cross long plateaus of the likelihood before they find a kink.
_TOLERANCE_EACH, _TOLERANCE_RIDGE = 0.02, 0.03
_FEW_RUNS = 100  # with fewer a step costs little, and the same gain means more for each run
_MOMENTUM = 0.5
# Compiled code cannot be interrupted, so it returns after about half a second: this many runs²
# times hyperparameters times steps.
_WORK_AT_ONCE = 10**8


def problem_of(
    settings: Hyperparameters, table: RunTable, T: Array, trend: Array
) -> LikelihoodData:
    """`T` is `(d, n)`, and `trend` `(n, terms)`."""
    warp, kernels, patterns, end = settings.warp, [], [], 0
    for kernel in settings.kernels:
        if isinstance(kernel, PatternNugget):
            patterns.append(kernel.pattern.toarray())
        else:
            kernels.append([kernel.code, *np.cumsum([end, *kernel.sizes])])
            end = kernels[-1][-1]
    input_warps, n = end + len(patterns), len(table)
    nugget = input_warps + len(settings.input_warps)
    return LikelihoodData(
        np.ascontiguousarray(T),
        np.ascontiguousarray(trend.T),
        warp.log_ratio(table.y) if settings.tune_power else warp.forward(table.y),
        float(warp.scale if settings.tune_power else 1),
        table.noise * warp.slope(table.y) ** 2,
        np.array(kernels, dtype=np.int64),
        np.reshape(patterns, (len(patterns), n, n)),
        first_pattern=int(end),
        input_warps=int(input_warps * bool(len(settings.input_warps))),
        nugget=int(nugget * bool(settings.nugget)),
        power=int((nugget + bool(settings.nugget)) * settings.tune_power),
    )


def maximise(
    settings: Hyperparameters, table: RunTable, trend: Array, steps: int, shrinkage: float = 1.0
) -> tuple[Hyperparameters, float, float]:
    """The posterior mode of the hyperparameters, from these starting values.

    Also its negative log density, and the effective number of hyperparameters: the trace of
    (information + prior precision)⁻¹ information.
    """
    given, T = settings.warp, quantised(settings.coordinates(table.X))
    prior = JointPrior(*(quantised(part, 20) for part in settings.prior(shrinkage)))
    warp, table, unit = given.without_units(table)
    problem = problem_of(replace(settings, warp=warp), table, T, quantised(trend))
    vector = quantised(settings.vector, 14)
    information = np.zeros((len(vector), len(vector)))
    shrunk_ridges = shrinkage > 1 and any(len(kernel.ridges) for kernel in settings.kernels)
    each = _TOLERANCE_EACH * min(len(table) / _FEW_RUNS, 1) ** 2
    tolerance = _TOLERANCE_RIDGE if shrunk_ridges else each * len(vector)
    at_once = max(_WORK_AT_ONCE // (len(table) ** 2 * len(vector)), 2)
    last, damping, stalled = np.zeros(len(vector)), 0.0, 0
    for done in range(0, max(steps, 1), at_once):
        check_interrupt()
        count = min(at_once, steps - done)
        loss, damping, stalled = _newton(
            problem, prior, count, tolerance, damping, stalled, last, vector, information
        )
        if stalled == 2:
            break
    information += np.triu(information, 1).T
    n_effective = np.trace(np.linalg.solve(information + prior.precision, information))
    # The Jacobian of the output's warp, less the part that moves with its power.
    slope = (replace(warp, power=0.0) if settings.tune_power else warp).slope(table.y)
    loss += max(len(table) - trend.shape[1], 1) * np.log(unit / slope).mean()
    return settings.with_vector(vector), float(loss), float(n_effective)


@compiled(inner=True, finite=False)
def _moved(
    problem: LikelihoodData, prior: JointPrior, vector: Array, step: Array
) -> tuple[State, float, Array]:
    """The state after a step, its negative log posterior, and the prior's part of the gradient."""
    p = len(vector)
    trial, away = np.empty(p), np.empty((1, p))
    for j in range(p):
        trial[j] = min(max(vector[j] + step[j], prior.low[j]), prior.high[j])
    state, loss = evaluate(problem, trial)
    for j in range(p):
        away[0, j] = trial[j] - prior.mean[j]
    pull = times(prior.precision, away)[0]
    return state, loss + dot(pull, away[0]) / 2, pull


@compiled(inner=True, finite=False)
def _step(
    gradient: Array, information: Array, prior: JointPrior, damping: float
) -> tuple[Array, float]:
    """A Newton step, and the gain that it should bring."""
    p, longest = len(gradient), prior.longest_step
    hessian, step = information.copy(), gradient.copy()
    add(hessian.ravel(), 1.0, prior.precision.ravel())
    for j in range(p):  # the first term keeps each entry's own step within its longest
        hessian[j, j] += (abs(gradient[j]) / 2 + damping / longest[j]) / longest[j]
    solve_positive(hessian, step)
    cut, damped = 1.0, 0.0
    for j in range(p):
        cut = max(cut, abs(step[j]) / longest[j] / 2)
        damped += damping * (step[j] / longest[j]) * (step[j] / longest[j])
    slope = dot(gradient, step)
    for j in range(p):
        step[j] /= -cut
    return step, slope / cut - (slope - damped) / (2 * cut * cut)


@compiled(finite=False)
def _newton(
    problem: LikelihoodData,
    prior: JointPrior,
    steps: int,
    tolerance: float,
    damping: float,
    stalled: int,
    last: Array,
    vector: Array,
    out: Array,
) -> tuple[float, float, int]:
    """Move `vector` towards the best. Give its loss, and the `damping` and `stalled` to go on with.

    Two `stalled` steps end the search. `last` gets the last step, and `out` the upper triangle of
    the last average information.
    """
    state, loss, pull = _moved(problem, prior, vector, np.zeros(len(vector)))
    information = out
    for _ in range(steps if loss < np.inf else 0):
        gradient, information = derivatives(problem, state)
        add(gradient, 1.0, pull)
        # Momentum, since along a valley the average information overstates the curvature.
        momentum = _MOMENTUM if dot(gradient, last) < 0 else 0.0
        for _ in range(5):
            step, expected = _step(gradient, information, prior, damping)
            add(step, momentum, last)
            trial = _moved(problem, prior, state.vector, step)
            if trial[1] < loss:
                break
            damping, momentum = damping if momentum else max(5 * damping, 1.0), 0.0
        else:
            stalled = 2
            break
        for j in range(len(last)):
            last[j] = trial[0].vector[j] - state.vector[j]
        gain = loss - trial[1]
        damping = damping / 4 if gain > expected / 4 else max(2 * damping, 0.5)
        state, loss, pull = trial
        stalled = stalled + 1 if gain < tolerance else 0
        if stalled == 2:
            break
    for a in range(len(vector)):
        vector[a] = state.vector[a]
        for b in range(len(vector)):
            out[a, b] = information[a, b]
    return loss, damping, stalled
