"""A scalar Python function as a model."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Array, unmasked
from .columns import column_labels, column_names, positions, to_frame
from .frames import as_pandas
from .labels import Categories
from .outputs.flatten import cells_of, is_xarray, stacked_cells


@dataclass(frozen=True)
class FunctionModel:
    """Calls `function` once per row. Made by `from_function`."""

    function: Callable[..., Any]
    names: Sequence[str] | None = None
    categories: Categories | None = None
    integers: Collection[str] = ()
    by_name: bool = True

    def __call__(self, X: Any) -> Any:
        X = as_pandas(X)
        if self.names is not None and not column_names(X):
            X = to_frame(np.asarray(X, dtype=float), self.names, self.categories, self.integers)
        if not isinstance(X, pd.DataFrame):
            # As objects, the integers of a list do not turn into floats.
            results = [self.function(*row) for row in np.array(X, dtype=object, ndmin=2).tolist()]
        elif self.by_name and (names := column_names(X)) and self._takes_names(names):
            results = [self.function(**row) for row in X.to_dict("records")]
        else:
            results = [self.function(*row) for row in X.itertuples(index=False, name=None)]
        values = [_outputs(result) for result in results]
        if values and isinstance(values[0], Mapping):
            if any(np.ndim(each) for each in values[0].values()):  # curves or maps
                return pd.DataFrame({key: _column([v[key] for v in values]) for key in values[0]})
            return pd.DataFrame(values, dtype=float)
        if values and is_xarray(values[0]) and values[0].ndim > 1:  # a map, with its axes
            return stacked_cells(values[0].name or "y", values, range(len(values)))
        return np.array(values, dtype=float)

    def _takes_names(self, names: Sequence[str]) -> bool:
        """Whether the arguments have names; if they do, they must be the columns'."""
        arguments = inspect.signature(self.function).parameters.values()
        kinds = {argument.kind for argument in arguments}
        if kinds & {inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL}:
            return False
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            positions(names, [a.name for a in arguments if a.default is a.empty or a.name in names])
        return True


def _column(values: list[Any]) -> Array:
    return cells_of(values) if np.size(values[0]) > 1 else np.array(values, dtype=float).ravel()


def _outputs(result: Any) -> Any:
    """What one call gave; a table of one row as a dict."""
    if isinstance(result, pd.Series) and result.index.dtype.kind in "if" and len(result) > 1:
        return result.to_dict() if column_labels(result.to_frame().T) else result
    if not hasattr(type(result), "columns"):
        return unmasked(result)
    table = as_pandas(result)
    if len(table) != 1:
        raise ValueError(f"The function must give one row of outputs, got {len(table)}.")
    return table.iloc[0].to_dict()


def from_function(function: Callable[..., Any]) -> FunctionModel:
    """Adapt a function of one number per input to a model of `(n, d)` rows.

    Parameters
    ----------
    function : callable
        Its arguments are matched to the inputs by name. A count arrives as an `int`, and a category
        as its label. It returns a number, a sequence of numbers, or a dict of named outputs,
        among which a Series or an array is a curve.

    Returns
    -------
    callable
        From rows `(n, d)` to outputs `(n,)` or `(n, m)`.

    Examples
    --------
    >>> from_function(lambda width, height: width * height)([[2, 3], [4, 5]])
    array([ 6., 20.])
    """
    if not callable(function):
        raise TypeError(f"from_function needs a function, got {type(function).__name__}.")
    return FunctionModel(function)


def with_names(
    model: Any,
    names: Sequence[str],
    categories: Categories | None = None,
    integers: Collection[str] = (),
    *,
    by_name: bool = True,
) -> Any:
    """Tell a `from_function` model what its arrays' columns are. Other models pass unchanged."""
    if isinstance(model, FunctionModel):
        return FunctionModel(model.function, names, categories, integers, by_name)
    return model
