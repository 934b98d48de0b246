"""Columns matched by name, and tables to and from arrays."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array
from .frames import as_pandas
from .labels import Categories, array_values, label_index, label_positions, value_positions
from .names import is_number, name_of, numbers_in, whole_name


def column_names(table: Any) -> list[str] | None:
    """The names of a DataFrame's columns or of a Series, where they are all text."""
    table = as_pandas(table)
    if isinstance(table, pd.Series):
        return [table.name] if isinstance(table.name, str) else None
    if not isinstance(table, pd.DataFrame) or not all(isinstance(c, str) for c in table.columns):
        return None
    return column_labels(table)


def column_labels(table: Any) -> list[str] | None:
    """`column_names`, and also numeric labels as text. pandas' default numbering is no label."""
    if not isinstance(table := as_pandas(table), pd.DataFrame):
        return column_names(table) if isinstance(table, pd.Series) else None
    labels = list(table.columns.to_numpy())
    if not all(isinstance(label, str) or is_number(label) for label in labels):
        return None
    counts = Counter(map(name_of, labels))
    repeated = [name for name, times in counts.items() if times > 1]
    # Joining frames that have the default numbering repeats it: 0, 1, 0, 1.
    default = isinstance(table.columns, pd.RangeIndex) or repeated
    if default and list(dict.fromkeys(labels)) == list(range(len(counts))):
        return None
    if repeated:
        raise ValueError(f"Column names must differ, but {repeated} come more than once.")
    return list(counts)


def pair_by_position(given: Sequence[str], expected: Sequence[str]) -> bool:
    """Whether one side has only words and the other rising numbers, as from a headerless file."""
    few, many = sorted((list(numbers_in(side).values()) for side in (given, expected)), key=len)
    return not few and len(many) == len(given) == len(expected) and many == sorted(many)


def positions(given: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Where each expected name stands among the given ones. The two sets must be the same."""
    if pair_by_position(given, expected):
        return list(range(len(given)))
    missing = [name for name in expected if name not in given]
    extra = [name for name in given if name not in expected]
    if missing or extra:
        faults = [f"missing {missing}"] * bool(missing) + [f"unexpected {extra}"] * bool(extra)
        raise ValueError(
            f"The feature names do not match: {'; '.join(faults)}. Expected {list(expected)}."
            + " To match columns by position, give an array." * bool(numbers_in(extra + missing))
        )
    return [list(given).index(name) for name in expected]


def check_row_order(X: Any, y: Any, name: str = "y", first: str = "X") -> None:
    """Refuse tables whose labels show that their rows do not pair up by position."""
    labelled = isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame | pd.Series)
    if labelled and not X.index.equals(y.index) and set(X.index) == set(y.index):
        raise ValueError(
            f"{first} and {name} have the same row labels in another order. "
            f"Use {name}.loc[{first}.index]."
        )


def to_array(X: Any, names: Sequence[str], categories: Categories | None = None) -> Array:
    """An `(n, d)` float array in the order of `names`, with labels as their `array_values`."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame) and (given := column_labels(X)):
        X = X.iloc[:, positions(given, names)].set_axis(list(names), axis=1)
        X = without_labels(X, categories or {})
    array = np.asarray(X, dtype=float)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise ValueError(
            f"Expected one row per sample and the {len(names)} columns {list(names)}, "
            f"got shape {array.shape}."
        )
    return array


def without_labels(frame: pd.DataFrame, categories: Categories) -> pd.DataFrame:
    """The frame with each label replaced by the number that stands for it in an array."""
    frame = frame.copy(deep=False)
    for name, labels in categories.items():
        frame[name] = array_values(labels)[label_positions(name, frame[name], labels)]
    return frame


def to_frame(
    X: Array,
    names: Sequence[str],
    categories: Categories | None = None,
    integers: Collection[str] = (),
) -> pd.DataFrame:
    """The DataFrame of an `(n, d)` array, with labels, and `integers` as such if they are whole."""
    frame = pd.DataFrame(X, columns=list(names))
    for name, labels in (categories or {}).items():
        frame[name] = label_index(labels).take(
            value_positions(name, frame[name].to_numpy(), labels)
        )
    for name in integers:
        if ((frame[name] % 1 == 0) & (abs(frame[name]) <= 2**53)).all():
            frame[name] = frame[name].astype(np.int64)
    return frame


def in_output_order(name: str, values: Any, outputs: Sequence[str]) -> Any:
    """`values` with its columns in the order of `outputs`, where both have several names.

    A single column is left as it is, unless it is named after just one of the outputs.
    """
    values, named = as_pandas(values), list(outputs) != output_names(len(outputs))
    given = column_labels(values) or []
    partial = len(given) == 1 and set(given) < set(map(whole_name, outputs))
    if not (len(given) > 1 or partial) or not (named or set(given) == set(outputs)):
        return values
    if set(given) != set(outputs) and not pair_by_position(given, outputs):
        raise ValueError(
            f"{name} has the columns {given}, but the outputs are {list(outputs)[:20]}. Name "
            "each column after its output, or give an array in the outputs' order."
        )
    return values.iloc[:, positions(given, outputs)]


def names_of_outputs(y: Any, n_outputs: int) -> list[str]:
    """The labels of the columns of `y`, or else `output_names`."""
    return column_labels(y) or output_names(n_outputs)


def output_names(n_outputs: int) -> list[str]:
    """Names for outputs that came without any."""
    return ["y"] if n_outputs == 1 else [f"y{i}" for i in range(n_outputs)]
