"""Which columns are inputs, where the user has not said."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
from scipy.stats import beta, rankdata, zscore

from .columns import Table
from .names import folded
from .notes import listing

IDENTIFIER = re.compile(
    r"(run|sample|case|eval|evaluation|sim|simulation|job|row|trial|design|experiment|iteration)"
    r"[ .-]?(id|no\.?|nr\.?|num|number|index|#)?"
    r"|id|idx|index|no\.?|nr\.?|unnamed(1|: 0)|index level \d+|"
)
DAKOTA_RESPONSE = re.compile(r"(response_fn|obj_fn|least_sq_term|nln_(in)?eq_con)(_\d+)?")
_CLOSELY = 0.8  # of the variance of its ranks, about what a correlation of 0.9 explains
_MOST_ROWS, _MOST_COLUMNS = 2000, 200  # that are searched for results


def is_identifier(name: str) -> bool:
    """Whether a name is one that people give to a column of run numbers."""
    return bool(IDENTIFIER.fullmatch(folded(name)))


def infer_inputs(
    table: Table, outputs: Collection[int], declared: Collection[int], succeeded: np.ndarray
) -> tuple[dict[int, str], list[str]]:
    """The columns to take as inputs, and a note on each decision."""
    left_out = defaultdict(list)
    inputs = {}
    first_output = min(outputs)
    for column, name in enumerate(table.names):
        if column in outputs:
            continue
        if column not in declared and (why := _reason(table, column, first_output, succeeded)):
            left_out[why].append(name)
        else:
            inputs[column] = name
    dependent = _dependent(table, list(inputs), succeeded)
    if inputs and min(inputs) < first_output:
        for column in [c for c in dependent if c > first_output and c not in declared]:
            why = "it stands after an output and follows from earlier columns, like a result"
            left_out[why].append(inputs.pop(column))
    notes = [
        f"Left out {listing(names, 50)}: {why}. To use such a column, name it in inputs=."
        for why, names in left_out.items()
    ]
    if not inputs:
        raise ValueError(" ".join(["no column is left to serve as an input.", *notes]))
    if counters := [name for i, name in inputs.items() if _counts(table.numbers[:, i])]:
        notes.append(f"Took {listing(counters)} as input, though it counts up like a run number.")
    if min(inputs) < first_output < max(inputs):
        later = [name for column, name in inputs.items() if column > first_output]
        notes.append(
            f"Took {listing(later)} as input, though it stands after an output. If it is a "
            "result of the runs, name the real inputs in inputs=."
        )
    if close := [inputs[c] for c, share in dependent.items() if c in inputs and share > _CLOSELY]:
        notes.append(
            f"Took {listing(close)} as input, though it follows closely from earlier columns. If "
            "it is a result of the runs, name the real inputs in inputs=."
        )
    return inputs, notes


def _dependent(table: Table, columns: list[int], succeeded: np.ndarray) -> dict[int, float]:
    """The columns that earlier ones explain beyond chance, each with the share explained.

    A design varies its inputs apart. This is the F test of a regression on ranks, which one QR
    factorisation gives for all columns at once.
    """
    rows = np.flatnonzero(succeeded)
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    columns = [c for c in columns[:_MOST_COLUMNS] if np.isfinite(table.numbers[rows, c]).all()]
    columns = [c for c in columns if np.ptp(table.numbers[rows, c]) > 0][: max(len(rows) - 5, 0)]
    if len(columns) < 2:
        return {}
    ranks = zscore(rankdata(table.numbers[rows[:, None], columns], axis=0))
    left = np.diag(np.linalg.qr(ranks, mode="r"))[1:] ** 2 / len(rows)
    earlier = np.arange(1, len(columns))
    free = len(rows) - 1 - earlier
    chance = beta.cdf(left, free / 2, earlier / 2)
    share = 1 - left * (len(rows) - 1) / free
    found = zip(columns[1:], share, chance)
    return {column: part for column, part, p in found if p < 1e-4 and part > 0.5}


def _counts(values: np.ndarray) -> bool:
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _reason(table: Table, column: int, first_output: int, succeeded: np.ndarray) -> str | None:
    """Why a column is no input, if it is none."""
    name, values = table.names[column], table.numbers[:, column]
    is_dakota = table.names[0] in ("eval_id", "interface")
    if table.first_output is not None and column >= table.first_output:
        return "the file lists it as an output"
    if DAKOTA_RESPONSE.fullmatch(name) or (is_dakota and column > first_output):
        return "a Dakota response"
    if is_dakota and name in ("eval_id", "interface"):
        return "an identifier"
    has_words = bool(table.words(column))
    if is_identifier(name) and not table.is_text(column):
        # A measured quantity may bear such a name too: ID is also an inner diameter.
        whole = values[np.isfinite(values)]
        if (whole == np.round(whole)).all() and len(set(whole)) >= len(whole) / 2:
            return "an identifier"
    if table.is_text(column):
        labels = [label for label, good in zip(table.labels(column), succeeded) if good]
        if labels.count(None) > len(labels) / 2:
            return "remarks on a few runs"
        if len(set(labels)) == len(labels) > 1:
            return "text that differs in every run, like an identifier"
        return "the same in every run" if len(set(labels)) == 1 < len(labels) else None
    if not has_words and np.isnan(values).all():
        return "empty"
    if not succeeded.all() and (np.isnan(values) == ~succeeded).all() and column > first_output:
        return "it is missing just where the outputs are, like a result"
    if len(values) > 1 and (values == values[0]).all():
        return "the same in every run"
    if column == 0 and _counts(values) and first_output != 1:
        return "it counts the rows, like an identifier"
    return None
