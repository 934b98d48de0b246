"""Run the pilot, spend the rest of the budget, and say what went wrong."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array, Seed, count, generator, unmasked
from ...core.columns import output_names, positions
from ...core.diagnostics import Diagnostic, sound
from ...core.estimate import Estimate
from ...inputs.joint import Inputs, as_inputs
from ..engine.draws import DRAWS
from ..engine.input_draws import InputDraws, Reweighting
from ..engine.interval import Terms
from ..engine.notes import measurement_note, shared_notes
from ..engine.response import Response
from ..engine.statistics import Mean, Variance
from .allocation import FEW_RUNS, LEAST_RUNS, pilot_weights, split_budget
from .estimators import nested_moments
from .result import MultiFidelityMoments

_MOST_LEVELS = 10
_LEAST_PILOT = 8
_REWEIGHTED = 8192  # runs, at most
_MOST_VALUES = 20_000_000  # runs times columns that one level may hold in memory


def multifidelity_moments(
    models: Sequence[Any] | Mapping[str, Any],
    inputs: Any,
    *,
    costs: Sequence[float] | Mapping[str, float],
    budget: float,
    n_pilot: int | None = None,
    random_state: Seed = None,
) -> MultiFidelityMoments:
    """Unbiased mean and variance of the costliest model, made more precise by cheaper ones.

    A pilot runs every model, to choose the levels, their weights and their shares of the budget.
    The estimates come from fresh runs, since reusing the pilot's would bias them.

    Parameters
    ----------
    models : list or dict
        Models of the same outputs, in any order. The costliest is taken as the truth.
    inputs : Inputs or dict
    costs : list or dict
        The cost of one run of each model.
    budget : float
        The most that all runs may cost, the pilot's included, in the units of `costs`.
    n_pilot : int, optional
        By default a tenth of the budget, and from 8 to 500 runs of each model.
    random_state : int, optional

    Returns
    -------
    MultiFidelityMoments

    Examples
    --------
    >>> from surrogate_uq import uniform
    >>> models = [lambda X: np.exp(X[:, 0]), lambda X: 1 + X[:, 0]]
    >>> inputs = {"x": uniform(low=0, high=1)}
    >>> result = multifidelity_moments(models, inputs, costs=[1, 0.01], budget=500, random_state=0)
    >>> round(result.mean.value, 1), result.cost <= 500
    (1.7, True)
    """
    inputs, random = as_inputs(inputs), generator(random_state)
    inputs.require_aleatory("multifidelity_moments")
    labels, models, prices = _levels(models, costs)
    n_pilot = _pilot_size(n_pilot, prices, budget)
    top = int(np.argmax(prices))

    responses = [Response(model, inputs, random) for model in models]

    def run(level: int, X: Array) -> Array:
        return _outputs(labels[level], responses[level], X, responses[top])

    X = inputs.sample(n_pilot, random_state=random)
    first = run(top, X)  # names the outputs, and shows whether a function calls a surrogate
    if not responses[top].exact:
        raise ValueError(
            f"The costliest model is taken as exact, but {labels[top]} is a fitted regressor, or "
            "calls one. Use propagate, whose intervals include its error."
        )
    names, single = responses[top].names, responses[top].single
    pilot = np.array([first if k == top else run(k, X) for k in range(len(models))])
    failed = np.isnan(pilot).sum(axis=1)
    centres = np.nansum(pilot, axis=1) / np.maximum(n_pilot - failed, 1)
    # A failed cheap run takes a fixed value. That only makes the level a slightly different
    # function, and any function is a fair control variate.
    centred = np.nan_to_num(pilot - centres[:, None])
    weights, explained, correlation = pilot_weights(centred, top, usable=failed[top] == 0)
    left = budget * (1 - 1e-12) - n_pilot * prices.sum()
    most = max(_MOST_VALUES // max(len(inputs), len(names), 5), FEW_RUNS)
    used, sizes = split_budget(explained, prices, top, left, most)

    piloted, X = X, inputs.sample(sizes[-1], random_state=random)
    fresh = [run(level, X[:size]) for level, size in zip(used, sizes)]
    runs = np.full(len(models), n_pilot)
    runs[used] += sizes
    failed[used] += [np.isnan(y).sum(axis=0) for y in fresh]
    if (too_few := runs[top] - failed[top] < LEAST_RUNS).any():
        raise ValueError(
            f"{labels[top]} gave no finite {names[int(np.argmax(too_few))]!r} in "
            f"{failed[top].max()} of {runs[top]} runs, so there is nothing to estimate."
        )

    estimates = []
    for j in range(len(names)):
        if failed[top, j]:  # the cheap levels cannot tell which further runs would have failed
            y = np.r_[pilot[top, :, j], fresh[0][:, j]]
            y = y[~np.isnan(y)]
            estimates.append(nested_moments([y - y.mean()], [y[:0]], np.ones((2, 1)), y.mean()))
        else:
            ys = [np.nan_to_num(y[:, j] - centres[level, j]) for level, y in zip(used, fresh)]
            earlier = list(centred[used, :, j])
            estimates.append(nested_moments(ys, earlier, weights[:, used, j], centres[top, j]))
    mean, variance = (Estimate.join(list(parts)) for parts in zip(*estimates))
    notes = shared_notes(responses[top], slice(None))
    if inputs.measured:
        rows = np.vstack([piloted, X[: sizes[0]]])[:_REWEIGHTED]
        outputs = np.vstack([first, fresh[0]])[:_REWEIGHTED]
        mean, variance, note = _with_input_error(mean, variance, inputs, rows, outputs, random)
        notes.insert(0, note)

    spent = runs * prices
    plain = variance.value * prices[top] / spent.sum()
    squared_error = mean.sampling_error**2
    gain = np.divide(plain, squared_error, out=np.ones(len(names)), where=squared_error > 0)
    table = {"cost": prices, "runs": runs, "spent": spent, "correlation": correlation}
    table["used"] = np.isin(range(len(models)), used)
    diagnostics = _diagnostics(labels, top, runs, failed, variance) + responses[top].diagnostics
    mean, variance = (
        each.flagged(diagnostics, names).measured(names, power, responses[top].glossary)
        for each, power in ((mean, 1), (variance, 2))
    )
    figures = (mean, variance, gain, failed[top] / runs[top])
    mean, variance, gain, failed_fraction = (each[0] if single else each for each in figures)
    levels = pd.DataFrame(table, index=pd.Index(labels, name="level"))
    about = names, sound(diagnostics), notes, responses[top].glossary, responses[top].fields
    return MultiFidelityMoments(mean, variance, levels, gain, failed_fraction, n_pilot, *about)


def _with_input_error(
    mean: Estimate, variance: Estimate, inputs: Inputs, X: Array, Y: Array, rng: np.random.Generator
) -> tuple[Estimate, Estimate, str]:
    """From the costliest model's runs, weighted by each draw of the measured distributions."""
    draws = InputDraws(inputs, DRAWS, int(rng.integers(2**62)), inputs.measured)
    weighting = Reweighting(draws, X, np.ones(len(X)), mass=1.0)
    errors = pd.DataFrame(weighting.errors(Mean(), Y.T, mean.value))
    mean, variance = (
        Terms(
            own.value,
            own.sampling_error,
            None,
            weighting.deviations(statistic, Y.T, own.value),
            own.half_widths,
            statistic.limits,
        ).estimate()
        for own, statistic in ((mean, Mean()), (variance, Variance()))
    )
    return mean, variance, measurement_note(inputs, mean, errors, "a larger budget")


def _levels(models: Any, costs: Any) -> tuple[list[str], list[Any], Array]:
    if not isinstance(models, Mapping | list | tuple) or not 2 <= len(models) <= _MOST_LEVELS:
        raise ValueError(f"models must be a list or a dict of 2 to {_MOST_LEVELS} models.")
    if isinstance(models, Mapping) != isinstance(costs, Mapping):
        raise ValueError(
            "Give models and costs in the same form: two lists, or two dicts with the same keys."
        )
    labels = [f"models[{k}]" for k in range(len(models))]
    if isinstance(models, Mapping):
        if set(models) != set(costs):
            raise ValueError(f"costs has the keys {list(costs)}, but models has {list(models)}.")
        labels, costs = list(map(str, models)), [costs[name] for name in models]
        models = models.values()
    prices = np.array(unmasked(costs), dtype=float)
    if prices.shape != (len(labels),) or not (np.isfinite(prices) & (prices > 0)).all():
        raise ValueError(f"costs must hold one positive number for each of {labels}; got {costs}.")
    if np.count_nonzero(prices == prices.max()) > 1:
        raise ValueError(
            f"The costliest model is the one whose moments are estimated, but several cost "
            f"{prices.max():g}. Give the true model the highest cost."
        )
    for label, model in zip(labels, models):
        if not (callable(model) or hasattr(model, "predict")):
            raise TypeError(f"{label} must be a function or a fitted regressor, got {model!r}.")
    return labels, list(models), prices


def _pilot_size(asked: int | None, prices: Array, budget: float) -> int:
    if not 0 < budget < np.inf:
        raise ValueError(f"budget must be a positive number, got {budget!r}.")
    tenth = int(np.clip(budget / prices.sum() / 10, _LEAST_PILOT, 500))
    size = tenth if asked is None else count("n_pilot", asked, _LEAST_PILOT)
    if budget * (1 - 2e-12) < (least := size * prices.sum() + LEAST_RUNS * prices.max()):
        raise ValueError(
            f"budget must be more than {least:.6g}, for a pilot of {size} runs of every model and "
            f"{LEAST_RUNS} more of the costliest; got {budget:g}. It is in the units of costs."
        )
    return size


def _outputs(label: str, response: Response, X: Array, costliest: Response) -> Array:
    """A level's outputs in the order of the costliest model's, with NaN for all not finite."""
    try:
        y = response(X)
    except ValueError as error:
        error.add_note(f"This came from {label}.")
        raise
    given, names = response.names, costliest.names
    if len(given) != len(names):
        raise ValueError(f"{label} gave {len(given)} outputs; expected {len(names)}.")
    if len(names) > 1 and output_names(len(names)) not in (given, names):
        y = y[:, positions(given, names)]
    return np.where(np.isfinite(y), y, np.nan)


def _diagnostics(
    labels: list[str], top: int, runs: Array, failed: Array, variance: Estimate
) -> list[Diagnostic]:
    diagnostics = []
    for level in np.flatnonzero(failed.any(axis=1)):
        effect = "That costs precision, but does not bias the estimates."
        if level == top:
            effect = "Those outputs' moments describe only the runs that succeeded."
        counts = {"failed": failed[level].max(), "runs": runs[level]}
        diagnostics.append(
            Diagnostic("level_failed", subject=labels[level], effect=effect, **counts)
        )
    diagnostics += [Diagnostic("rough_variance")] * bool(
        (variance.sampling_error > 0.5 * variance.value).any()
    )
    return diagnostics
