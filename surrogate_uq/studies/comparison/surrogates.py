"""Any regressors, ranked on the same folds."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.pipeline import Pipeline

from ...core.arrays import Array, Seed, count, generator
from ...core.columns import in_output_order
from ...core.diagnostics import Diagnostic, sound
from ...core.estimate import Z95
from ...core.figure import Figure, frame
from ...core.glossary import Glossary, with_unit
from ...core.parallel import each
from ...core.result import Result, Summary, draws_on_axes, left_out, readable
from ...inputs.joint import as_inputs
from ...surrogates.constant import is_constant
from ...surrogates.validation import LEAST_Q2
from .runs import (
    GivenRuns,
    check_regressor,
    checked_statistics,
    declared,
    muted,
    propagated,
    reason,
)

_FIGURES = ["error", "error_spread", "rmse", "q2", "coverage", "fit_time", "predict_time"]
_MOST_PANELS = 5


@dataclass(frozen=True, eq=False, repr=False)
class SurrogateComparison(Result):
    """The candidates, best first.

    Attributes
    ----------
    table : DataFrame
        `error` is the root mean square miss on unseen runs, in standard deviations of each output,
        and `error_spread` its standard error over the folds. `coverage` is the share of runs inside
        the 95% prediction interval, for candidates that give one. `fit_time` is in seconds a fold,
        `predict_time` in seconds a row. `failure` says why a candidate has no figures.
    folds : list of (train, test)
    """

    table: pd.DataFrame
    by_candidate: dict[str, list[Figure]]
    folds: list[tuple[Array, Array]]
    warnings: Sequence[Diagnostic]
    notes: Sequence[str] = ()
    glossary: Glossary = field(default_factory=Glossary)

    @property
    def best(self) -> str:
        """The name of the candidate with the least error."""
        if self.table["error"].isna().all():
            raise ValueError(f"Every candidate failed: {self.table['failure'].to_dict()}")
        return str(self.table.index[0])

    def figures(self) -> list[Figure]:
        """With `inputs`: each candidate's estimates, after a fit to all runs."""
        return [
            replace(
                figure, words=f"{figure.words} by {name}", levels={"candidate": name, **figure.row}
            )
            for name, figures in self.by_candidate.items()
            for figure in figures
        ]

    @property
    def statistics(self) -> pd.DataFrame:
        """A row for each of `figures()`."""
        return frame(self.figures()).reset_index() if self.by_candidate else pd.DataFrame()

    def _by_statistic(self, units: bool = True) -> dict[str, pd.DataFrame]:
        """Under each statistic's heading, a row for each candidate."""
        several, found = len({figure.output for figure in self.figures()}) > 1, defaultdict(list)
        for figure in self.figures():
            label = figure.label + f" of {figure.output}" * several
            heading = with_unit(label, figure.unit(self.glossary) * units)
            found[heading].append(figure.named(str(figure.row["candidate"])))
        return {heading: frame(figures) for heading, figures in found.items()}

    def to_frame(self) -> pd.DataFrame:
        """A row per candidate: `table`, and the value of each statistic.

        Returns
        -------
        DataFrame (candidates, 8 + statistics)
        """
        values = {label: rows["value"] for label, rows in self._by_statistic(False).items()}
        return self.table.assign(**values)

    def summary(self) -> Summary:
        shown = self.table[["error", "error_spread", "q2", "coverage", "fit_time", "predict_time"]]
        for label, rows in list(self._by_statistic().items())[:_MOST_PANELS]:
            words = readable(rows[["value", "low", "high"]]).itertuples(index=False)
            cells = pd.Series([f"{v} ({low} to {high})" for v, low, high in words], rows.index)
            shown = shown.assign(**{label: cells})
        notes = [
            "error is the RMSE on unseen runs divided by the output's std. Times are in seconds: a "
            "fit, and one predicted row.",
            *self.notes,
        ]
        return Summary(f"Surrogates on the same {len(self.folds)} folds, best first", shown, notes)

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """Each candidate's error, and a panel for each statistic. A single `ax` takes the error."""
        from ...plotting.comparison import plot_candidates

        shown = dict(list(self._by_statistic().items())[:_MOST_PANELS])
        return plot_candidates(self.table, {} if hasattr(ax, "plot") else shown, ax)


def compare_surrogates(
    candidates: Sequence[Any] | Mapping[str, Any],
    X: Any,
    y: Any,
    inputs: Any = None,
    *,
    coordinates: Any = None,
    cv: Any = 5,
    statistics: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> SurrogateComparison:
    """Rank regressors by their error on the same unseen runs.

    A candidate that raises an exception is a row of the table, and the others go on.

    Parameters
    ----------
    candidates : list or dict
        Any scikit-learn regressors. They are cloned, and stay as they are.
    X, y : arrays (n, d) and (n,) or (n, m), or DataFrames
        The runs.
    inputs : Inputs, optional
        With it, each candidate is also fitted to all runs and propagated.
    coordinates : array or dict, optional
        Of a curve or a map, as for `fit`.
    cv : int, a scikit-learn splitter, or (train, test) pairs
        A number of folds keeps repeated and related rows together.
    statistics : list of Statistic, optional
        By default the mean, the standard deviation and the 95% quantile.
    n_jobs : int, optional
        Candidates at once. Their times are then less exact.
    random_state : int, optional
        For the folds and the propagation; the candidates keep their own.

    Returns
    -------
    SurrogateComparison

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from surrogate_uq import GaussianProcessSurrogate
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> candidates = {"line": LinearRegression(), "kriging": GaussianProcessSurrogate()}
    >>> compare_surrogates(candidates, X, np.sin(X[:, 0]), random_state=0).best
    'kriging'
    """
    named, chosen = _named(candidates), checked_statistics(statistics)
    if inputs is not None:
        inputs = as_inputs(inputs)
        inputs.require_aleatory("compare_surrogates")
    elif statistics is not None:
        raise ValueError("statistics= needs inputs=, the distribution that they are taken under.")
    table = GivenRuns.of(X, y, coordinates, inputs, "compare_surrogates")
    rng = generator(random_state)
    folds, seed = _folds(cv, table, rng), int(rng.integers(2**31))

    def trial(name: str) -> tuple[dict[str, Any], list[Figure], list[Diagnostic]]:
        row: dict[str, Any] = {"failure": ""}
        try:
            row |= _cross_validated(named[name], table, folds)
            if inputs is None:
                return row, [], []
            model = clone(named[name], safe=False)
            model.fit(table.X, table.y)
            return row, *propagated(model, (table.X, table.y), inputs, chosen, random_state=seed)
        except Exception as error:
            return row | {"failure": reason(error)}, [], []

    with muted():
        rows, found, warnings = zip(*each(trial, named, n_jobs, "Comparing"))
    index = pd.Index(list(named), name="candidate")
    ranked = pd.DataFrame(list(rows), index, [*_FIGURES, "failure"])
    ranked = ranked.sort_values("error", kind="stable")
    figures = {name: own for name, own in zip(named, found) if own}
    diagnostics = _diagnostics(ranked, dict(zip(named, warnings)))
    glossary = Glossary.of(declared(model, table) for model in named.values())
    notes = [*inputs.inferred, left_out(inputs.measured)] if figures else []
    return SurrogateComparison(ranked, figures, folds, sound(diagnostics), notes, glossary)


def _named(candidates: Any) -> dict[str, Any]:
    if not isinstance(candidates, Mapping | list | tuple) or not candidates:
        raise TypeError(f"candidates must be a list or a dict of regressors, got {candidates!r}.")
    if isinstance(candidates, Mapping):
        named = {str(name): model for name, model in candidates.items()}
    else:
        kinds = [type(_last(model)).__name__ for model in candidates]
        times = Counter(kinds)
        names = [kind if times[kind] == 1 else f"{kind} [{k}]" for k, kind in enumerate(kinds)]
        named = dict(zip(names, candidates))
    for name, model in named.items():
        check_regressor(f"Candidate {name!r}", model)
    return named


def _last(model: Any) -> Any:
    return _last(model[-1]) if isinstance(model, Pipeline) else model


def _folds(cv: Any, table: GivenRuns, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    if cv is None or isinstance(cv, Real):
        n, groups = 5 if cv is None else count("cv", cv, 2), table.groups.max() + 1
        if n > groups:
            raise ValueError(f"cv={n} needs {n} unrelated runs, but there are {groups}. Lower cv.")
        cv = GroupKFold(n, shuffle=True, random_state=int(rng.integers(2**31)))
    splitter = check_cv(cv)
    grouped = splitter.get_metadata_routing().consumes("split", ["groups"])
    rows = np.arange(len(table.Y))
    pairs = splitter.split(table.X, table.y, table.groups if grouped else None)
    folds = [(rows[train], rows[test]) for train, test in pairs]
    if not folds or any(np.isin(test, train).any() or not len(test) for train, test in folds):
        raise ValueError("Each fold of cv must have test rows, and none among its training rows.")
    return folds


def _cross_validated(
    candidate: Any, table: GivenRuns, folds: list[tuple[Array, Array]]
) -> dict[str, float]:
    misses, inside, fitting, predicting = [], [], 0.0, 0.0
    for train, test in folds:
        model, X, actual = clone(candidate, safe=False), table.part(test)[0], table.Y[test]
        start = perf_counter()
        model.fit(*table.part(train))
        fitted = perf_counter()
        model = getattr(model, "best_estimator_", model)
        predict = getattr(model, "predict_columns", model.predict)
        predicted = in_output_order("Its prediction", predict(X), table.names)
        fitting, predicting = fitting + fitted - start, predicting + perf_counter() - fitted
        misses.append(np.reshape(np.asarray(predicted, dtype=float), actual.shape) - actual)
        if not np.isfinite(misses[-1][known := ~np.isnan(actual)]).all():
            raise ValueError("It predicted NaN or infinity.")
        if "return_std" in inspect.signature(_last(model).predict).parameters:
            std = np.reshape(predict(X, return_std=True)[1], (len(test), -1))
            half_width = Z95 * np.hypot(std, getattr(_last(model), "noise_std_", 0.0))
            inside.append((abs(misses[-1]) <= half_width + 16 * np.spacing(abs(actual)))[known])
    varies = ~is_constant(table.Y)
    scale = np.where(varies, np.nanstd(table.Y, 0), np.inf) * np.sqrt(varies.mean() or 1.0)
    error = float(np.sqrt(np.nanmean((np.vstack(misses) / scale) ** 2)))
    by_fold = [np.sqrt(np.nanmean((miss / scale) ** 2)) for miss in misses]
    return {
        "error": error,
        "error_spread": float(pd.Series(by_fold).sem()),
        "rmse": float(np.sqrt(np.nanmean(np.vstack(misses) ** 2))),
        "q2": 1 - error**2,
        "coverage": float(np.concatenate(inside).mean()) if inside else np.nan,
        "fit_time": fitting / len(folds),
        "predict_time": predicting / sum(map(len, misses)),
    }


def _diagnostics(
    ranked: pd.DataFrame, warnings: Mapping[str, list[Diagnostic]]
) -> list[Diagnostic]:
    failures = ranked["failure"][ranked["failure"] != ""]
    diagnostics = [
        Diagnostic("case_failed", subject=repr(name), error=why) for name, why in failures.items()
    ]
    best, q2 = ranked.index[0], ranked["q2"].iloc[0]
    if q2 < LEAST_Q2:
        diagnostics.append(Diagnostic("all_poor", name=best, q2=q2, limit=LEAST_Q2))
    return diagnostics + [each.at("For the best,", repr(best)) for each in warnings[best]]
