"""`difference`: what a change of the inputs does to a statistic."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import Seed
from ...core.diagnostics import sound
from ...core.estimate import Estimate
from ...core.names import OutputKey
from ...core.parallel import serial_blas
from ...inputs.joint import as_inputs
from ..engine.estimator import Estimator, checked_size
from ..engine.outputs import selected
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from ..engine.statistics import Probability, as_statistic
from ..engine.subsample import RARE
from .paired import compared, importance_pair, plain_pair
from .result import Difference
from .sides import SIDES, aligned, changes

_SAMPLES = 2**16
_SEARCHED = 2**14  # with fewer samples, a search would cost more than the samples themselves


@serial_blas()
def difference(
    model: Any,
    inputs: Any,
    other: Any,
    statistic: Any,
    *,
    output: OutputKey | None = None,
    n_samples: int | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    include_noise: bool = False,
    model_error: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> Difference:
    """A statistic under `other` less that under `inputs`, with an interval of the difference.

    Both sides take the same random numbers, the same draws of the surrogate, and the same draws of
    any measured input that they share. The error that they have in common then cancels.

    Parameters
    ----------
    model, support, runs, include_noise, model_error, n_jobs
        As in `propagate`. The model must be cheap.
    inputs, other : Inputs
        With the same names, as from `inputs | {name: distribution}`.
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
    given, statistic = (as_inputs(inputs), as_inputs(other)), as_statistic(statistic)
    for each in given:
        each.require_aleatory("difference")
    inputs, other = aligned(*given)
    first = Response(
        model,
        inputs,
        random_state,
        support=support,
        runs=runs,
        n_jobs=n_jobs,
        include_noise=include_noise,
        model_error=model_error,
    )
    require_repeatable(first, "difference", n_samples)
    statistic, columns = selected(first.names, statistic, output)
    second = first.under(other)
    second.model, second.kept = first.model.for_inputs(other), {}
    usual = int(np.clip(2 ** int(np.log2(2**22 / len(first.names[columns]))), 1024, _SAMPLES))
    n = checked_size(statistic, n_samples, usual, first)
    sides = [Estimator(first.only(columns), n, n, focus=columns)]
    sides.append(Estimator(second.only(columns), n, n, focus=columns, paired=sides[0]))
    event = statistic if isinstance(statistic, Probability) else None
    shares = np.array([side.pilot_share(event, columns) for side in sides] if event else [0.5])
    rare = bool((np.minimum(shares, 1 - shares) < RARE).any())
    if not rare:
        figures = compared(sides, pair := plain_pair(sides), statistic, columns)
    if event and (rare or (n >= _SEARCHED and _sampling_dominates(*figures))):
        pair = importance_pair(sides, event, columns, shares.sum() > 1)
        own = compared(sides, pair, event, columns)
        figures = own if rare else [own[0], *figures[1:]]
    if not event:
        about = first.names[columns], statistic.power, first.glossary
        figures = [figure.measured(*about) for figure in figures]
    if event or first.single or statistic.output is not None or output is not None:
        figures = [figure[0] for figure in figures]
    sound(figures[0].warnings)
    supports = (
        found.event_support(event, columns) if event and rare else found.support for found in pair
    )
    return Difference(
        **vars(figures[0]),
        before=figures[1],
        after=figures[2],
        statistic=statistic,
        changes=changes(inputs, other),
        supports=dict(zip(SIDES, supports)),
        responses=[first, second],
        rare=rare,
        columns=range(columns.start, columns.stop),
    )


def _sampling_dominates(change: Estimate, *sides: Estimate) -> bool:
    """Whether sampling error leaves the difference less well known than a side."""
    widths = [np.ptp([each.low, each.high]) for each in (change, *sides)]
    others = np.hypot(change.surrogate_error, change.input_error)
    return bool(widths[0] > min(widths[1:]) and change.sampling_error > others)
