"""Multi-fidelity Monte Carlo: cheap models as control variates for a costly one.

Peherstorfer, Willcox and Gunzburger (2016) for the mean and the split of the budget; Qian,
Peherstorfer, O'Malley, Vesselinov and Willcox (2018) for the variance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr

from ..core.alarms import FailedRunsWarning, TrustWarning, sound
from ..core.arrays import Array, Seed, count, generator
from ..core.columns import column_names, output_names, positions
from ..core.estimate import Estimate
from ..core.function import with_names
from ..core.result import LEFT_OUT, Result, Summary
from ..inputs.joint import Inputs, as_inputs

_MOST_LEVELS = 10
_LEAST_PILOT, _LEAST_RUNS = 8, 5
_MOST_VALUES = 20_000_000  # runs times columns that one level may hold in memory
_FEW_RUNS = 20


@dataclass(frozen=True, eq=False, repr=False)
class MultiFidelityMoments(Result):
    """The mean and the variance of the costliest model.

    Attributes
    ----------
    mean, variance : Estimate
    levels : DataFrame
        For each model, in the order given: its cost, its runs (the pilot's included), what they
        cost, its correlation with the costliest model, and whether it was used after the pilot.
    gain : float or array (m,)
        The estimated variance of the mean by plain Monte Carlo at the same cost, over this one's.
    failed_fraction : float or array (m,)
        The share of the costliest model's runs that gave no finite output.
    """

    mean: Estimate
    variance: Estimate
    levels: pd.DataFrame
    gain: Any
    failed_fraction: Any
    n_pilot: int
    names: Sequence[str]
    warnings: Sequence[str] = ()

    @property
    def n_runs(self) -> Array:
        """Each model's runs, the pilot's included."""
        return self.levels["runs"].to_numpy()

    @property
    def cost(self) -> float:
        """What all runs cost together."""
        return float(self.levels["spent"].sum())

    def to_frame(self) -> pd.DataFrame:
        """One row per statistic and output."""
        parts = {name: getattr(self, name).to_frame() for name in ("mean", "variance")}
        named = {name: part.set_axis(list(self.names)) for name, part in parts.items()}
        return pd.concat(named, names=["statistic", "output"])

    def summary(self) -> Summary:
        """The moments, and where the budget went."""
        runs = [
            f"{level.Index}: {level.runs:,} runs" + ("" if level.used else " (dropped)")
            for level in self.levels.itertuples()
        ]
        notes = [
            f"Spent {self.cost:.6g}, with a pilot of {self.n_pilot} runs each. {'; '.join(runs)}.",
            f"For the mean, that is worth about {np.min(self.gain):.2g} times as much spent on "
            "plain Monte Carlo.",
            LEFT_OUT,
        ]
        title = f"Moments of {self.levels['cost'].idxmax()} by multi-fidelity Monte Carlo"
        return Summary(title, self.to_frame().drop(columns="surrogate_error"), notes)

    def plot(self, *, ax: Any = None) -> Any:
        """The budget that each level took."""
        from ..plotting.control_variates import plot_budget

        return plot_budget(self.levels, self.n_pilot, ax)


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

    X = inputs.sample(n_pilot, random_state=random)
    first, names = _run(models[top], labels[top], X, inputs, None)
    single, names = first.ndim == 1, names or output_names(first[0].size)
    named = names != output_names(len(names))

    def run(level: int, X: Array) -> Array:
        y = _run(models[level], labels[level], X, inputs, names if named else None)[0]
        if y[0].size != len(names):
            raise ValueError(f"{labels[level]} gave {y[0].size} outputs; expected {len(names)}.")
        return y.reshape(len(X), -1)

    pilot = np.array(
        [first.reshape(n_pilot, -1) if k == top else run(k, X) for k in range(len(models))]
    )
    failed = np.isnan(pilot).sum(axis=1)
    centres = np.nansum(pilot, axis=1) / np.maximum(n_pilot - failed, 1)
    # A failed cheap run takes a fixed value. That only makes the level a slightly different
    # function, and any function is a fair control variate.
    centred = np.nan_to_num(pilot - centres[:, None])
    weights, explained, correlation = _weights(centred, top, usable=failed[top] == 0)
    left = budget * (1 - 1e-12) - n_pilot * prices.sum()
    most = max(_MOST_VALUES // max(len(inputs), len(names), 5), _FEW_RUNS)
    used, sizes = _split(explained, prices, top, left, most)

    X = inputs.sample(sizes[-1], random_state=random)
    fresh = [run(level, X[:size]) for level, size in zip(used, sizes)]
    runs = np.full(len(models), n_pilot)
    runs[used] += sizes
    failed[used] += [np.isnan(y).sum(axis=0) for y in fresh]
    if (hopeless := runs[top] - failed[top] < _LEAST_RUNS).any():
        raise ValueError(
            f"{labels[top]} gave no finite {names[int(np.argmax(hopeless))]!r} in "
            f"{failed[top].max()} of {runs[top]} runs, so there is nothing to estimate."
        )

    estimates = []
    for j in range(len(names)):
        if failed[top, j]:  # the cheap levels cannot tell which further runs would have failed
            y = np.r_[pilot[top, :, j], fresh[0][:, j]]
            y = y[~np.isnan(y)]
            estimates.append(_moments([y - y.mean()], [y[:0]], np.ones((2, 1)), y.mean()))
        else:
            ys = [np.nan_to_num(y[:, j] - centres[level, j]) for level, y in zip(used, fresh)]
            earlier = list(centred[used, :, j])
            estimates.append(_moments(ys, earlier, weights[:, used, j], centres[top, j]))
    mean, variance = (Estimate.join(list(parts)) for parts in zip(*estimates))

    spent = runs * prices
    plain = variance.value * prices[top] / spent.sum()
    squared_error = mean.sampling_error**2
    gain = np.divide(plain, squared_error, out=np.ones(len(names)), where=squared_error > 0)
    table = {"cost": prices, "runs": runs, "spent": spent, "correlation": correlation}
    table["used"] = np.isin(range(len(models)), used)
    alarms = _alarms(labels, top, runs, failed, variance)
    figures = (mean, variance, gain, failed[top] / runs[top])
    mean, variance, gain, failed_fraction = (each[0] if single else each for each in figures)
    levels = pd.DataFrame(table, index=pd.Index(labels, name="level"))
    return MultiFidelityMoments(
        mean, variance, levels, gain, failed_fraction, n_pilot, names, sound(alarms)
    )


def _levels(models: Any, costs: Any) -> tuple[list[str], list[Any], Array]:
    if not isinstance(models, Mapping | list | tuple) or not 2 <= len(models) <= _MOST_LEVELS:
        raise ValueError(f"models must be a list or a dict of 2 to {_MOST_LEVELS} models.")
    if isinstance(models, Mapping) != isinstance(costs, Mapping):
        raise ValueError("Give models and costs alike: two lists, or two dicts with the same keys.")
    labels = [f"models[{k}]" for k in range(len(models))]
    if isinstance(models, Mapping):
        if set(models) != set(costs):
            raise ValueError(f"costs has the keys {list(costs)}, but models has {list(models)}.")
        labels, costs = list(map(str, models)), [costs[name] for name in models]
        models = models.values()
    prices = np.array(costs, dtype=float)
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
    models, top = list(models), int(np.argmax(prices))
    if hasattr(models[top], "predict"):
        raise ValueError(
            f"The costliest model is taken as exact, but {labels[top]} is a fitted regressor. "
            "Use propagate, whose intervals include its error."
        )
    return labels, models, prices


def _pilot_size(asked: int | None, prices: Array, budget: float) -> int:
    if not 0 < budget < np.inf:
        raise ValueError(f"budget must be a positive number, got {budget!r}.")
    tenth = int(np.clip(budget / prices.sum() / 10, _LEAST_PILOT, 500))
    size = tenth if asked is None else count("n_pilot", asked, _LEAST_PILOT)
    if budget * (1 - 2e-12) < (least := size * prices.sum() + _LEAST_RUNS * prices.max()):
        raise ValueError(
            f"budget must be more than {least:.6g}, for a pilot of {size} runs of every model and "
            f"{_LEAST_RUNS} more of the costliest; got {budget:g}. It is in the units of costs."
        )
    return size


def _run(
    model: Any, label: str, X: Array, inputs: Inputs, names: Sequence[str] | None
) -> tuple[Array, list[str] | None]:
    """A model's outputs, with NaN for all that are not finite, and their names."""
    if hasattr(model, "feature_names_in_"):
        order = positions(inputs.names, list(model.feature_names_in_))
        y = model.predict(inputs.to_frame(X).iloc[:, order])
    else:
        y = getattr(model, "predict", with_names(model, inputs.names, inputs.categories))(X.copy())
    given, y = column_names(y), np.asarray(y, dtype=float)
    if y.ndim not in (1, 2) or len(y) != len(X):
        raise ValueError(f"{label} must give one row for each of {len(X)} runs; got {y.shape}.")
    if given and names and y.ndim == 2:
        y = y[:, positions(given, names)]
    return np.where(np.isfinite(y), y, np.nan), given


def _weights(pilot: Array, top: int, usable: Array) -> tuple[Array, Array, Array]:
    """From a centred pilot `(levels, n, m)`: the weights `(2, levels, m)` for the mean and the
    variance, the share of the error that each level removes, and its mean correlation."""
    n, size = pilot.shape[1], abs(pilot).max(axis=1, keepdims=True)
    size[size == 0] = 1
    terms = np.array([pilot / size, (pilot / size) ** 2])
    terms -= terms.mean(axis=2, keepdims=True)
    std = terms.std(axis=2)
    varies = std > 1e-12
    std = np.where(varies, std, 1.0)
    rho = (terms * terms[:, [top]]).mean(axis=2) / (std * std[:, [top]]) * varies * varies[:, [top]]
    # A level counts only where chance would rarely give its correlation, and is charged for the
    # error in its fitted weight.
    t = stats.t.isf(0.0025, n - 2)
    explained = (1 - (1 - rho**2) * (n - 1) / (n - 3)).clip(0, 1)
    explained *= (rho[0] ** 2 > t**2 / (t**2 + n - 2)) & usable
    std *= np.array([size[:, 0], size[:, 0] ** 2])
    weights = np.where(explained > 0, rho * std[:, [top]] / std, 0.0)
    weights[:, top] = 1
    counted = max(np.count_nonzero(varies[:, top]), 1)
    outputs = max(np.count_nonzero(varies[0, top]), 1)
    return weights, explained.sum(axis=(0, 2)) / counted, rho[0].sum(axis=1) / outputs


def _split(
    explained: Array, prices: Array, top: int, budget: float, most: int
) -> tuple[list[int], Array]:
    """The levels to use, best correlated first, and their runs.

    With n_k runs of level k, the relative error variance is Σ (ρ_k² - ρ_{k+1}²) / n_k.
    """
    others = [int(k) for k in np.argsort(-explained) if k != top and explained[k] > 0]
    plans = []
    for chosen in (c for n in range(len(others) + 1) for c in combinations(others, n)):
        used = [top, *chosen]
        drops = np.maximum(-np.diff([1.0, *explained[list(chosen)], 0.0]), 1e-12)
        # A few more costly runs than the optimum may ask for keep their error measurable.
        least = np.clip(budget / prices[top] // 4, _LEAST_RUNS, _FEW_RUNS)
        ratios = np.maximum.accumulate(np.sqrt(drops / prices[used] * prices[top]))
        low, high = 1e-30, 1e30
        for _ in range(60):  # the greatest multiple of the best ratios that the budget pays for
            middle = np.sqrt(low * high)
            fits = np.floor(middle * ratios).clip(least, most) @ prices[used] <= budget
            low, high = (middle, high) if fits else (low, middle)
        sizes = np.floor(low * ratios).clip(least, most)
        if (spare := budget - sizes @ prices[used]) >= 0:
            sizes[-1] = min(sizes[-1] + spare // prices[used[-1]], most)
            if (np.diff(sizes) > 0).all():
                plans.append(((drops / sizes).sum(), used, sizes.astype(int)))
    return min(plans, key=lambda plan: plan[0])[1:]


def _moments(
    ys: list[Array], pilots: list[Array], weights: Array, centre: float
) -> tuple[Estimate, Estimate]:
    """One output's mean and variance from nested runs `ys` about `centre`, the costliest first."""
    unit = float(abs(ys[0]).max()) or 1.0  # keeps the eighth powers below within range
    ys, pilots = [y / unit for y in ys], [y / unit for y in pilots]
    sizes = [len(y) for y in ys]

    def combined(statistic: Any, weight: Array) -> float:
        steps = zip(weight[1:], ys[1:], sizes)
        return statistic(ys[0]) + sum(w * (statistic(y) - statistic(y[:n])) for w, y, n in steps)

    pooled = [np.r_[pilot, y] for pilot, y in zip(pilots, ys)]
    squares = [(y - y.mean()) ** 2 for y in pooled]
    # The costliest level's own sample mean is far noisier than the estimate of its mean.
    middle = combined(np.mean, weights[0])
    squares[0] = (pooled[0] - middle) ** 2
    spread = combined(lambda y: np.var(y, ddof=1), weights[1])
    return (
        _estimate(centre + unit * middle, unit, pooled, sizes, weights[0], -np.inf),
        _estimate(unit**2 * spread, unit**2, squares, sizes, weights[1], 0.0),
    )


def _estimate(
    value: float, unit: float, terms: list[Array], sizes: list[int], weights: Array, least: float
) -> Estimate:
    """The interval of a control variate mean of `terms`, which hold the pilot's runs first.

    The runs between two levels' sizes are independent blocks, whose cumulants add up.
    """
    variance = third = doubt = 0.0
    for block, (before, size) in enumerate(zip([0, *sizes], sizes)):
        part = weights[block] * terms[block] / size
        for k in range(block + 1, len(sizes)):
            part = part + weights[k] * terms[k][: len(part)] * (1 / sizes[k] - 1 / sizes[k - 1])
        part, n = part - part.mean(), size - before
        square = part * part
        variance += n * square.sum() / (len(part) - 1)
        third += n * (square * part).mean()
        doubt += n**2 * max(square.var(), 2 * square.mean() ** 2) / (len(part) - 1)
    error = np.sqrt(variance)
    freedom, skew = (2 * variance**2 / doubt, third / error**3) if doubt > 0 else (1.0, 0.0)

    def ends(z: float) -> tuple[float, float]:
        # Student's t with Satterthwaite's degrees of freedom. The first Edgeworth term of a
        # studentised mean widens the side that skew makes too short.
        t, lean = stats.t.isf(ndtr(-z), max(freedom, 2.0)), skew * (2 * z**2 + 1) / 6
        low, high = np.array([min(lean, 0) - t, max(lean, 0) + t]) * error * unit
        return max(value + low, least), max(value, least) + high

    return Estimate.from_ends(max(value, least), ends, error * unit, 0.0)


def _alarms(
    labels: list[str], top: int, runs: Array, failed: Array, variance: Estimate
) -> list[TrustWarning]:
    alarms: list[TrustWarning] = []
    for level in np.flatnonzero(failed.any(axis=1)):
        effect = "That costs precision, but does not bias the estimates."
        if level == top:
            effect = "Those outputs' moments describe only the runs that succeeded."
        lost = f"{failed[level].max():,} of {runs[level]:,} runs"
        alarms.append(
            FailedRunsWarning(f"{labels[level]} gave no finite output in {lost}. {effect}")
        )
    if (variance.sampling_error > 0.5 * variance.value).any():
        alarms.append(
            TrustWarning(
                "The variance's standard error is over half its value, so the intervals are rough. "
                "The output may have heavy tails. Raise the budget."
            )
        )
    return alarms
