"""The checks of the runs that a fit is given, and of their gradients against the fit."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from ..core.arrays import Array
from ..core.columns import check_row_order, in_output_order, names_of_outputs
from ..core.frames import as_pandas
from ..core.outputs.flatten import flatten, is_column, on_layout
from ..core.outputs.layout import OutputLayout, OutputTable
from ..core.warnings import GradientWarning
from .constant import check_range, is_constant
from .data.gradients import mismatch
from .data.replicates import Merged
from .data.schema import is_text
from .fields.grouping import SEPARATE_OUTPUTS
from .validation import LEAST_RUNS, Validation

MOST_INPUTS = 500
MOST_OUTPUTS = 200_000


def checked_outputs(X: Any, y: Any, owner: str) -> Array:
    """`y` as numbers, whose rows are those of `X`; NaN where a run lacks one of several outputs.

    Errors name the `owner`.
    """
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    check_row_order(X, y)
    if isinstance(y := as_pandas(y), pd.DataFrame):
        for name, _ in filter(lambda item: is_text(item[1]), y.items()):
            raise ValueError(f"Output {name!r} holds text or categories; y must be numbers.")
    if isinstance(y, list | tuple) and len({np.size(row) for row in y}) > 1:
        raise ValueError(
            "The runs in y differ in length. Give each curve as a pandas Series, indexed by its "
            "coordinate."
        )
    Y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name="y")
    values = Y.reshape(len(Y), -1)
    if len(bad := np.flatnonzero(np.isnan(values).all(1))):
        raise ValueError(
            f"y contains NaN in every output of {len(bad)} rows, first in row {bad[0]}. Leave "
            "those runs out of X and y, and pass their inputs as fit(X, y, failed=...)."
        )
    if len(bad := np.flatnonzero(np.isinf(values).any(1))):
        raise ValueError(
            f"y contains infinity in {len(bad)} rows, first in row {bad[0]}. Pass the inputs of "
            "runs that crashed as fit(X, y, failed=...), and put NaN for one value that is unknown."
        )
    return np.array(Y)


def output_table(X: Any, y: Any, coordinates: Any, owner: str) -> tuple[OutputTable, bool]:
    """`y` in any of its forms as checked columns, and whether it came as `(n,)`."""
    for own in y.values() if isinstance(y, Mapping) else [y]:
        check_row_order(X, own)
    if (table := flatten(y, coordinates)) is None:
        Y = checked_outputs(X, y, owner)
        values = Y.reshape(len(Y), -1)
        names = names_of_outputs(y, values.shape[1])
        return OutputTable(values, names, OutputLayout()), Y.ndim == 1
    if (run := table.layout.run) in getattr(y, "indexes", ()):
        check_row_order(X, y.indexes[run].to_series())
    single = len(table.names) == 1 and not table.layout.fields
    return replace(table, values=checked_outputs(X, table.values, owner)), single


def noise_columns(X: Any, noise_std: Any, layout: OutputLayout, names: list[str]) -> Any:
    """`noise_std=` as one number, one for each run, or columns in the order of the outputs."""
    by_name = isinstance(noise_std, Mapping)
    for own in noise_std.values() if by_name else [noise_std]:
        check_row_order(X, own, "noise_std")
    shared = noise_std is None or np.isscalar(noise_std) or is_column(noise_std)
    flat = isinstance(noise_std, np.ndarray) and noise_std.shape[1:] == (len(names),)
    if shared or flat or not (by_name or layout.fields):
        return in_output_order("noise_std", noise_std, names)
    try:
        return on_layout(noise_std, layout, names, "noise_std")
    except ValueError as error:
        raise ValueError(
            f"noise_std must be one number for each run, or have the form of y. {error}"
        ) from None


def check_table(X: Array, Y: Array, inputs: list[str], outputs: list[str]) -> None:
    """Refuse a table whose size, or the range of whose values, no family can fit."""
    if len(X) != len(Y):
        raise ValueError(f"X has {len(X)} rows but y has {len(Y)}; each run needs one of both.")
    if len(X) < 2:
        raise ValueError("A surrogate needs at least 2 runs, got 1 sample.")
    for what, size, limit in (
        ("inputs", X.shape[1], MOST_INPUTS),
        ("outputs", Y.shape[1], MOST_OUTPUTS),
    ):
        if size > limit:
            raise ValueError(f"Got {size:,} {what}; the limit is {limit:,}. Are rows the runs?")
    check_range(X, inputs, "Input")
    check_range(Y, outputs, "Output", field=len(outputs) > SEPARATE_OUTPUTS)


def check_present(merged: Merged, columns: Iterable[int], names: list[str], runs: str) -> None:
    """Refuse an output that too few of the distinct runs have."""
    counts = np.isfinite(merged.Y).sum(0)
    for j in columns:
        if counts[j] < min(LEAST_RUNS, len(merged.Y)):
            raise ValueError(
                f"Output {names[j]!r} is NaN in all but {counts[j]} of {len(merged.Y)} distinct "
                f"{runs}; a fit needs {LEAST_RUNS}. Leave it out, or add runs that have it."
            )


def check_gradients(
    G: Array, slopes: Array, merged: Merged, checked: Validation, scale: Array, names: list[str]
) -> None:
    """Warn where the given gradients `G` contradict the `slopes` of the fit."""
    faults, errors = [], np.sqrt(1 - np.atleast_1d(checked.q2))
    for k in np.flatnonzero(~is_constant(merged.Y)):
        unit = scale / np.nanstd(merged.Y[:, k])
        if how := mismatch(G[:, k] * unit, slopes[:, k] * unit, errors[k], names):
            faults.append(f"The gradients of {checked.names[k]!r} disagree with its values: {how}.")
    if not np.isfinite(G).any():
        warnings.warn("No derivative in a varying input is known.", GradientWarning, stacklevel=3)
    if faults:
        text = (
            f"{' '.join(faults[:3])} They count only as far as they help to predict unseen "
            "runs. Check their sign, their units and the order of their columns."
        )
        warnings.warn(text, GradientWarning, stacklevel=3)
