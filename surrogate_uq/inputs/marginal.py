"""The interface of a one-dimensional distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ..core.arrays import Array, Seed, generator
from ..sampling.cube import EDGE
from .sample import InputSample

FURTHEST = -ndtri(1e-300)  # the normal score of a value at the end of a distribution's range


class Marginal(ABC):
    """The distribution of one input. Methods are named as in scipy, and keep the shape."""

    discrete = False
    mixed = False  # continuous, but single values may have a probability of their own
    epistemic = False
    measurements = 0  # that it was learned from; 0 for a distribution that is taken as known
    rarest = 0.0  # the least probability that it gives accurately, if it approximates a posterior
    source: tuple[InputSample, int] | None = None  # the sample and column that it stands for
    fault = ""  # a warning, where it does not fit its measurements
    inferred = ""  # how its measurements were read, where that was not stated

    @abstractmethod
    def ppf(self, u: Any) -> Array:
        """The quantiles at probabilities `u`."""

    @abstractmethod
    def cdf(self, x: Any) -> Array:
        """The probabilities of values at or below `x`."""

    def isf(self, q: Any) -> Array:
        """The values exceeded with probabilities `q`."""
        return self.ppf(1 - np.maximum(q, EDGE))

    def sf(self, x: Any) -> Array:
        """The probabilities of values above `x`."""
        return 1 - self.cdf(x)

    def pdf(self, x: Any) -> Array:
        """The density, from the slope of the CDF."""
        step = 1e-4 * float(np.ptp(self.ppf(np.array([0.1, 0.9])))) or 1.0
        return abs(self.cdf(np.add(x, step)) - self.cdf(np.subtract(x, step))) / (2 * step)

    def draw(self, u: Array) -> Array:
        """`ppf` for many points strictly inside (0, 1), by the quickest accurate route."""
        return self.ppf(u)

    def from_normal(self, z: Any) -> Array:
        """The values at standard normal scores, accurate in both tails."""
        z = np.asarray(z, dtype=float)
        tail, x = np.maximum(ndtr(-abs(z)), 1e-300), np.empty(z.shape)
        if (far := z > 4).any():
            x[far] = self.isf(tail[far])
        x[~far] = self.draw(np.where(z > 0, 1 - tail, tail)[~far])
        return x

    def to_normal(self, x: Any, spread: np.random.Generator | None = None) -> Array:
        """The standard normal scores of values; an atom maps to the middle of its mass.

        With `spread`, equal values are spaced evenly across their atom's mass, in random order.
        """
        below, above = self.cdf(x), self.sf(x)
        if self.discrete or self.mixed:
            before, position = self._below(x), 0.5 if spread is None else _tie_positions(x, spread)
            below = before + (below - before) * position
            above = 1 - below
        score = ndtri(np.clip(np.minimum(below, above), 1e-300, 0.5))
        return np.where(below <= above, score, -score)

    def _below(self, x: Any) -> Array:
        """The probabilities of values strictly below `x`."""
        return self.cdf(np.nextafter(x, -np.inf))

    @property
    def integer(self) -> bool:
        """Whether the values are counts, which a Python function gets as `int`."""
        return self.discrete and float(self.ppf(0.5)).is_integer()

    def support(self) -> tuple[float, float]:
        """The least and the greatest possible value."""
        low, high = self.ppf(np.array([0.0, 1.0]))
        return float(low), float(high)

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """Quadrature nodes and weights: the trapezoid rule in its normal scores."""
        z, weights = normal_rule(8, 1601)
        return self.from_normal(z), weights

    def mean(self) -> float:
        """The expected value."""
        x, weights = self.nodes
        middle = x[len(x) // 2]
        return float(middle + weights @ (x - middle))

    def std(self) -> float:
        """The standard deviation."""
        x, weights = self.nodes
        return float(np.sqrt(weights @ (x - self.mean()) ** 2))

    def plausible(self, n: int, rng: np.random.Generator) -> list["Marginal"]:
        """`n` draws of the distribution itself, from its posterior."""
        return [self] * n

    def evaluator(self, x: Array) -> Callable[[Any], tuple[Array, Array]]:
        """From itself, or one of its `plausible` draws, to the log densities and scores at `x`."""
        values, rows = np.unique(x, return_inverse=True)  # a table finds sorted values faster
        return lambda draw: (np.log(draw.pdf(values))[rows], draw.to_normal(values)[rows])

    @property
    def tamed(self) -> "Marginal":
        """With normal tails beyond its measurements, in place of the long predictive ones.

        Quadrature nodes and widened designs would else lie far outside the data.
        """
        return self

    def rvs(self, size: int = 1, random_state: Seed = None) -> Array:
        """Independent draws."""
        return self.draw(generator(random_state).random(size).clip(EDGE, 1 - EDGE))


def normal_rule(half_width: float, n: int) -> tuple[Array, Array]:
    """The trapezoid rule for the standard normal distribution: `n` scores, and their weights."""
    z = np.linspace(-half_width, half_width, n)
    weights = np.exp(-(z**2) / 2)
    return z, weights / weights.sum()


def _tie_positions(x: Array, rng: np.random.Generator) -> Array:
    """For each value, (i + 1/2) / k, where it comes i-th in a shuffle of the k equal to it."""
    order = np.lexsort((rng.random(len(x)), x))
    _, first, counts = np.unique(x[order], return_index=True, return_counts=True)
    places = np.empty(len(x))
    places[order] = (np.arange(len(x)) - first.repeat(counts) + 0.5) / counts.repeat(counts)
    return places
