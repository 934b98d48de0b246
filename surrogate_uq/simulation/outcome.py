"""What one run gave."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import Array, unmasked
from ..core.names import is_number, name_of

TAIL = 2000  # how much of the end of stderr is kept
CRASH = "the simulator's Python process died"
UNANSWERED = "the UM-Bridge server did not answer"
BACK_OFF = (0.5, 1, 2, 4, 8)  # seconds between the tries of a request that gets no answer


class RunFailed(Exception):
    """One run gave no output. `again` says that the fault was not the simulator's."""

    def __init__(self, reason: str, again: bool = False) -> None:
        super().__init__(reason)
        self.again = again


@dataclass(frozen=True)
class Outcome:
    """A run's outputs, or why it has none. With `again`, the next call repeats the run.

    A value is a number, a curve as `stored_curve` gives it, or a map as `_stored_map` does.
    """

    values: Sequence[Any] | None = None
    names: Sequence[str] | None = None
    reason: str = ""
    stderr: str = ""
    again: bool = False
    seconds: float = 0.0

    def is_reused(self, retry_failed: bool) -> bool:
        """Whether a later call takes this outcome, in place of making the run again."""
        return not (self.again or (retry_failed and self.reason))

    @property
    def pending(self) -> bool:
        """Whether the simulator was out of reach, so that nothing is known of the row."""
        return self.again and self.reason.startswith(UNANSWERED)

    @property
    def explanation(self) -> str:
        """The reason on the first line, then the end of stderr."""
        return f"{self.reason}\n{self.stderr}".strip()


def stored_curve(name: Any, curve: Any) -> dict[str, Any]:
    """A Series or a 1-D array as plain data, which a store can hold."""
    import pandas as pd  # a worker loads it only for a simulator that gives curves

    from ..core.outputs.series import checked_points

    try:
        x, y = checked_points(curve := pd.Series(curve))
    except ValueError as error:
        raise RunFailed(f"the curve {name!r} {error}") from None
    own = {key: str(curve.attrs.get(key, "")) for key in ("units", "coordinate_units")}
    return {"coordinate": str(curve.index.name or ""), "x": x.tolist(), "y": y.tolist(), **own}


def _stored_map(given: Any, values: Array) -> dict[str, Any]:
    """Its `values` as plain data, with the axes and the unit of an xarray DataArray."""
    stored = {"shape": values.shape, "y": values.ravel().tolist()}
    if not hasattr(given, "dims"):
        return stored
    axes = {
        str(dim): {
            "x": (x if x.dtype.kind in "iuf" else x.astype(str)).values.tolist(),
            "dtype": str(x.dtype),
            "units": str(x.attrs.get("units", "")),
        }
        for dim in given.squeeze().dims
        for x in [given[dim]]
    }
    return stored | {"axes": axes, "units": str(given.attrs.get("units", ""))}


def checked(values: Sequence[Any], names: Sequence[str] | None) -> Outcome:
    """The outcome of a run whose outputs are all finite."""
    for position, value in enumerate(values):
        numbers = value["y"] if isinstance(value, dict) else [value]
        for k in np.flatnonzero(~np.isfinite(numbers))[:1]:
            which = repr(names[position]) if names else position
            place = f" at {_place(value, k)}" if isinstance(value, dict) else ""
            fault = "NaN" if np.isnan(numbers[k]) else "infinite"
            raise RunFailed(f"output {which} is {fault}{place}")
    return Outcome(values, names)


def _place(stored: Mapping[str, Any], k: int) -> str:
    if "shape" in stored:
        return str([*map(int, np.unravel_index(k, stored["shape"]))])
    return f"{stored['x'][k]:g}"


def call(function: Callable[[Array], Any], row: Array) -> Outcome:
    """Call a Python simulator on one row, here and now."""
    try:
        return _returned(function(np.array(row, ndmin=2)))
    except RunFailed as failure:
        return Outcome(reason=str(failure), again=failure.again)
    except (Exception, SystemExit) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        frames = error.__traceback__ and error.__traceback__.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames))
        return Outcome(reason=reason, stderr=trace[-TAIL:].strip())


def _returned(result: Any) -> Outcome:
    names = None
    if isinstance(result, Mapping) or hasattr(result, "columns"):
        names = [key for key, _ in result.items()]
        if not isinstance(result, Mapping) and len(result) != 1:
            raise RunFailed(f"expected one number for each of {names}, got {result!r:.200}")
        own = (v if isinstance(result, Mapping) else v.iloc[0] for _, v in result.items())
        values = list(map(_named_value, names, own))
    elif (numbers := _numbers(result)).ndim > 1:
        values = [_stored_map(result, numbers)]
    else:
        values = numbers.tolist()
        if hasattr(result, "iloc"):  # a Series: one row of named outputs, or one named column
            by_index = len(values) != 1 or isinstance(result.index[0], str)
            names = list(result.index) if by_index else [result.name] * isinstance(result.name, str)
    if not values:
        raise RunFailed("the simulator returned no numbers")
    if isinstance(result, Mapping):
        names = [str(name) for name in result]
    elif names and names != list(range(len(names))):  # not pandas' default numbering
        labelled = all(isinstance(name, str) or is_number(name) for name in names)
        names = list(map(name_of, names)) if labelled else None
    else:
        names = None
    if names and len(set(names)) < len(names):
        raise RunFailed(f"the outputs' names must differ, got {names}")
    return checked(values, names)


def _named_value(name: Any, value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:  # the one run's curve
        value = value[0]
    if (numbers := _numbers(value)).size == 1:
        return numbers.item()
    if numbers.ndim > 1 and hasattr(value, "columns"):
        raise RunFailed(
            f"{name!r} is a table, which may be a map or several curves. Return a map as an array "
            "or an xarray DataArray, and each curve as a Series"
        )
    if numbers.ndim > 1 or hasattr(value, "dims"):  # xarray's curve is a map with one axis
        return _stored_map(value, numbers)
    return stored_curve(name, value if hasattr(value, "iloc") else numbers)


def _numbers(result: Any) -> Array:
    """Without its axes of length 1, such as that of the one run."""
    if result is None:
        raise RunFailed("the simulator returned None")
    array = np.asarray(unmasked(result))
    if array.dtype.kind not in "biufO" or array.squeeze().ndim > 3:
        raise RunFailed(
            f"expected real numbers on up to 3 axes, got {array.dtype} of shape {array.shape}"
        )
    return np.atleast_1d(array.astype(float).squeeze())
