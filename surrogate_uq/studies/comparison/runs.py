"""A user's table of runs, as the studies that refit on parts of it need it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from ...analysis.engine.statistics import Mean, Quantile, Statistic, Std
from ...analysis.propagation.propagate import propagate
from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.figure import Figure
from ...core.frames import as_pandas
from ...core.glossary import Glossary, of_outputs
from ...core.labels import from_positions
from ...core.outputs.layout import OutputLayout
from ...core.outputs.numbered import shown_positions
from ...core.warnings import TrustWarning
from ...inputs.joint import Inputs
from ...surrogates.base import Surrogate
from ...surrogates.checks import check_table, output_table
from ...surrogates.data.grouping import distinct_rows, related_rows
from ...surrogates.data.schema import Schema

STATISTICS = (Mean(), Std(), Quantile(0.95))


@dataclass(frozen=True)
class GivenRuns:
    """`X` and `y` as given, `Y` as `(n, m)`, and a number for each group of related runs."""

    X: Any
    y: Any
    Y: Array
    names: list[str]
    groups: Array
    layout: OutputLayout

    @staticmethod
    def of(X: Any, y: Any, coordinates: Any, inputs: Inputs | None, owner: str) -> "GivenRuns":
        schema = Schema.of(X := as_pandas(X), inputs)
        rows = schema.array(X, owner)
        table, single = output_table(X, y, coordinates, "AutoSurrogate")
        Y = table.values
        check_table(rows, Y, schema.names, table.names)
        source = distinct_rows(rows)
        groups = related_rows(rows[np.unique(source, return_index=True)[1]])[source]
        if not isinstance(X, pd.DataFrame):
            X = from_positions(rows, schema.names, schema.categories)
        if table.layout.fields:
            y = table
        elif not (table.layout.plain and isinstance(y := as_pandas(y), pd.DataFrame | pd.Series)):
            y = Y if table.layout.plain else pd.DataFrame(Y, columns=table.names)
            y = Y[:, 0] if single else y
        return GivenRuns(X, y, Y, table.names, groups, table.layout)

    def part(self, rows: Array) -> tuple[Any, Any]:
        X, y = (getattr(table, "iloc", table)[rows] for table in (self.X, self.y))
        return X, y


def checked_statistics(statistics: Any) -> tuple[Statistic, ...]:
    chosen = STATISTICS if statistics is None else statistics
    chosen = tuple(chosen) if isinstance(chosen, Sequence) else (chosen,)
    if not chosen or not all(isinstance(each, Statistic) for each in chosen):
        raise TypeError(f"statistics must be a list such as [Mean(), Std()], got {statistics!r}.")
    if len({(each.label, each.output) for each in chosen}) < len(chosen):
        raise ValueError(f"statistics must differ, got {[each.label for each in chosen]}.")
    return chosen


def propagated(
    fitted: Any,
    runs: tuple[Any, Any],
    inputs: Inputs,
    statistics: Sequence[Statistic],
    **options: Any,
) -> tuple[list[Figure], list[Diagnostic]]:
    """The figures and warnings of a model that was fitted to these `runs`.

    Of a field, they are those of five outputs that are spread along it. A `where=` is of "all".
    """
    result = propagate(fitted, inputs, runs=runs, **options)
    shown = {result.names[k] for k in shown_positions(len(result), result.gridded)}
    figures = [
        figure if figure.output in shown else replace(figure, output="all")
        for figure in result.figures(statistics)
        if figure.output in shown or figure.output not in result.names
    ]
    return figures, result.warnings


def check_regressor(name: str, model: Any) -> None:
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"{name} must be a regressor such as SVR(), got {model!r}.")


@contextmanager
def muted() -> Iterator[None]:
    """Fits on parts of a table are expected to be poor; a study reports what matters itself."""
    with catch_warnings(action="ignore", category=TrustWarning):
        yield


def reason(error: Exception) -> str:
    """An exception as one line of a table."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]


def declared(model: Any, runs: GivenRuns) -> Glossary:
    """What the runs and a surrogate, fitted or not, say of the outputs."""
    own, outputs = Glossary(runs.layout.units), [*runs.layout.outputs(runs.names)]
    if not isinstance(model, Surrogate):
        return own
    return own | of_outputs(model.units, model.descriptions, outputs)
