"""A table of the inputs' values, as a law for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.columns import column_names
from ...core.frames import as_pandas
from ..categorical import Categorical
from ..law import Law
from ..tabulated import constant, observed

_MOST_LABELS = 1000


def as_table(table: Any, what: str, fewest: int, advice: str) -> tuple[pd.DataFrame, bool]:
    """A frame with no gaps, and whether the names are the user's own."""
    table = as_pandas(table)
    try:
        frame = pd.DataFrame(table).infer_objects()
    except ValueError as error:
        raise ValueError(
            f"{what} needs a table with a row for each sample and a column for each input "
            f"({error})."
        ) from None
    if not (named := column_names(frame) is not None):
        frame.columns = [f"x{j}" for j in range(frame.shape[1])]
    if len(frame) < fewest or frame.empty:
        raise ValueError(f"{what} needs at least {fewest} rows, got shape {frame.shape}. {advice}")
    for i, j in np.argwhere(frame.isna() | frame.isin([np.inf, -np.inf]))[:1]:
        raise ValueError(
            f"{what} needs a finite value in every cell, but {frame.columns[j]!r} is "
            f"{frame.iloc[i, j]} in row {frame.index[i]}. Fill it in or drop the row."
        )
    return frame, named


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def own_law(column: pd.Series) -> tuple[Law, Array]:
    """The distribution of exactly these values, and numbers that rank as the law ranks them."""
    if not holds_numbers(column):
        codes, labels = pd.factorize(column)
        if len(labels) > min(_MOST_LABELS, len(column) / 2):
            raise ValueError(
                f"The column {column.name!r} holds {len(labels):,} different labels, such as "
                f"{labels[0]!r}. Drop it if it is no input, or convert it to numbers."
            )
        return Categorical(dict(zip(labels.tolist(), np.bincount(codes) / len(codes)))), codes
    values = column.to_numpy(dtype=float)
    if np.ptp(values) == 0:
        return constant(column.tolist()[0]), values
    return observed(values, law="empirical"), values


def learned_laws(frame: pd.DataFrame, laws: Any) -> dict[str, Any]:
    """For each column, what `observed` learns with the options in `laws`, or a given law."""
    laws = dict.fromkeys(frame, laws) if isinstance(laws, str) else {} if laws is None else laws
    if not isinstance(laws, Mapping):
        raise TypeError(f"laws must be a family's name or a dict by column, got {laws!r:.80}.")
    if unknown := [name for name in laws if name not in frame]:
        raise ValueError(f"laws names {unknown}, but the columns are {list(frame)}.")
    found = {}
    for name in map(str, frame):
        if not holds_numbers(frame[name]):
            raise ValueError(
                f"Inputs.from_data needs numbers, but {name!r} holds labels. If the others do not "
                "depend on it, join it with | as a Categorical; else use Inputs.from_samples."
            )
        if frame[name].nunique() == 1:
            raise ValueError(f"{name!r} is the same in every row. Join it with | as a constant.")
        given = laws.get(name, {})
        given = {"law": given} if isinstance(given, str) else given
        try:
            found[name] = observed(frame[name], **given) if isinstance(given, Mapping) else given
        except (TypeError, ValueError) as error:
            raise type(error)(f"Input {name!r}: {error}") from None
    return found
