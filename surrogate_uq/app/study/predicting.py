"""Predictions at the rows of a user's table."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.diagnostics import sound
from ...core.estimate import Z95
from ...core.warnings import ExtrapolationWarning, FailedRunsWarning
from ...surrogates.fitted import Fitted
from ...tables import read_table
from ...tables.columns import refuse_gaps
from ...tables.notes import listing
from ...tables.table import naming
from .quantities import Quantities, fitted_table

_DRAWS = 400
_HUGE = 1e300  # stands for infinity, which cannot be rounded


def predictions(model: Any, quantities: Quantities | None, path: Path, **format: Any) -> Any:
    """Each row's inputs, each output with its 95% interval, and whether the runs cover the row."""
    schema, names = model.schema_, model.validation_.names
    inputs = quantities.study.inputs if quantities else schema
    units = (quantities.study.inputs if quantities else model).glossary.units
    X = read_table(path, inputs.names, categorical=list(inputs.categories), units=units, **format)
    for name, labels in inputs.categories.items():  # a table holds every label as text
        booleans = [label for label in labels if isinstance(label, bool)]
        spelt = {case(str(label)): label for label in booleans for case in (str.upper, str.lower)}
        X[name] = X[name].astype(object).replace(spelt | {str(label): label for label in labels})
    with naming(path):
        refuse_gaps(X)
    rows = schema.array(own := X[schema.names], str(path))
    mean, std = model.predict_columns(own, return_std=True)
    values = _with_intervals(model.fitted_, rows, mean, std)
    if quantities and quantities.expressions:
        names = [*names, *quantities.expressions]
        values = np.hstack([values, _of_expressions(model, quantities, X, mean)])
    columns = [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
    outside = pd.Series(model.support_.excess(rows) > 0, X.index, name="outside_support")
    header = pd.Index([*X, *columns, outside.name])
    if len(twice := header[header.duplicated()]):
        raise ValueError(
            f"The predictions need different column names, but {twice[0]!r} occurs twice among the "
            "inputs, the outputs, their '_low' and '_high', and 'outside_support'. Rename it in "
            "the runs, and fit again."
        )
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
    return pd.concat(
        [X, pd.DataFrame(values.reshape(len(X), -1), X.index, columns), outside], axis=1
    )


def _with_intervals(fitted: Fitted, rows: Array, mean: Array, std: Array) -> Array:
    """`(rows, outputs, 3)`: each mean, and its 95% interval within any floor, cap or bound.

    `std` is that of the smooth fit, before it is rounded to a count or a tied value. So the
    interval also takes in every value that the smooth fit's own interval rounds to.
    """
    smooth = fitted.decoder.smooth(fitted.components(rows))
    rounded = replace(fitted.decoder, fields=())
    low = np.minimum(mean - Z95 * std, rounded(smooth - Z95 * std))
    high = np.maximum(mean + Z95 * std, rounded(smooth + Z95 * std))
    least, greatest = rounded(np.outer([-_HUGE, _HUGE], np.ones(mean.shape[1])))
    low, high = np.minimum(low.clip(least), mean), np.maximum(high.clip(max=greatest), mean)
    return np.stack([mean, low, high], axis=-1)


def _of_expressions(model: Any, quantities: Quantities, X: pd.DataFrame, mean: Array) -> Array:
    """`(rows, expressions, 3)`: each value, and its central 95% over draws. An event is 1 or 0."""
    study, rows = quantities.study, quantities.study.inputs.to_array(X)

    def evaluated(Y: Array) -> Array:
        found = quantities.evaluate(rows, fitted_table(model, Y), {})
        found |= {name: np.heaviside(found[name], 0) for name in study.document.events}
        return np.transpose([found[name] for name in quantities.expressions])

    draws = model.sample_functions(_DRAWS, random_state=study.seed).columns(
        X[study.simulated.names]
    )
    low, high = np.quantile([*map(evaluated, draws)], [0.025, 0.975], axis=0, method="nearest")
    value = evaluated(mean)
    return np.stack([value, np.minimum(low, value), np.maximum(high, value)], axis=-1)
