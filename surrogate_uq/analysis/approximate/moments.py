"""Run a model at a rule's points, and say where its assumption looks wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ...core.alarms import TrustWarning, sound
from ...core.arrays import Array, Seed, choice, count, generator
from ...core.estimate import Estimate
from ...inputs.joint import Inputs, as_inputs
from ...sampling.weighted import Weighted
from ..engine.estimator import DRAWS, Estimator, Probe, estimate
from ..engine.input_draws import tamed, uncarried_alarms
from ..engine.response import Response
from ..engine.statistics import Statistic
from ..engine.support_check import check_support
from .axes import linear_rule, unscented_rule
from .input_moments import measure
from .quadrature import MOST_ORDER, quadrature_rule
from .result import ApproximateMoments
from .rule import Rule

_MOST_VALUES = 20_000_000  # of the surrogate's draws at once


def approximate_moments(
    model: Any,
    inputs: Any,
    method: str = "linear",
    *,
    order: int | None = None,
    sparse: bool | None = None,
    step: float = 0.01,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ApproximateMoments:
    """The outputs' mean and covariance from a handful of runs, with no sampling and no fit.

    Parameters
    ----------
    model
        Anything that `propagate` takes.
    inputs : Inputs or dict
    method : "linear", "unscented" or "quadrature"
        The first two take 2d + 1 runs for d inputs that vary.
    order : int, optional
        Quadrature's points along each input. By default 5, 4 or 3: the most that 256 runs allow.
    sparse : bool, optional
        Whether the grid is Smolyak's. By default it is where a full grid would be large.
    step : float
        The linearisation's step, in standard deviations of the inputs.
    support, runs, n_jobs
        As for `propagate`.
    random_state : int, optional
        Only a surrogate's intervals are random.

    Returns
    -------
    ApproximateMoments

    Examples
    --------
    >>> from surrogate_uq import normal
    >>> inputs = {"x": normal(mean=1, std=2)}
    >>> result = approximate_moments(lambda X: X[:, 0] ** 2, inputs, method="quadrature")
    >>> result.mean.round(6), result.covariance.round(6), result.n_runs
    (array([5.]), array([[48.]]), 5)
    """
    inputs, (fitting, drawing) = as_inputs(inputs), generator(random_state).spawn(2)
    inputs.require_aleatory("approximate_moments")
    rule = _rule(tamed(inputs), method, order, sparse, step)
    response = Response(model, inputs, fitting, support=support, runs=runs, n_jobs=n_jobs)
    components = response.in_blocks(rule.X)
    Y = response.decoder(components)
    if len(bad := np.flatnonzero(~np.isfinite(Y).all(1))):
        raise ValueError(
            f"The model gave NaN or infinity in {len(bad)} of {len(Y)} runs, first at "
            f"{inputs.to_frame(rule.X[bad[:1]]).to_dict('records')[0]}. This method needs every "
            "run; propagate allows for failures."
        )
    mean, variance = rule.mean(Y), rule.variance(Y)
    negative = variance < -((1e3 * np.spacing(abs(Y).max(0))) ** 2)
    std = np.where(negative, np.nan, np.sqrt(abs(variance)))
    checked = check_support(response)
    estimator = Estimator.of(response, checked, drawing)
    estimator = replace(estimator, n=int(np.clip(_MOST_VALUES // components.size, 32, DRAWS)))
    intervals = _intervals(estimator.probe(rule.X, components=components), rule, mean, std)
    alarms = [*estimator.alarms(), *_between_values(inputs, rule.X)]
    alarms += uncarried_alarms(inputs, "approximate_moments", "propagate includes it.")
    blind = method != "quadrature" and len(Y) > 3
    faults = {
        rule.warning: rule.strained(Y) & ~negative,
        "has a negative variance: the grid is too coarse. Raise order=, or pass sparse=False.": (
            negative
        ),
        "did not change along any one input. It is constant, or varies only by interactions, "
        'which method="quadrature" sees.': (variance == 0) & blind,
    }
    alarms += [_about(response.names, where, text) for text, where in faults.items() if where.any()]
    notes = [note for note in (response.describe(), checked.describe()) if note]
    return ApproximateMoments(
        mean,
        std,
        Y,
        rule,
        response.names,
        intervals,
        checked,
        notes,
        sound(alarms),
        response.glossary,
    )


def _rule(inputs: Inputs, method: str, order: Any, sparse: Any, step: Any) -> Rule:
    choice("method", method, ("linear", "unscented", "quadrature"))
    choice("sparse", sparse, (None, True, False))
    if not (isinstance(step, Real) and 1e-6 <= float(step) <= 3):
        raise ValueError(f"step must be from 1e-6 to 3 standard deviations, got {step!r}.")
    if method != "quadrature":
        if order is not None or sparse is not None:
            raise ValueError(f'order= and sparse= need method="quadrature", got {method!r}.')
        return linear_rule(inputs, float(step)) if method == "linear" else unscented_rule(inputs)
    if order is not None and (order := count("order", order, 2)) > MOST_ORDER:
        raise ValueError(f"order is limited to {MOST_ORDER}, got {order}. Use propagate.")
    return quadrature_rule(inputs, order, sparse)


@dataclass(frozen=True)
class _Moment(Statistic):
    """The mean or the standard deviation by a rule, whose points are the sample's rows."""

    rule: Rule
    spread: bool

    def value(self, sample: Weighted) -> Array:
        Y = sample.values.T
        return np.sqrt(self.rule.variance(Y).clip(0)) if self.spread else self.rule.mean(Y)


def _intervals(probe: Probe, rule: Rule, mean: Array, std: Array) -> dict[str, Estimate]:
    """The rule applied to each of the surrogate's draws."""
    shifts = [probe.shifts(_Moment(rule, spread), range(len(mean))) for spread in (False, True)]
    if shifts[0] is None:
        return {}
    return {
        "mean": estimate(mean, 0.0, shifts[0]),
        "std": estimate(std, 0.0, shifts[1], limits=(0, np.inf)),
    }


def _between_values(inputs: Inputs, X: Array) -> list[TrustWarning]:
    counts = [
        name
        for name, law, x in zip(inputs.names, inputs.laws, X.T)
        if law.discrete and (x % 1).any() and not (measure(law)[0] % 1).any()
    ]
    text = (
        f"{counts} take whole numbers, but the model was run between them. The figures hold only "
        "if it is smooth there. Quadrature keeps to an input's values if order= is their number."
    )
    return [TrustWarning(text)] if counts else []


def _about(names: Sequence[str], where: Array, text: str) -> TrustWarning:
    more = f" (like {where.sum() - 1} more)" if where.sum() > 1 else ""
    return TrustWarning(f"Output {names[int(np.argmax(where))]!r}{more} {text}")
