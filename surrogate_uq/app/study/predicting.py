"""Predictions at the rows of a user's table."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.diagnostics import sound
from ...core.estimate import Z95
from ...core.warnings import ExtrapolationWarning, FailedRunsWarning
from ..tables import read_table
from ..tables.notes import listing


def predictions(model: Any, path: Path, **format: Any) -> pd.DataFrame:
    """Each row's inputs, each output with its 95% interval, and whether the runs cover the row."""
    schema, names = model.schema_, model.validation_.names
    X = read_table(path, schema.names, categorical=list(schema.categories), **format)
    for name, labels in schema.categories.items():  # a table holds every label as text
        X[name] = X[name].astype(object).replace({str(label): label for label in labels})
    for row, column in np.argwhere(X.isna().to_numpy())[:1]:
        raise ValueError(f"{path}: line {X.index[row]} has no value for {X.columns[column]!r}.")
    rows = schema.array(X, str(path))
    mean, std = (np.reshape(part, (len(X), -1)) for part in model.predict(X, return_std=True))
    values = np.stack([mean, mean - Z95 * std, mean + Z95 * std], axis=-1).reshape(len(X), -1)
    columns = [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    outside = pd.Series(model.support_.excess(rows) > 0, X.index, name="outside_support")
    sound(model.validation_.warnings)
    if outside.any():
        text = f"{outside.sum()} of the {len(X)} rows lie outside the runs, where the surrogate "
        lines = listing(X.index[outside].tolist())
        warnings.warn(f"{text}extrapolates: line(s) {lines}.", ExtrapolationWarning, stacklevel=2)
    region = model.failures_
    if region and (failing := region.explained(rows) > 0.5).any():
        text = f"The simulator is expected to fail on line(s) {listing(X.index[failing].tolist())}."
        warnings.warn(text, FailedRunsWarning, stacklevel=2)
        outside |= failing
    return pd.concat([X, pd.DataFrame(values, X.index, columns), outside], axis=1)
