"""Run a model at a rule's points, and say where its assumption looks wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed, choice, count
from ...core.diagnostics import Diagnostic, per_output, sound
from ...core.estimate import Estimate
from ...core.result import Limits
from ...inputs.joint import Inputs
from ...sampling.weighted import Weighted
from ..engine.draws import Draws
from ..engine.input_draws import left_out_error, tamed
from ..engine.interval import Terms
from ..engine.notes import shared_notes
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from ..engine.statistics import Statistic
from ..engine.subsample import Subsample
from ..engine.support_check import check_support
from .axes import linear_rule, unscented_rule
from .input_moments import measure
from .quadrature import MOST_ORDER, quadrature_rule
from .result import ApproximateMoments
from .rule import Rule

_LIMITS = Limits("The figures leave out errors of the simulator and of the input distributions.")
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
    response = Response(
        model,
        inputs,
        random_state,
        what="approximate_moments",
        support=support,
        runs=runs,
        n_jobs=n_jobs,
    )
    inputs = response.inputs
    rule = _rule(tamed(inputs), method, order, sparse, step)
    components = response.in_blocks(rule.X)
    Y = response.decoder(components)
    if len(bad := np.flatnonzero(~np.isfinite(Y).all(1))):
        raise ValueError(
            f"The model gave NaN or infinity in {len(bad)} of {len(Y)} runs, first at "
            f"{inputs.to_frame(rule.X[bad[:1]]).to_dict('records')[0]}. This method needs every "
            "run; propagate allows for failures."
        )
    mean, variance = rule.mean(Y), rule.variance(Y)
    require_repeatable(response, "approximate_moments", runs=(rule.X, Y))
    negative = variance < -((1e3 * np.spacing(abs(Y).max(0))) ** 2)
    std = np.where(negative, np.nan, np.sqrt(abs(variance)))
    checked, names = check_support(response), response.names
    blind = method != "quadrature" and len(Y) > 3
    found = [
        *response.diagnostics,
        *checked.warnings,
        *_between_values(inputs, rule.X),
        *left_out_error(inputs, "approximate_moments"),
        *per_output(
            "rule_strained",
            names,
            rule.strained(Y) & ~negative,
            subject=rule.warning[0],
            advice=rule.warning[1],
        ),
        *per_output("negative_variance", names, negative),
        *per_output("no_change", names, (variance == 0) & blind),
    ]
    draws = replace(Draws.of(response, most=_MOST_VALUES // components.size), measured=False)
    rows = Subsample(
        draws, rule.X, components, np.ones(len(Y)), response.decoder, bool(checked.faults)
    )
    intervals = {} if response.exact else _intervals(rows, rule, mean, std, found)
    notes = shared_notes(response, slice(None), checked.describe(), limits=[_LIMITS])
    return ApproximateMoments(
        mean,
        std,
        Y,
        rule,
        response.names,
        intervals,
        checked,
        notes,
        sound(found),
        response.glossary,
        response.fields,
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


def _intervals(
    rows: Subsample, rule: Rule, mean: Array, std: Array, diagnostics: list[Diagnostic]
) -> dict[str, Estimate]:
    """The rule applied to each of the surrogate's draws."""
    return {
        name: Terms(
            value,
            0.0,
            rows.deviations(_Moment(rule, name == "std"), slice(0, len(mean))),
            limits=(least, np.inf),
            names=rows.response.names,
            diagnostics=diagnostics,
        )
        .estimate()
        .measured(rows.response.names, 1, rows.response.glossary)
        for name, value, least in (("mean", mean, -np.inf), ("std", std, 0.0))
    }


def _between_values(inputs: Inputs, X: Array) -> list[Diagnostic]:
    counts = [
        name
        for name, marginal, x in zip(inputs.names, inputs.laws, X.T)
        if marginal.discrete and (x % 1).any() and not (measure(marginal)[0] % 1).any()
    ]
    return [Diagnostic("between_counts", names=counts)] if counts else []
