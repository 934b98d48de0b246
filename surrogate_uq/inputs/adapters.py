"""Whatever a user gives for an input, as a `Law`."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from ..core.arrays import Array
from .continuous import ScipyLaw, SplinedLaw
from .law import EDGE, Law
from .tabulated import Atoms, constant


def is_chaospy(value: Any) -> bool:
    """Whether `value` is a chaospy distribution, told without importing chaospy."""
    return any(kind.__module__.startswith("chaospy.") for kind in type(value).__mro__)


@dataclass(eq=False, repr=False)
class NewScipyLaw(SplinedLaw):
    """A random variable of scipy's newer kind, such as `stats.Normal()`."""

    variable: Any

    def __post_init__(self) -> None:
        median = self.variable.icdf(0.5)
        if np.ndim(median) or not np.isfinite(median):
            raise ValueError(f"{self!r} is not one valid law; check its parameters.")
        self.discrete = bool(self.variable.cdf(median) > 0.5 + 1e-7)

    def ppf(self, u: Any) -> Array:
        return np.asarray(self.variable.icdf(u), dtype=float)

    def isf(self, q: Any) -> Array:
        return super().isf(q) if self.discrete else np.asarray(self.variable.iccdf(q))

    def cdf(self, x: Any) -> Array:
        return np.asarray(self.variable.cdf(np.floor(x) if self.discrete else x))

    def sf(self, x: Any) -> Array:
        return super().sf(x) if self.discrete else np.asarray(self.variable.ccdf(x))

    def __repr__(self) -> str:
        return str(self.variable)


@dataclass(eq=False, repr=False)
class ChaospyLaw(SplinedLaw):
    """A one-dimensional chaospy distribution."""

    distribution: Any

    def ppf(self, u: Any) -> Array:
        inside = np.clip(np.ravel(u), EDGE, 1 - EDGE)
        return np.reshape(self.distribution.inv(inside) if inside.size else inside, np.shape(u))

    def cdf(self, x: Any) -> Array:
        return np.reshape(self.distribution.fwd(np.ravel(x).astype(float)), np.shape(x))

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        return super().support()

    def support(self) -> tuple[float, float]:
        return self._bounds

    def __repr__(self) -> str:
        return str(self.distribution)


def _on_integers(low: float, high: float, cdf: Any) -> Atoms:
    values = np.arange(np.ceil(low), np.floor(high) + 1)
    shares = np.diff(cdf(values), prepend=0.0).clip(0)
    return Atoms(values, shares / shares.sum())


def as_law(value: Any) -> Law:
    """The `Law` of a scipy or chaospy distribution, a number, or one of this package's laws."""
    if isinstance(value, Law):
        return value
    if isinstance(value, Real):
        return constant(float(value))
    if isinstance(value, stats.rv_continuous | stats.rv_discrete):
        if value.numargs:
            raise ValueError(f"scipy.stats.{value.name} needs its parameters: {value.shapes}.")
        return ScipyLaw(value())
    if hasattr(value, "dist") and hasattr(value, "ppf"):
        return ScipyLaw(value)
    if hasattr(value, "icdf"):
        law = NewScipyLaw(value)
        if law.discrete:
            low, high = law.ppf(np.array([1e-15, 1 - 1e-15]))
            return _on_integers(low, high, law.cdf)
        return law
    if is_chaospy(value):
        if len(value) != 1:
            raise ValueError("a joint chaospy distribution must be the whole of Inputs(...).")
        if value.interpret_as_integer:
            # chaospy spreads the mass of an integer k over k - 1/2 to k + 1/2.
            return _on_integers(value.lower[0], value.upper[0], lambda k: value.fwd(k + 0.5))
        return ChaospyLaw(value)
    raise TypeError(
        "expected a law such as normal(mean=, std=), a scipy or chaospy distribution, a number, "
        f"Interval, Categorical or observed(values); got {type(value).__name__}."
    )
