"""A table of simulator runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .columns import check_row_order, names_of_outputs
from .frames import as_pandas
from .outputs.flatten import has_fields, row_per_run


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Simulator runs, those that gave outputs apart from those that did not.

    Parameters
    ----------
    X, y : DataFrames (n, d) and (n, m)
        Inputs and outputs of the runs that succeeded. The index names each run's row in its source.
        A cell of `y` may hold a curve or a map, as a Series or an xarray DataArray.
    failed : DataFrame (k, d)
        Inputs of the other runs.
    reasons : tuple of str
        Why each row of `failed` gave no output, where that is known.
    notes : tuple of str
        What the reader or the runner decided on the way, such as a column that it left out.
    gradients : DataFrame, optional
        The derivatives at the rows of `X`, under columns (output, input), as `fit` takes them.
    """

    X: pd.DataFrame
    y: pd.DataFrame
    failed: pd.DataFrame = field(default_factory=pd.DataFrame)
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    gradients: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        for name in ("X", "y", "failed"):
            object.__setattr__(self, name, as_pandas(getattr(self, name)))
        if len(self.X) != len(self.y):
            raise ValueError(f"X has {len(self.X)} rows but y has {len(self.y)}.")
        if self.failed.columns.empty:
            object.__setattr__(self, "failed", self.X.iloc[:0])

    def __len__(self) -> int:
        return len(self.X)

    def to_frame(self) -> pd.DataFrame:
        """Every run in the order of its source; a failed run has NaN outputs.

        Returns
        -------
        DataFrame (runs, d + m)
        """
        good = pd.concat([self.X, self.y], axis=1)
        return pd.concat([good, self.failed]).sort_index() if len(self.failed) else good

    def __repr__(self) -> str:
        return (
            f"Runs({len(self)} succeeded, {len(self.failed)} failed, "
            f"{self.X.shape[1]} inputs, {self.y.shape[1]} outputs)"
        )


def given_runs(given: Any, frame: Callable[[Any], pd.DataFrame]) -> Runs:
    """`Runs`, or `(X, y)` with `y` in any form that `fit` takes. `frame` names the columns of `X`.

    A run has failed if a scalar is not finite, or a curve or a map is nowhere finite.
    """
    if isinstance(given, Runs):
        return given
    if not (isinstance(given, tuple | list) and len(given) == 2):
        raise TypeError(f"runs= must be (X, y) or Runs, got {type(given).__name__}.")
    X, y = as_pandas(given[0]), row_per_run(given[1])
    if len(X) != len(y):
        raise ValueError(f"In runs=, X has {len(X)} rows but y has {len(y)}.")
    for own in given[1].values() if isinstance(given[1], dict) else [given[1]]:
        check_row_order(X, own)
    if isinstance(y, pd.DataFrame) and has_fields(y):
        finite = y.map(lambda cell: np.isfinite(np.asarray(cell, dtype=float)).any())
    else:
        values = pd.DataFrame(np.asarray(y, dtype=float))
        finite = np.isfinite(y := values.set_axis(names_of_outputs(y, values.shape[1]), axis=1))
    X, good = frame(X), finite.to_numpy(dtype=bool).all(1)
    return Runs(X[good], y.set_axis(X.index)[good], X[~good])
