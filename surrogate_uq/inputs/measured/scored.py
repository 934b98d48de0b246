"""A distribution given by its normal scores at knots."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.arrays import Array
from ..marginal import FURTHEST, Marginal
from .cells import masses


@dataclass(frozen=True, eq=False, repr=False)
class Scored(Marginal):
    """The normal score Φ⁻¹(F(x)) is linear between its `scores` at increasing `knots`.

    The knots span all but about 1e-17 of each tail. If `whole`, the values are then rounded.
    """

    knots: Array
    scores: Array
    low: float
    high: float
    whole: bool

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.whole

    def from_normal(self, z: Any) -> Array:
        x = np.interp(z, self.scores, self.knots)
        return np.asarray(np.clip(np.rint(x) + 0.0 if self.whole else x, self.low, self.high))

    def _score(self, x: Any) -> Array:
        x = np.floor(x) + 0.5 if self.whole else x
        return np.asarray(np.interp(x, self.knots, self.scores, left=-np.inf, right=np.inf))

    def to_normal(self, x: Any, spread: np.random.Generator | None = None) -> Array:
        if self.whole:
            return super().to_normal(x, spread)
        return np.asarray(self._score(x).clip(-FURTHEST, FURTHEST))

    def _quantile(self, z: Array) -> Array:
        return np.select([z == -np.inf, z == np.inf], self.support(), self.from_normal(z))

    def ppf(self, u: Any) -> Array:
        return self._quantile(ndtri(u))

    def isf(self, q: Any) -> Array:
        return self._quantile(-ndtri(q))

    def draw(self, u: Array) -> Array:
        return self.from_normal(ndtri(u))

    def cdf(self, x: Any) -> Array:
        return np.asarray(ndtr(self._score(x)))

    def sf(self, x: Any) -> Array:
        return np.asarray(ndtr(-self._score(x)))

    def pdf(self, x: Any) -> Array:
        if self.whole:
            ends = np.stack([self._score(np.ceil(x) - 1), self._score(x)], axis=-1)
            return masses(ends)[..., 0]
        slopes = np.diff(self.scores) / np.diff(self.knots)
        slope = slopes[np.searchsorted(self.knots[1:-1], x)]
        return np.asarray(slope * np.exp(-(self._score(x) ** 2) / 2) / np.sqrt(2 * np.pi))

    def evaluator(self, x: Array) -> Callable[[Any], tuple[Array, Array]]:
        if self.whole:
            return super().evaluator(x)
        # The draws share the knots, so the values are located among those only once.
        cell, widths = np.searchsorted(self.knots[1:-1], x), np.diff(self.knots)
        offset = x - self.knots[cell]
        beyond = np.select([x < self.knots[0], x > self.knots[-1]], [-np.inf, np.inf])

        def evaluate(draw: Scored) -> tuple[Array, Array]:
            slopes = np.diff(draw.scores) / widths
            z = draw.scores[cell] + slopes[cell] * offset + beyond
            return np.log(slopes / np.sqrt(2 * np.pi))[cell] - z**2 / 2, z

        return evaluate

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def __repr__(self) -> str:
        low, median, high = self.ppf([0.05, 0.5, 0.95])
        # A run store's fingerprint holds this text, so it must not change.
        return f"a law with median {median:.4g}, and 90% from {low:.4g} to {high:.4g}"
