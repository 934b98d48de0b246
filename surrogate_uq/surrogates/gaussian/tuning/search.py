"""The most probable hyperparameters, by damped Newton steps with the average information.

These need a fraction of a quasi-Newton method's steps. The whole search is compiled and holds no
lock, so that the candidates and folds of even a small table run side by side on threads.
"""

from dataclasses import replace

import numpy as np

from ....core.arrays import Array
from ....core.parallel import check_interrupt
from ...compiling import compiled
from ...data.table import Table
from ...warps import snapped
from ..hyperparameters import Hyperparameters
from ..kernels import Nugget
from ..lapack import add, dot, solve_positive, times
from ..loops import Belief
from .objective import Problem, State, derivatives, evaluate

# Gains in log probability that are not worth another step. Each hyperparameter gains 0.5 by chance
# alone, and slow progress mostly fits the runs at hand without predicting better. But a ridge
# crosses long plateaus on its way to a kink, and cannot overfit where the priors hold it firmly.
_SETTLED_EACH, _SETTLED_RIDGE = 0.02, 0.03
_FEW_RUNS = 100  # with fewer a step costs little, and the same gain means more for each run
_MOMENTUM = 0.5
# Compiled code hears no Ctrl-C, so it returns after about half a second: this many runs² times
# hyperparameters times steps.
_WORK_AT_ONCE = 10**8


def problem_of(settings: Hyperparameters, table: Table, T: Array, trend: Array) -> Problem:
    """`T` is `(d, n)`, and `trend` `(n, terms)`."""
    warp, kernels, patterns, end = settings.warp, [], [], 0
    for kernel in settings.kernels:
        if isinstance(kernel, Nugget):
            patterns.append(kernel.pattern.toarray())
        else:
            kernels.append([kernel.code, *np.cumsum([end, *kernel.sizes])])
            end = kernels[-1][-1]
    bends, n = end + len(patterns), len(table)
    scatter = bends + len(settings.bends)
    return Problem(
        np.ascontiguousarray(T),
        np.ascontiguousarray(trend.T),
        warp.log_ratio(table.y) if settings.tune_power else warp.forward(table.y),
        float(warp.scale if settings.tune_power else 1),
        table.noise * warp.slope(table.y) ** 2,
        np.array(kernels, dtype=np.int64),
        np.reshape(patterns, (len(patterns), n, n)),
        nuggets=int(end),
        bends=int(bends * bool(len(settings.bends))),
        scatter=int(scatter * bool(settings.scatter)),
        power=int((scatter + bool(settings.scatter)) * settings.tune_power),
    )


def maximise(
    settings: Hyperparameters, table: Table, trend: Array, steps: int, shrinkage: float = 1.0
) -> tuple[Hyperparameters, float, float]:
    """The most probable settings near these.

    Also their negative log posterior, and how many of them the runs, not the prior, determine.
    """
    given, T = settings.warp, snapped(settings.coordinates(table.X))
    belief = Belief(*(snapped(part, 20) for part in settings.prior(shrinkage)))
    warp, table, unit = given.without_units(table)
    problem = problem_of(replace(settings, warp=warp), table, T, snapped(trend))
    vector = snapped(settings.vector, 14)
    information = np.zeros((len(vector), len(vector)))
    patient = shrinkage > 1 and any(len(kernel.ridges) for kernel in settings.kernels)
    each = _SETTLED_EACH * min(len(table) / _FEW_RUNS, 1) ** 2
    settled = _SETTLED_RIDGE if patient else each * len(vector)
    at_once = max(_WORK_AT_ONCE // (len(table) ** 2 * len(vector)), 2)
    last, damping, stalled = np.zeros(len(vector)), 0.0, 0
    for done in range(0, max(steps, 1), at_once):
        check_interrupt()
        count = min(at_once, steps - done)
        loss, damping, stalled = _descend(
            problem, belief, count, settled, damping, stalled, last, vector, information
        )
        if stalled == 2:
            break
    information += np.triu(information, 1).T
    determined = np.trace(np.linalg.solve(information + belief.precision, information))
    # The Jacobian of the output's warp, less the part that moves with its power.
    slope = (replace(warp, power=0.0) if settings.tune_power else warp).slope(table.y)
    loss += max(len(table) - trend.shape[1], 1) * np.log(unit / slope).mean()
    return settings.with_vector(vector), float(loss), float(determined)


@compiled(inner=True, finite=False)
def _moved(
    problem: Problem, belief: Belief, vector: Array, step: Array
) -> tuple[State, float, Array]:
    """The state after a step, its negative log posterior, and the prior's part of the gradient."""
    p = len(vector)
    trial, away = np.empty(p), np.empty((1, p))
    for j in range(p):
        trial[j] = min(max(vector[j] + step[j], belief.low[j]), belief.high[j])
    state, loss = evaluate(problem, trial)
    for j in range(p):
        away[0, j] = trial[j] - belief.mean[j]
    pull = times(belief.precision, away)[0]
    return state, loss + dot(pull, away[0]) / 2, pull


@compiled(inner=True, finite=False)
def _step(
    gradient: Array, information: Array, belief: Belief, damping: float
) -> tuple[Array, float]:
    """A Newton step, and the gain that it should bring."""
    p, longest = len(gradient), belief.longest_step
    hessian, step = information.copy(), gradient.copy()
    add(hessian.ravel(), 1.0, belief.precision.ravel())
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
def _descend(
    problem: Problem,
    belief: Belief,
    steps: int,
    settled: float,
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
    state, loss, pull = _moved(problem, belief, vector, np.zeros(len(vector)))
    information = out
    for _ in range(steps if loss < np.inf else 0):
        gradient, information = derivatives(problem, state)
        add(gradient, 1.0, pull)
        # Along a valley the information overstates the curvature: keep some of the last step.
        momentum = _MOMENTUM if dot(gradient, last) < 0 else 0.0
        for _ in range(5):
            step, expected = _step(gradient, information, belief, damping)
            add(step, momentum, last)
            trial = _moved(problem, belief, state.vector, step)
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
        stalled = stalled + 1 if gain < settled else 0
        if stalled == 2:
            break
    for a in range(len(vector)):
        vector[a] = state.vector[a]
        for b in range(len(vector)):
            out[a, b] = information[a, b]
    return loss, damping, stalled
