"""Tables of any data frame library, as pandas."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .arrays import unmasked


def as_pandas(table: Any) -> Any:
    """A frame or series of any library, or a list of named rows, as pandas; else `unmasked`."""
    if isinstance(table, pd.DataFrame | pd.Series) or type(table) is np.ndarray:
        return table
    if isinstance(table, list | tuple) and table and all(map(is_named_row, table)):
        return pd.DataFrame(list(table)).reset_index(drop=True)
    found = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame({name: _series(found[name]) for name in found.columns})
    return _series(found) if isinstance(found, nw.Series) else unmasked(table)


def is_named_row(values: Any) -> bool:
    """Whether this is a Series whose labels are all text, as a row of a frame is."""
    return isinstance(values, pd.Series) and values.index.inferred_type == "string"


def as_table(table: Any) -> Any:
    """`as_pandas`, and a dict of columns as a DataFrame."""
    return pd.DataFrame(unmasked(table)) if isinstance(table, Mapping) else as_pandas(table)


def _series(column: nw.Series[Any]) -> pd.Series:
    # Through NumPy, because polars' own `to_pandas` needs pyarrow.
    values = column.to_numpy()
    series = pd.Series(values if values.ndim == 1 else list(values), name=column.name or None)
    if isinstance(column.dtype, nw.Enum):
        return series.astype(pd.CategoricalDtype(column.dtype.categories, ordered=True))
    return series.astype("category") if column.dtype == nw.Categorical else series
