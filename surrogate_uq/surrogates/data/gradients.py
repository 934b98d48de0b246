"""The gradients that a fit is given, and how they compare with a fit's own."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.columns import check_row_order, column_labels, pair_by_position
from ...core.frames import as_pandas
from ...core.names import check_known, with_named_keys
from .given import Given
from .replicates import Merged
from .schema import Schema

MOST_RUNS = 1500  # half of the points of a gradient-enhanced process
MOST_DERIVATIVES = 50_000_000
_STEP = 1e-3  # of a central difference, in standard deviations of the input
# A relative mismatch of up to _HARMLESS + _SLOPE_ERROR × the fit's error is put down to the fit.
_SLOPE_ERROR, _HARMLESS = 4.0, 0.05
_PARALLEL = 0.5  # the squared sine of the angle between two sets of slopes


def column_order(X: Any, schema: Schema) -> list[str]:
    """The inputs' names in the order of the columns of X, which an array of gradients follows."""
    given = column_labels(X) if schema.named else None
    return given if given and set(given) == set(schema.names) else schema.names


def checked_gradients(gradients: Any, X: Any, given: Given, merged: Merged, kept: Array) -> Array:
    """`gradients=` at the distinct `kept` runs, `(n, m, d)`: the mean of repeats, or NaN."""
    (n, d), m, names = given.X.shape, len(given.names), given.schema.names
    if len(merged.X) > MOST_RUNS or n * m * d > MOST_DERIVATIVES:
        raise ValueError(
            f"A fit with gradients takes up to {MOST_RUNS:,} distinct runs and "
            f"{MOST_DERIVATIVES:,} derivatives, got {len(merged.X):,} and {n * m * d:,}. Leave "
            "gradients= out, or fit a part of the runs or of the outputs."
        )
    gradients = as_pandas(gradients)
    if isinstance(gradients, pd.DataFrame) and gradients.columns.nlevels == 2:
        gradients = {name: gradients[name] for name in gradients.columns.unique(0)}
    if not isinstance(gradients, Mapping):
        G = _array(gradients, X, given.schema, (n, m, d), "gradients")
    else:
        gradients = with_named_keys(gradients, given.names)
        check_known("gradients", gradients, given.names, "output")
        G = np.full((n, m, d), np.nan)
        for name, part in gradients.items():
            part = _array(as_pandas(part), X, given.schema, (n, 1, d), f"gradients[{name!r}]")
            G[:, given.names.index(name)] = part[:, 0]
    for row, k, j in np.argwhere(np.isinf(G))[:1]:
        raise ValueError(
            f"The derivative of {given.names[k]!r} in {names[j]!r} is infinite in run "
            f"{given.index[row]}. Give NaN where it is unknown."
        )
    G[..., (given.schema.levels > 0) | (np.ptp(merged.X, axis=0) == 0)] = np.nan
    means = pd.DataFrame(G.reshape(n, -1)[kept]).groupby(merged.source).mean()
    return np.asarray(means.to_numpy().reshape(-1, m, d))


def _array(part: Any, X: Any, schema: Schema, shape: tuple[int, int, int], what: str) -> Array:
    (n, m, d), order = shape, column_order(X, schema)
    check_row_order(X, part, what)
    columns = column_labels(part) if isinstance(part, pd.DataFrame) and schema.named else None
    if columns and not pair_by_position(columns, order):
        if unknown := [name for name in columns if name not in order]:
            raise ValueError(
                f"{what} has the columns {unknown[:10]}, but the inputs are {order[:20]}. Name "
                "each column after its input, or give an array in the order of X."
            )
        part = part.set_axis(columns, axis=1).reindex(columns=order)
    try:
        G = np.array(part, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be numbers, with NaN where unknown: {error}.") from None
    if G.shape != shape and (m > 1 or G.shape != (n, d)):
        wanted = f"(runs, outputs, inputs) = {shape}, or be a dict of tables by output"
        wanted = wanted if m > 1 else f"(runs, inputs) = {n, d}"
        raise ValueError(f"{what} must have the shape {wanted}; got {G.shape}.")
    return G.reshape(shape)[..., [order.index(name) for name in schema.names]]


def differences(
    function: Callable[[Array], Array], X: Array, scale: Array, levels: Array, positive: Array
) -> Array:
    """Central differences `(rows, m, d)` of a function that gives `(rows, m)`; NaN for categories.

    In a `positive` input the step shrinks towards zero, where a logarithm would curve. In others
    that would only magnify the function's rounding.
    """
    length = np.where(positive, abs(X).clip(scale / 100, scale), scale)
    steps, slopes = _STEP * length * (levels == 0), []
    for j, unit in enumerate(np.eye(X.shape[1])):
        above, below = X + steps * unit, X - steps * unit
        width = np.where(levels[j], np.nan, above[:, j] - below[:, j])
        slopes.append((function(above) - function(below)) / width[:, None])
    return np.stack(slopes, axis=-1)


def mismatch(stated: Array, fitted: Array, error: float, names: list[str]) -> str | None:
    """How the `stated` derivatives `(rows, d)` contradict the `fitted` ones, if they do.

    Both are in standard deviations of the output and the inputs, as is the fit's `error`.
    """
    known = np.isfinite(stated)
    stated, fitted = np.where(known, stated, 0), np.where(known, fitted, 0)
    squares = np.vdot(fitted, fitted) or np.inf
    factor = np.vdot(stated, fitted) / squares
    left = np.sum((stated - factor * fitted) ** 2) / (np.vdot(stated, stated) or np.nan)
    # Slopes that are nearly proportional show a factor even where the fit is rough.
    if left < _PARALLEL and (factor < 0 or abs(np.log(factor)) > _HARMLESS + np.sqrt(left)):
        return f"they are about {factor:.2g} times the fit's slopes"
    misses, size = ((each**2).sum(0) / known.sum(0).clip(1) for each in (stated - fitted, fitted))
    if np.sqrt(misses.sum() / max(size.sum(), 1.0)) <= _HARMLESS + _SLOPE_ERROR * error:
        return None
    worst = [repr(names[j]) for j in np.argsort(-misses) if misses[j] >= misses.max() / 4]
    rest = f" and {len(worst) - 6} more" if len(worst) > 6 else ""
    return f"most of all in {', '.join(worst[:6])}{rest}"
