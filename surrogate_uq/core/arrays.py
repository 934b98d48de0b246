"""The array and seed conventions of the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def unmasked(values: Any, fill: float = np.nan) -> Any:
    """`values` with `fill` for each masked entry, also inside lists, tuples and dicts.

    `np.asarray` drops a mask and exposes the fill values under it, so call this first on whatever
    a user gives or a user's function returns. Anything without a mask comes back as it is.
    """
    if isinstance(values, np.ma.MaskedArray):
        if names := values.dtype.names:
            return np.rec.fromarrays([unmasked(values[name], fill) for name in names], names=names)
        if not np.ma.is_masked(values):
            return np.asarray(values)
        data = np.asarray(values, dtype=float if values.dtype.kind in "biuf" else object)
        return np.where(np.ma.getmaskarray(values), fill, data)[()]
    if type(values) in (list, tuple):
        kinds = set(map(type, values))
        if any(issubclass(kind, list | tuple | dict | np.ma.MaskedArray) for kind in kinds):
            return type(values)(unmasked(each, fill) for each in values)
    if isinstance(values, dict) and not hasattr(values, "shape"):  # a sparse array may be a dict
        return {name: unmasked(each, fill) for name, each in values.items()}
    return values


def generator(random_state: Seed) -> np.random.Generator:
    """A generator that can spawn, from anything scikit-learn takes as `random_state`."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)


def count(name: str, value: Any, least: int = 1) -> int:
    """A whole number from an argument; `1e6` is taken as typed."""
    number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (number and np.isfinite(value) and value == int(value) and value >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def choice(name: str, value: Any, options: Any) -> None:
    """Refuse an argument that is not one of `options`."""
    if value not in tuple(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
