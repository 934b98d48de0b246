"""Distributions that scipy computes, whole or truncated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import erfcx, ndtr, ndtri

from ..core.arrays import Array
from .marginal import FURTHEST, Marginal

_CLOSED_FORM = {
    "expon", "gumbel_l", "gumbel_r", "laplace", "logistic", "loguniform", "triang", "weibull_min",
}  # fmt: skip
_MAX_SCORE = 5.5  # the spline covers scores up to here; rarer points are inverted exactly


def _lognormal(z: Array, s: float, loc: float = 0.0, scale: float = 1.0) -> Array:
    """At normal scores, with the parameters of `scipy.stats.lognorm`."""
    return np.asarray(np.exp(s * z) * scale + loc)


class SplinedMarginal(Marginal):
    """A distribution with a slow inverse CDF, sampled through a spline of its quantiles."""

    @cached_property
    def _spline(self) -> CubicSpline | None:
        """None where the spline misses the points between its knots, as at a gap or a kink."""
        z = np.linspace(-_MAX_SCORE, _MAX_SCORE, 2001)
        tail = stats.norm.sf(abs(z))
        x = np.r_[self.ppf(tail[z <= 0]), self.isf(tail[z > 0])]
        if self.discrete or not np.isfinite(x).all():
            return None
        miss = abs(CubicSpline(z[::2], x[::2])(z) - x)
        allowed = 1e-7 * (x[1200] - x[800] + abs(x - x[1000]))
        return CubicSpline(z, x) if (miss <= allowed).all() else None

    def _below(self, x: Any) -> Array:
        return self.cdf(np.subtract(x, 0.5))  # scipy's discrete distributions lie on the integers

    def _check(self, median: Any) -> None:
        if np.ndim(median) or not np.isfinite(median):
            raise ValueError(f"{self!r} is not one valid distribution; check its parameters.")

    def draw(self, u: Array) -> Array:
        if self._spline is None:
            return self.ppf(u)
        z = ndtri(u)
        x, far = self._spline(z), abs(z) > _MAX_SCORE
        if far.any():
            x[far] = self.ppf(u[far])
        return np.clip(x, *self.support())


@dataclass(eq=False, repr=False)
class ScipyMarginal(SplinedMarginal):
    """A frozen `scipy.stats` distribution."""

    frozen: Any
    text: str = ""
    moments: tuple[float, float] | None = None  # scipy's own lose digits where std << mean

    def __post_init__(self) -> None:
        self.discrete = isinstance(self.frozen.dist, stats.rv_discrete)
        self._check(self.ppf(0.5))

    def ppf(self, u: Any) -> Array:
        values = np.asarray(self.frozen.ppf(u), dtype=float)
        return np.maximum(values, self.support()[0]) if self.discrete else values

    def isf(self, q: Any) -> Array:
        return super().isf(q) if self.discrete else np.asarray(self.frozen.isf(q))

    # Far from the bulk, scipy's Gumbel and Weibull overflow on the way to the right 0 or 1.
    @np.errstate(over="ignore")
    def cdf(self, x: Any) -> Array:
        return np.asarray(self.frozen.cdf(x))

    @np.errstate(over="ignore")
    def sf(self, x: Any) -> Array:
        return np.asarray(self.frozen.sf(x))

    @np.errstate(over="ignore")
    def pdf(self, x: Any) -> Array:
        return np.asarray(self.frozen.pmf(x) if self.discrete else self.frozen.pdf(x))

    def support(self) -> tuple[float, float]:
        return self._support

    @cached_property
    def _support(self) -> tuple[float, float]:
        low, high = self.frozen.support()
        return float(low), float(high)

    def mean(self) -> float:
        return self._moments[0]

    def std(self) -> float:
        return self._moments[1]

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return self.moments or (float(self.frozen.mean()), float(self.frozen.std()))

    @property
    def _family(self) -> str:
        family = self.frozen.dist  # a user's own distribution may bear the name of one of scipy's
        is_scipys = type(family).__module__.startswith("scipy.stats._continuous_distns")
        return str(family.name) if is_scipys else ""

    def from_normal(self, z: Any) -> Array:
        # Markov chains call this on small batches, where scipy's checks cost more than the work.
        match self._family:
            case "uniform":
                return np.asarray(self.draw(ndtr(np.maximum(z, -FURTHEST))))
            case "norm":
                return np.asarray(self.mean() + self.std() * np.clip(z, -FURTHEST, FURTHEST))
        return super().from_normal(z)

    def draw(self, u: Array) -> Array:
        match self._family:
            case "uniform":
                low, high = self.support()
                return low + (high - low) * u
            case "norm":
                return self.mean() + self.std() * ndtri(u)
            case "lognorm":
                return _lognormal(ndtri(u), *self.frozen.args, **self.frozen.kwds)
            case name if name in _CLOSED_FORM:
                return self.ppf(u)
        return super().draw(u)

    def __repr__(self) -> str:
        named = [f"{name}={value}" for name, value in self.frozen.kwds.items()]
        arguments = ", ".join([*map(str, self.frozen.args), *named])
        return self.text or f"{self.frozen.dist.name}({arguments})"


def wald_tails(t: Array, root: Array | float) -> tuple[Array, Array]:
    """The inverse Gaussian's CDF Φ(a) + exp(2φ) Φ(-b) and its rest (Chhikara and Folks 1989).

    `t` is log(x / mean), and `root` is √φ = mean / std.
    """
    a, b = 2 * root * np.sinh(t / 2), 2 * root * np.cosh(t / 2)
    second = np.exp(-(a**2) / 2) * erfcx(b / np.sqrt(2)) / 2
    return ndtr(a) + second, np.maximum(ndtr(-a) - second, 0)


class WaldMarginal(ScipyMarginal):
    """The inverse Gaussian. scipy's quantiles stall if it is narrow, and fail in its tails."""

    def ppf(self, u: Any) -> Array:
        return self._invert(np.asarray(u, dtype=float), 1 - np.asarray(u, dtype=float))

    def isf(self, q: Any) -> Array:
        return self._invert(1 - np.asarray(q, dtype=float), np.asarray(q, dtype=float))

    def _invert(self, below: Array, above: Array) -> Array:
        """Bisection in t = log(x / mean)."""
        t = np.zeros(below.shape)
        for step in 32 * 0.5 ** np.arange(60):
            lower, upper = wald_tails(t, self.mean() / self.std())
            t += np.where(np.where(below < above, lower < below, upper > above), step, -step)
        cases = [(below > 0) & (above > 0), below == 0, above == 0]
        return np.select(cases, [self.mean() * np.exp(t), 0.0, np.inf], np.nan)


def _restore_normals(variable: Any) -> None:
    """Give back its class to each `Normal(mu=, sigma=)` in a variable that was copied or pickled.

    A copy calls `Normal.__new__` without arguments, which in scipy 1.17 makes a `StandardNormal`.
    That holds the parameters but ignores them, with no error.
    """
    if type(variable).__name__ == "StandardNormal" and variable._original_parameters:
        variable.__class__ = stats.Normal
        variable.reset_cache()  # it holds methods of the wrong class
    for held in vars(variable).values():
        for part in held if isinstance(held, list | tuple) else [held]:
            if hasattr(part, "icdf"):
                _restore_normals(part)


@dataclass(eq=False, repr=False)
class NewScipyMarginal(SplinedMarginal):
    """A random variable of scipy's newer kind, such as `stats.Normal()`."""

    variable: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _restore_normals(self.variable)

    def __post_init__(self) -> None:
        _restore_normals(self.variable)
        self._check(self.variable.icdf(0.5))
        kinds = type(self.variable).__mro__  # scipy does not export this base class
        self.discrete = any(kind.__name__ == "DiscreteDistribution" for kind in kinds)

    def ppf(self, u: Any) -> Array:
        # A Mixture's root finder stops at some finite point for 0 and 1.
        return np.select([np.equal(u, 0), np.equal(u, 1)], self.support(), self.variable.icdf(u))

    def isf(self, q: Any) -> Array:
        return super().isf(q) if self.discrete else np.asarray(self.variable.iccdf(q))

    def cdf(self, x: Any) -> Array:
        return np.asarray(self.variable.cdf(np.floor(x) if self.discrete else x))

    def sf(self, x: Any) -> Array:
        return np.asarray(self.variable.ccdf(np.floor(x) if self.discrete else x))

    def pdf(self, x: Any) -> Array:
        return np.asarray(self.variable.pmf(x) if self.discrete else self.variable.pdf(x))

    def support(self) -> tuple[float, float]:
        low, high = self.variable.support()
        return float(low), float(high)

    def mean(self) -> float:
        return float(self.variable.mean())

    def std(self) -> float:
        return float(self.variable.standard_deviation())

    def __repr__(self) -> str:
        return str(self.variable)


@dataclass(eq=False, repr=False)
class Truncated(SplinedMarginal):
    """`base`, given that it lies between `low` and `high`."""

    base: Marginal
    low: float
    high: float
    text: str = ""

    def __post_init__(self) -> None:
        if not self._mass > 1e-300:
            raise ValueError(f"{self!r} has no probability between low and high.")

    def _between(self, a: Any, b: Any) -> Array:
        """The base distribution's mass from `a` to `b`, from whichever tail keeps the digits."""
        base = self.base
        return np.where(base.cdf(a) < 0.5, base.cdf(b) - base.cdf(a), base.sf(a) - base.sf(b))

    @cached_property
    def _mass(self) -> float:
        return float(self._between(self.low, self.high))

    def _invert(self, share_below: Array, share_above: Array) -> Array:
        below = self.base.cdf(self.low) + share_below * self._mass
        above = self.base.sf(self.high) + share_above * self._mass
        lower, x = below < above, np.empty(np.shape(below))
        x[lower], x[~lower] = self.base.ppf(below[lower]), self.base.isf(above[~lower])
        return np.clip(x, self.low, self.high)

    def ppf(self, u: Any) -> Array:
        return self._invert(np.asarray(u), 1 - np.asarray(u))

    def isf(self, q: Any) -> Array:
        return self._invert(1 - np.asarray(q), np.asarray(q))

    def cdf(self, x: Any) -> Array:
        return self._between(self.low, np.clip(x, self.low, self.high)) / self._mass

    def sf(self, x: Any) -> Array:
        return self._between(np.clip(x, self.low, self.high), self.high) / self._mass

    def pdf(self, x: Any) -> Array:
        return self.base.pdf(x) * (np.clip(x, self.low, self.high) == x) / self._mass

    def support(self) -> tuple[float, float]:
        low, high = self.base.support()
        return float(max(low, self.low)), float(min(high, self.high))

    def __repr__(self) -> str:
        return self.text
