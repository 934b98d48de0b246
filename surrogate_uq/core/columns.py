"""Columns matched by name, and category labels to and from their positions."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .arrays import Array

Categories: TypeAlias = Mapping[str, Sequence[Hashable]]


def column_names(table: Any) -> list[str] | None:
    """The names of a DataFrame's columns or of a Series, where they are all text."""
    if isinstance(table, pd.Series):
        return [table.name] if isinstance(table.name, str) else None
    if not isinstance(table, pd.DataFrame) or not all(isinstance(c, str) for c in table.columns):
        return None
    if repeated := [name for name, times in Counter(table.columns).items() if times > 1]:
        raise ValueError(f"Column names must differ, but {repeated} come more than once.")
    return list(table.columns)


def positions(given: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Where each expected name stands among the given ones. The two sets must be the same."""
    missing = [name for name in expected if name not in given]
    extra = [name for name in given if name not in expected]
    if missing or extra:
        faults = [f"missing {missing}"] * bool(missing) + [f"unexpected {extra}"] * bool(extra)
        raise ValueError(
            f"The feature names do not match: {'; '.join(faults)}. Expected {list(expected)}."
        )
    return [list(given).index(name) for name in expected]


def check_row_order(X: Any, y: Any) -> None:
    """Refuse tables whose labels show that their rows do not pair up by position."""
    labelled = isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame | pd.Series)
    if labelled and not X.index.equals(y.index) and set(X.index) == set(y.index):
        raise ValueError("X and y have the same row labels in another order. Use y.loc[X.index].")


def _index(labels: Any, dtype: Any = None) -> Any:
    return pd.Index(list(labels), dtype=dtype, tupleize_cols=False)


def label_positions(name: str, values: Any, labels: Sequence[Hashable]) -> Array:
    """Each label's position in the declared order."""
    found = _index(labels, object).get_indexer(_index(values, object))
    if (found < 0).any():
        unknown = list(values)[int(np.argmin(found))]
        raise ValueError(f"Input {name!r} has the label {unknown!r}; expected {list(labels)}.")
    return found


def to_array(X: Any, names: Sequence[str], categories: Categories | None = None) -> Array:
    """An `(n, d)` float array in the order of `names`, with labels as their positions."""
    if isinstance(X, pd.DataFrame) and (given := column_names(X)):
        X = X.iloc[:, positions(given, names)]
        X = X.assign(**{n: label_positions(n, X[n], c) for n, c in (categories or {}).items()})
    array = np.asarray(X, dtype=float)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise ValueError(
            f"Expected one row per sample and the {len(names)} columns {list(names)}, "
            f"got shape {array.shape}."
        )
    return array


def to_frame(X: Array, names: Sequence[str], categories: Categories | None = None) -> pd.DataFrame:
    """The DataFrame of an `(n, d)` array, with category positions as their labels."""
    frame = pd.DataFrame(X, columns=list(names))
    for name, labels in (categories or {}).items():
        given = frame[name].to_numpy()
        for wrong in given[~np.isin(given, np.arange(len(labels)))][:1]:
            raise ValueError(
                f"In an array, input {name!r} is a label's position, from 0 to {len(labels) - 1} "
                f"for {list(labels)}; got {wrong:g}."
            )
        frame[name] = _index(labels).take(given.astype(int))
    return frame


def output_names(n_outputs: int) -> list[str]:
    """Names for outputs that came without any."""
    return ["y"] if n_outputs == 1 else [f"y{i}" for i in range(n_outputs)]
