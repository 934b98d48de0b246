"""`parameter_effects`: what a change of each input's mean or spread does to a statistic."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ...core.arrays import Array, Seed
from ...core.diagnostics import Diagnostic, merged, sound
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.parallel import serial_blas
from ...core.result import Result, Summary, draws_on_axes
from ..engine.estimator import Estimator, checked_size
from ..engine.monte_carlo import MonteCarlo
from ..engine.notes import shared_notes
from ..engine.outputs import one_figure
from ..engine.repeatability import require_repeatable
from ..engine.response import Response
from ..engine.statistics import Probability, Statistic, as_statistic
from ..engine.subsample import RARE, Subsample
from .paired import less

_SAMPLES, _SUBSAMPLE = 2**15, 2048


@dataclass(frozen=True, eq=False, repr=False)
class ParameterEffects(Result):
    """The change in a statistic for each change of an input, the largest first.

    Attributes
    ----------
    baseline : Estimate
        The statistic under the inputs as they are.
    mean, std : dict
        By input: the `Estimate` of the change if its mean is raised, or its spread is cut.
    """

    baseline: Estimate
    mean: dict[str, Estimate]
    std: dict[str, Estimate]
    change: float
    statistic: Statistic
    output: str
    warnings: list[Diagnostic]
    response: Response
    columns: slice

    @property
    def _base(self) -> Figure:
        return self.statistic.figure(self.output, self.baseline)

    def figures(self) -> list[Figure]:
        """The spreads' effects, and then the means'."""
        share, base = f"{100 * self.change:g}%", self._base
        kinds = {f"std cut by {share}": self.std, f"mean raised by {share} of std": self.mean}
        return [
            replace(
                base,
                estimate=estimate,
                words=f"with {name}'s {kind}, the change in the {base.words}",
                probability=False,
                levels={"change": kind, "input": name},
            )
            for kind, effects in kinds.items()
            for name, estimate in effects.items()
        ]

    def summary(self) -> Summary:
        question = self._base.question(self.glossary)
        notes = [f"With the inputs unchanged, it is {self.baseline}."]
        if left := [name for name in self.response.inputs.names if name not in self.std]:
            notes.append(f"Left out, being fixed or discrete: {', '.join(left)}.")
        notes += shared_notes(self.response, self.columns)
        return Summary.of(f"Change in the {question}", self.figures(), notes)

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """A bar for each change, with its interval."""
        from ...plotting.analyses.what_if import plot_parameter_effects

        return plot_parameter_effects(self.figures(), self._base, ax)


def parameter_effects(
    model: Any,
    inputs: Any,
    statistic: Any,
    *,
    change: float = 0.1,
    output: str | int | None = None,
    n_samples: int | None = None,
    support: Mapping[str, tuple[float, float]] | None = None,
    runs: Any = None,
    include_noise: bool = False,
    model_error: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ParameterEffects:
    """Rank the inputs by what a change of each one's spread, or of its mean, does to a statistic.

    One input at a time is shrunk about its mean, or shifted. It keeps its shape and its rank
    correlations. All changes share one sample and the same draws of the surrogate.

    Parameters
    ----------
    model, support, runs, include_noise, model_error, n_jobs
        As in `propagate`.
    inputs : Inputs
    statistic
        `Probability(...)`, `Std()`, `Quantile(p)` and the like, or a function of a 1-D sample.
    change : float
        A standard deviation is cut by this share, and a mean is raised by this share of it.
    output : str or int, optional
        One of several outputs.
    n_samples : int, optional
        32,768 by default, and more for a far quantile.
    random_state : int, optional

    Returns
    -------
    ParameterEffects

    Examples
    --------
    >>> from surrogate_uq import Std, normal
    >>> inputs = {"a": normal(mean=0, std=1), "b": normal(mean=0, std=3)}
    >>> effects = parameter_effects(lambda X: X.sum(1), inputs, Std(), random_state=0)
    >>> {name: round(each.value, 2) for name, each in effects.std.items()}
    {'b': -0.28, 'a': -0.03}
    """
    if not (isinstance(change, Real) and 0 < float(change) <= 0.5):
        raise ValueError(
            f"change is a share above 0 and up to 0.5, got {change!r}. For more, use difference."
        )
    response = Response(
        model,
        inputs,
        random_state,
        what="parameter_effects",
        support=support,
        runs=runs,
        n_jobs=n_jobs,
        include_noise=include_noise,
        model_error=model_error,
    )
    marginals = dict(response.inputs.items())
    names = [name for name, each in marginals.items() if not each.discrete and each.std() > 0]
    if not names:
        raise ValueError("No input has a continuous distribution, so none has a spread to change.")
    require_repeatable(response, "parameter_effects", n_samples)
    statistic, columns = one_figure(response.names, as_statistic(statistic), output)
    n = checked_size(statistic, n_samples, _SAMPLES, response)
    response = response.only(columns)
    estimator = Estimator(response, n, n, size=_SUBSAMPLE, focus=columns)
    with serial_blas():
        first = _sample(estimator, statistic, columns)
        before, read = estimator.terms(first, statistic, columns), first.read(statistic, columns)

        def effect(name: str, factor: float, shift: float) -> Estimate:
            offset = marginals[name].mean() * (1 - factor) + shift * marginals[name].std()
            other = _moved(first, response.inputs.names.index(name), factor, offset)
            after = estimator.terms(other, statistic, columns)
            terms = less(statistic, before, after, read, other.read(statistic, columns))
            faults = merged([*before.diagnostics, *after.diagnostics])
            return replace(terms, diagnostics=faults).estimate()[0]

        mean = _ranked({name: effect(name, 1, change) for name in names})
        std = _ranked({name: effect(name, 1 - change, 0) for name in names})
    faults = sound(w for each in (*mean.values(), *std.values()) for w in each.warnings)
    baseline, label = before.estimate()[0], ", ".join(response.names[columns])
    return ParameterEffects(
        baseline, mean, std, change, statistic, label, faults, response, columns
    )


def _ranked(effects: dict[str, Estimate]) -> dict[str, Estimate]:
    return dict(sorted(effects.items(), key=lambda pair: -abs(pair[1].value)))


def _sample(estimator: Estimator, statistic: Statistic, columns: slice) -> MonteCarlo:
    """Of a rare event it keeps every row, since those beside the boundary will change sides."""
    if isinstance(statistic, Probability):
        share = estimator.pilot_share(statistic, columns)
        if min(share, 1 - share) < RARE:
            sampler = estimator.event_sampler(statistic, columns, share > 0.5)
            return estimator.importance(sampler, estimator.n, kept=estimator.n)
    whole = estimator.whole
    return replace(whole, sample=replace(whole.sample, marginals=None))


class _Moved(Response):
    """The model gets `factor * x + offset` for one input, so rows keep their weights."""

    move: tuple[int, float, float]

    def _taken(self, X: Array) -> Array:
        (column, factor, offset), X = self.move, X.copy()
        X[:, column] = factor * X[:, column] + offset
        return super()._taken(X)


def _moved(found: MonteCarlo, column: int, factor: float, offset: float) -> MonteCarlo:
    response, rows = object.__new__(_Moved), found.subsample
    vars(response).update(vars(found.response), move=(column, factor, offset))
    draws = replace(rows.draws, response=response)
    vars(draws)["inputs"] = rows.draws.inputs
    with np.errstate(all="ignore"):
        sample = replace(found.sample, components=response.in_blocks(found.sample.X))
        own = rows.X, response.in_blocks(rows.X), rows.weights
    subsample = Subsample(draws, *own, rows.decoder, rows.extrapolating)
    return MonteCarlo(sample, subsample, found.support, found.shared, found.sampler)
