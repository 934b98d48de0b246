"""Each statistic against the number of simulator runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ...analysis.engine.outputs import ByOutput
from ...core.arrays import Array, Seed, count, generator
from ...core.diagnostics import Diagnostic, concerning, sound
from ...core.figure import Figure, frame
from ...core.glossary import Glossary
from ...core.names import OutputKey, whole_name
from ...core.parallel import each
from ...core.result import Result, Summary, draws_on_axes, left_out
from ...inputs.joint import as_inputs
from ...surrogates.checks import noise_columns
from ...surrogates.multifidelity.levels import level_numbers
from ...surrogates.validation import LEAST_RUNS
from .runs import GivenRuns, check_regressor, checked_statistics, declared, muted, propagated

_KEYS = ["output", "statistic"]
_FURTHEST = 10  # times the runs at hand; the curve says nothing about more


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurve(Result, ByOutput):
    """How the statistics and their intervals moved as runs were added.

    `result["name"]` is the result for one output, or for the points shown of a curve or a map.

    Attributes
    ----------
    history : DataFrame
        Each statistic's estimate for each number of `runs` and each `repeat`.
    table : DataFrame
        For each statistic: its estimate from all runs, the observed `rate` r in surrogate error ~
        runs^-r, the `runs_to_halve` its interval (in all; NaN where the curve does not tell), and
        a `verdict`.
    """

    history: pd.DataFrame
    table: pd.DataFrame
    final: list[Figure]
    notes: list[str]
    warnings: Sequence[Diagnostic]
    glossary: Glossary = field(default_factory=Glossary)

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs that have figures."""
        return list(self.table.index.unique("output"))

    def __getitem__(self, output: OutputKey) -> Self:
        points = [name for name in self.outputs if whole_name(name) == output]
        return self._of(points) if points else super().__getitem__(output)

    def _only(self, k: int) -> Self:
        return self._of([self.outputs[k]])

    def _of(self, names: list[str]) -> Self:
        return replace(
            self,
            history=self.history[self.history["output"].isin(names)],
            table=self.table.loc[names],
            final=[figure for figure in self.final if figure.output in names],
            warnings=concerning(self.warnings, names),
        )

    @property
    def rate(self) -> pd.Series:
        return self.table["rate"]

    @property
    def verdict(self) -> str:
        """For each statistic, in plain words, what more runs would do."""
        several = self.table.index.get_level_values("output").nunique() > 1
        return "\n".join(
            f"{statistic}{f' of {output}' * several}: {words}."
            for (output, statistic), words in zip(self.table.index, self.table["verdict"])
        )

    def figures(self) -> list[Figure]:
        """Those from all runs."""
        return self.final

    def to_frame(self) -> pd.DataFrame:
        """The `history`.

        Returns
        -------
        DataFrame (fits * statistics, 9)
        """
        return self.history

    def summary(self) -> Summary:
        runs = self.history["runs"]
        title = f"Learning curve from {runs.min()} to {runs.max()} runs"
        table = self.table[["value", "low", "high", "rate"]]
        return Summary(title, table, [*self.verdict.splitlines(), *self.notes], self.final)

    @draws_on_axes
    def plot(self, statistic: str | None = None, *, ax: Any = None) -> Any:
        """Each statistic with its interval, along the first repeat.

        Parameters
        ----------
        statistic : str, optional
            The label of the only statistic to show.
        """
        from ...plotting.diagnostics import plot_history

        shown = self.history[self.history["repeat"] == 0]
        return plot_history(shown, self.final, statistic, "runs", ax)


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    inputs: Any,
    *,
    coordinates: Any = None,
    sizes: Sequence[int] | None = None,
    statistics: Any = None,
    repeats: int = 3,
    fidelity: Any = None,
    noise_std: Any = None,
    failed: Any = None,
    n_samples: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> LearningCurve:
    """Refit on growing parts of the runs, to see what more runs would buy. No new run is made.

    Parameters
    ----------
    model
        A regressor, ours or not. It is cloned, and stays as it is.
    X, y : arrays (n, d) and (n,) or (n, m), or DataFrames
        The runs.
    inputs : Inputs or dict
    coordinates : array or dict, optional
        Of a curve or a map, as for `fit`.
    sizes : list of int, optional
        Numbers of runs; by default five, from a quarter of them. All runs are always the last.
    statistics : list of Statistic, optional
        By default the mean, the standard deviation and the 95% quantile.
    repeats : int
        Random orders in which the runs are added. Related runs are added together.
    fidelity, noise_std, failed : optional
        Passed to `fit`. With `fidelity`, only the finest level's runs are thinned and counted.
    n_samples : int, optional
        As for `propagate`.
    n_jobs, random_state : int, optional

    Returns
    -------
    LearningCurve

    Examples
    --------
    >>> from surrogate_uq import GaussianProcessSurrogate, Mean, design, uniform
    >>> inputs = {"a": uniform(low=0, high=2), "b": uniform(low=0, high=2)}
    >>> X = design(inputs, 40, random_state=0)
    >>> y, model = np.sin(X[:, 0] * X[:, 1]), GaussianProcessSurrogate(random_state=0)
    >>> curve = learning_curve(model, X, y, inputs, statistics=[Mean()], random_state=0)
    >>> bool(curve.rate.iloc[0] > 0.5)
    True
    """
    inputs, chosen, rng = as_inputs(inputs), checked_statistics(statistics), generator(random_state)
    inputs.require_aleatory("learning_curve")
    check_regressor("model", model)
    if fidelity is None and has_fit_parameter(model, "fidelity"):
        raise ValueError("A multi-fidelity model needs each run's level: pass fidelity=.")
    table = GivenRuns.of(X, y, coordinates, inputs, "learning_curve")
    levels = np.zeros(len(table.Y)) if fidelity is None else level_numbers(fidelity, X)[0]
    finest, lower = np.flatnonzero(levels == levels.max()), np.flatnonzero(levels < levels.max())
    noise_std = noise_columns(X, noise_std, table.layout, table.names)
    if np.ndim(noise_std) and len(noise_std) != len(levels):
        raise ValueError(f"noise_std has {len(noise_std)} rows, but there are {len(levels)} runs.")
    counts, seed = _sizes(sizes, len(finest)), int(rng.integers(2**31))
    cases = [(0, finest)]
    for repeat in range(count("repeats", repeats)):
        places = rng.permutation(table.groups.max() + 1)[table.groups[finest]]
        order = finest[np.argsort(places, kind="stable")]
        cases += [(repeat, order[:n]) for n in counts[:-1]]

    def trial(case: tuple[int, Array]) -> tuple[list[Figure], list[Diagnostic]]:
        rows = np.sort(np.r_[lower, case[1]])
        options: dict[str, Any] = {} if failed is None else {"failed": failed}
        if fidelity is not None:
            options["fidelity"] = levels[rows]
        if noise_std is not None:
            options["noise_std"] = np.asarray(noise_std)[rows] if np.ndim(noise_std) else noise_std
        fitted, runs = clone(model, safe=False), table.part(rows)
        if hasattr(fitted, "get_params") and fitted.get_params().get("random_state", 0) is None:
            fitted.set_params(random_state=seed)
        fitted.fit(*runs, **options)
        # One seed for all: the same samples, so that only the runs differ.
        return propagated(fitted, runs, inputs, chosen, n_samples=n_samples, random_state=seed)

    with muted():
        figures, diagnostics = zip(*each(trial, cases, n_jobs, "Refitting"))
    frames = [
        frame(own).reset_index().assign(runs=len(rows), repeat=repeat)
        for own, (repeat, rows) in zip(figures, cases)
    ]
    history = pd.concat(frames).sort_values(["repeat", "runs"], kind="stable", ignore_index=True)
    history = history[["runs", "repeat", *history.columns[:-2]]]
    curves = {key: rows for key, rows in history.groupby(_KEYS, sort=False)}  # noqa: C416
    index = pd.MultiIndex.from_tuples(list(curves), names=_KEYS)
    verdicts = pd.DataFrame([outlook(rows) for rows in curves.values()], index)
    drifting = [key for key, rows in curves.items() if drifts(rows)]
    listed = ", ".join(f"{statistic} of {output!r}" for output, statistic in drifting[:4])
    drift = [Diagnostic("drifting", figures=listed)] * bool(drifting)
    final = [f.flagged(drift) if (f.output, f.label) in drifting else f for f in figures[0]]
    notes, warnings = [*inputs.inferred, left_out(inputs.measured)], [*diagnostics[0], *drift]
    glossary = declared(model, table)
    return LearningCurve(history, verdicts, final, notes, sound(warnings), glossary)


def _sizes(sizes: Any, runs: int) -> list[int]:
    if sizes is None:
        if runs < LEAST_RUNS + 3:
            raise ValueError(f"A learning curve needs at least {LEAST_RUNS + 3} runs, got {runs}.")
        sizes = np.geomspace(max(runs / 4, LEAST_RUNS), runs, 5).round()
    counts = sorted({runs, *(count("Each size", n, 2) for n in np.atleast_1d(sizes).tolist())})
    if counts[-1] > runs or len(counts) < 2:
        raise ValueError(f"sizes must be up to the {runs} runs, and some below that; got {sizes}.")
    return counts


def outlook(rows: pd.DataFrame) -> dict[str, Any]:
    """One statistic's estimate from all runs, and what its curve promises."""
    last = rows.iloc[int(rows["runs"].argmax())]
    own, sampling, n = last["surrogate_error"], last["sampling_error"], int(last["runs"])
    usable = rows[np.isfinite(rows["surrogate_error"]) & (rows["surrogate_error"] > 0)]
    rate = least = needed = np.nan
    if usable["runs"].nunique() > 1:
        line = stats.linregress(np.log(usable["runs"]), np.log(usable["surrogate_error"]))
        rate = -line.slope
        least = rate - stats.t.ppf(0.9, len(usable) - 2) * line.stderr
    # The surrogate's variance at which the total standard error is halved.
    allowed = (own**2 + sampling**2) / 4 - sampling**2
    if not np.isfinite(last["high"] - last["low"]):
        words = "it has no finite interval, and more runs would not give it one"
    elif own + sampling == 0:
        words = "the interval has no width, so more runs would change nothing"
    elif allowed <= 0:
        words = "more runs alone would not halve the interval; it needs more samples (n_samples=)"
    elif not least > 0:
        words = "the interval does not clearly narrow as runs are added"
    elif (growth := np.log(own**2 / allowed) / (2 * rate)) > np.log(_FURTHEST):
        words = f"halving the interval would take over {_FURTHEST} times the {n} runs"
    else:
        needed = max(float(f"{n * np.exp(growth):.2g}"), n + 1.0)
        words = f"about {needed:,.0f} runs in all ({needed - n:,.0f} more) would halve the interval"
    figures = last[["value", "low", "high"]].to_dict()
    return {**figures, "rate": rate, "runs_to_halve": needed, "verdict": words}


def drifts(rows: pd.DataFrame) -> bool:
    """Whether over a third of the intervals from fewer runs miss the last one."""
    last = rows.iloc[int(rows["runs"].argmax())]
    earlier = rows[rows["runs"] < last["runs"]]
    return bool(((earlier["high"] < last["low"]) | (earlier["low"] > last["high"])).mean() > 1 / 3)
