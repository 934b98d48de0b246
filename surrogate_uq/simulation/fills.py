"""Runs that gave a fill value such as -9999, found as in a table of the same runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.runs import Runs
from ..tables.fills import blank_fills
from ..tables.missing import Missing, check_named_marks, marked_table, marks_of
from ..tables.numbers import is_number


def check_missing(missing: Missing, outputs: Sequence[str]) -> None:
    """Refuse an entry of `missing` that could mark no run. `outputs` is empty until known."""
    for mark in marks_of(missing):
        if not is_number(mark.rpartition("=")[2].strip()):
            raise ValueError(
                f"missing= takes numbers, or entries such as 'stress=0'; got {mark!r}. A "
                "simulator's outputs are numbers, and NaN or infinity always marks a failed run."
            )
    if outputs and missing is not None:
        check_named_marks(missing, outputs)


def _values(y: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The scalar outputs; then each curve or map as a column of all its points, indexed by run."""
    if not (scalars := y.select_dtypes(exclude=object)).empty:
        yield scalars
    for name, cells in y.select_dtypes(object).items():
        points = [np.asarray(cell, dtype=float).ravel() for cell in cells]
        yield pd.DataFrame({name: np.concatenate(points)}, y.index.repeat([*map(len, points)]))


def without_fills(runs: Runs, missing: Missing) -> tuple[Runs, list[str]]:
    """The runs, with those that gave a fill value as failed; and a note on any that is unclear.

    `read_runs` refuses an unclear number. Here an error could cost the runs, so a code of -999
    or below counts as a failure, and any other is kept.
    """
    check_missing(missing, [*map(str, runs.y)])
    if runs.y.empty:
        return runs, []
    notes, ambiguous, filled = [*runs.notes], [], {}
    for values in _values(runs.y):
        names, given = [*map(str, values)], values.to_numpy(dtype=float)
        table = marked_table(names, values.index.tolist(), given, missing)
        crashed = np.zeros(len(given), bool)
        chosen, is_first = dict(enumerate(names)), ~values.index.duplicated()
        starts = [] if is_first.all() else np.flatnonzero(is_first).tolist()
        try:
            blank_fills(table, chosen, crashed, place="in row(s)", presumed=-999, starts=starts)
        except ValueError as error:
            ambiguous.append(f"Kept as results, though {error}")
        notes += table.notes
        for i, j in np.argwhere(np.isnan(table.numbers) & ~np.isnan(given))[::-1]:
            filled[table.lines[i]] = (
                f"output {names[j]!r} holds {given[i, j]:.15g}, which is taken for a missing value "
                "(missing=[] keeps it)"
            )
    runs = replace(runs, notes=(*notes, *ambiguous))
    if not filled:
        return runs, ambiguous
    lost = runs.y.index.isin(filled)
    failed = pd.concat([rows for rows in (runs.failed, runs.X[lost]) if len(rows)]).sort_index()
    reasons = dict(zip(runs.failed.index, runs.reasons)) | filled
    why = tuple(reasons[row] for row in failed.index)
    return Runs(runs.X[~lost], runs.y[~lost], failed, why, runs.notes), ambiguous
