"""The range that the user knows each output to keep to."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.names import check_known, whole_name, with_named_keys
from ...core.outputs.layout import OutputTable

_ROUNDING = 1e-12  # by so much of its size a run may pass a bound


def checked_bounds(bounds: Any, outputs: OutputTable, rows: Sequence[Any]) -> Array | None:
    """`bounds=` as an array `(2, m)`, once every run is seen to lie within it."""
    Y, names = outputs.values, outputs.names
    if bounds is None and not any(each.ends for each in outputs.layout.fields):
        return None
    bounds = (None, None) if bounds is None else bounds
    if not isinstance(bounds, Mapping):
        limits = np.tile(_pair(bounds, "bounds"), (len(names), 1)).T
    else:
        bounds = with_named_keys(bounds, names)
        keys = [name if name in bounds else whole_name(name) for name in names]
        check_known("bounds", bounds, list(dict.fromkeys(keys)), "output")
        pairs = {key: _pair(bounds.get(key, (None, None)), f"bounds[{key!r}]") for key in {*keys}}
        limits = np.array([pairs[key] for key in keys]).T
    for each in outputs.layout.fields:  # a curve cannot end before it starts
        if each.ends:
            limits[:, each.columns.stop : each.span.stop] = np.c_[list(_pair(each.ends, "ends"))]
    outside = np.argwhere(abs(Y - Y.clip(*limits)) > _ROUNDING * np.fmax.reduce(abs(Y)))
    for row, j in outside[:1]:
        raise ValueError(
            f"Run {rows[row]} has {names[j]} = {Y[row, j]:.12g}, outside its bounds "
            f"{limits[0, j]:g} to {limits[1, j]:g} (values outside: {len(outside)}). Correct the "
            "bounds, or pass such runs' inputs as fit(X, y, failed=...)."
        )
    return limits


def _pair(pair: Any, what: str) -> tuple[float, float]:
    if isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2:
        low, high = (side * np.inf if end is None else end for side, end in zip((-1, 1), pair))
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise ValueError(
        f"{what} must be (low, high) with low below high, either of which may be None; got "
        f"{pair!r:.60}. For several outputs, give a dict of such pairs by name."
    )
