"""`difference`: what a change of the inputs does to a statistic."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.alarms import TrustWarning, sound
from ...core.arrays import Seed, generator
from ...core.estimate import Estimate
from ...inputs.joint import as_inputs
from ...sampling.stream import Stream
from ..engine.response import Response
from ..engine.statistics import Probability, as_statistic
from ..propagation.request import RARE, checked_size, columns_read
from ..reliability.limit_state import LimitState
from .paired import Side, importance_sampled, sampled
from .result import Difference
from .sides import SIDES, aligned, changes

_SAMPLES, _PILOT = 2**16, 1024
_SEARCHED = 2**14  # with fewer samples, a search would cost more than the samples themselves


def difference(
    model: Any,
    inputs: Any,
    other: Any,
    statistic: Any,
    *,
    output: str | int | None = None,
    n_samples: int | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Difference:
    """A statistic under `other` less that under `inputs`, with an interval of the difference.

    Both sides take the same random numbers, the same draws of the surrogate, and the same draws of
    any measured input that they share. The error that they have in common then cancels.

    Parameters
    ----------
    model, support, runs, n_jobs
        As in `propagate`. The model must be cheap.
    inputs, other : Inputs
        With the same names, as from `inputs | {name: law}`.
    statistic
        `Mean()`, `Quantile(p)`, `Probability(...)` and the like, or a function of a 1-D sample.
        A probability near 0 or 1 gets importance sampling.
    output : str or int, optional
        Which of several outputs; by default each. A threshold needs one.
    n_samples : int, optional
        For each side: 65,536 by default, more for a far quantile and fewer for many outputs.
    random_state : int, optional

    Returns
    -------
    Difference
        An `Estimate`, with each side's own figure as `.before` and `.after`.

    Examples
    --------
    >>> from surrogate_uq import Inputs, Mean, normal
    >>> inputs = Inputs({"x": normal(mean=3, std=1)})
    >>> other = inputs | {"x": normal(mean=3, std=2)}
    >>> round(difference(lambda X: X[:, 0] ** 2, inputs, other, Mean(), random_state=0).value, 2)
    3.0
    """
    rng, given = generator(random_state), (as_inputs(inputs), as_inputs(other))
    statistic = as_statistic(statistic)
    for each in given:
        each.require_aleatory("difference")
    inputs, other = aligned(*given)
    first = Response(model, inputs, rng.spawn(1)[0], support=support, runs=runs, n_jobs=n_jobs)
    unit = Stream("sobol", len(inputs), rng).take(_PILOT)
    width = max(first.components(inputs.from_unit(unit[:1])).shape[1], len(inputs))
    responses = [first, first.under(model, other)]
    columns = columns_read(first.names, statistic, output)
    usual = int(np.clip(2 ** int(np.log2(2**22 / len(columns))), 1024, _SAMPLES))
    n = checked_size(statistic, n_samples, usual, width)

    seed, states = int(rng.integers(2**62)), []
    if isinstance(statistic, Probability):
        states = [LimitState(response, statistic, output, rng) for response in responses]
    shares = np.array([s.fails(s.response(s.inputs.from_unit(unit))).mean() for s in states])
    weighted = partial(importance_sampled, states, n, seed, likely=shares.sum() > 1)
    if is_rare := bool((np.minimum(shares, 1 - shares) < RARE).any()):
        change, sides = weighted()
    else:
        change, sides = sampled(responses, statistic, columns, n, seed)
        if states and n >= _SEARCHED and _blurred(change, sides):
            change, own = weighted()
            sides = [replace(side, estimate=new.estimate) for side, new in zip(sides, own)]
    figures = [change, *(side.estimate for side in sides)]
    if first.single or output is not None or states:
        figures = [figure[0] for figure in figures]
    alarms = partial(_alarms, sides)
    return Difference(
        **vars(figures[0]),
        before=figures[1],
        after=figures[2],
        statistic=statistic,
        changes=changes(inputs, other),
        supports={name: side.support for name, side in zip(SIDES, sides)},
        warnings=sound(alarms(slice(columns.start, columns.stop))),
        responses=responses,
        rare=is_rare,
        columns=columns,
        alarms=alarms,
    )


def _blurred(change: Estimate, sides: list[Side]) -> bool:
    """Whether sampling error leaves the difference less well known than a side."""
    widths = [np.ptp([each.low, each.high]) for each in (change, *(s.estimate for s in sides))]
    others = np.hypot(change.surrogate_error, change.input_error)
    return bool(widths[0] > min(widths[1:]) and change.sampling_error > others)


def _alarms(sides: list[Side], columns: slice) -> list[TrustWarning]:
    """Once where both sides raise the same; else with the side's name."""
    first, second = ({str(alarm): alarm for alarm in side.alarms(columns)} for side in sides)
    return [alarm for text, alarm in first.items() if text in second] + [
        type(alarm)(f"Under {name}: {text}")
        for name, own, rest in zip(SIDES, (first, second), (second, first))
        for text, alarm in own.items()
        if text not in rest
    ]
