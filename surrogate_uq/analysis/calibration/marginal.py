"""One input's posterior, as a map of its prior's normal scores."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.arrays import Array
from ...inputs.marginal import Marginal
from ...inputs.measured.cells import masses, scores_between
from ...sampling.resampling import resample

_CHECKED = 5.2  # the score of 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class Updated(Marginal):
    """Its normal score is piecewise linear in the prior's: `scores` at rising `knots`.

    The prior's bounds therefore hold.
    """

    prior: Marginal
    knots: Array
    scores: Array
    rarest: float = field(default=0.0, kw_only=True)

    @staticmethod
    def of(prior: Marginal, knots: Array, scores: Array, rarest: float) -> "Updated":
        """Beyond the checked scores the slope is at least 1: no tail outweighs the prior's."""
        steps, unchecked = np.diff(knots), np.minimum(abs(scores[1:]), abs(scores[:-1])) > _CHECKED
        held = np.r_[0, np.where(unchecked, np.minimum(steps, np.diff(scores)), steps).cumsum()]
        middle = abs(scores).argmin()
        return Updated(prior, held - held[middle] + knots[middle], scores, rarest=rarest)

    @property
    def measurements(self) -> int:  # type: ignore[override]
        return self.prior.measurements

    def plausible(self, n: int, rng: np.random.Generator) -> list[Marginal]:
        """The posteriors under draws of a measured prior, resampled by their evidence."""
        if not self.measurements:
            return [self] * n
        edges = self.prior.from_normal(self.knots)

        def cells(scores: Array) -> Array:
            return masses(np.r_[-np.inf, scores, np.inf]) + 1e-300

        likelihood = cells(self.scores) / cells(self.prior.to_normal(edges)).clip(1e-30)
        shares = likelihood * [
            cells(marginal.to_normal(edges)) for marginal in self.prior.plausible(n, rng)
        ]
        picked = resample(shares.sum(1), n)
        drawn = scores_between(shares[rng.permutation(picked)])
        return [_Drawn(self.prior, self.knots, scores, self) for scores in drawn]

    def from_normal(self, z: Any) -> Array:
        return self.prior.from_normal(np.interp(z, self.scores, self.knots))

    def _score(self, x: Any) -> Array:
        before = self.prior.to_normal(x)
        return np.asarray(np.interp(before, self.knots, self.scores, left=-np.inf, right=np.inf))

    def ppf(self, u: Any) -> Array:
        return self.from_normal(ndtri(u))

    def isf(self, q: Any) -> Array:
        return self.from_normal(-ndtri(q))

    def cdf(self, x: Any) -> Array:
        return np.asarray(ndtr(self._score(x)))

    def sf(self, x: Any) -> Array:
        return np.asarray(ndtr(-self._score(x)))

    def pdf(self, x: Any) -> Array:
        before = self.prior.to_normal(x)
        after = np.interp(before, self.knots, self.scores, left=np.inf, right=np.inf)
        slopes = np.diff(self.scores) / np.diff(self.knots).clip(1e-300)
        slope = slopes[np.searchsorted(self.knots[1:-1], before)]
        return np.asarray(self.prior.pdf(x) * slope * np.exp((before**2 - after**2) / 2))

    def support(self) -> tuple[float, float]:
        return self.prior.support()

    def __repr__(self) -> str:
        low, median, high = self.ppf([0.025, 0.5, 0.975])
        return f"a posterior with median {median:.4g}, and 95% from {low:.4g} to {high:.4g}"


@dataclass(frozen=True, eq=False, repr=False)
class _Drawn(Updated):
    """Another prior multiplies the joint posterior by a function of this input alone.

    So a copula is still read at the `posterior`'s scores, and cancels in a ratio of densities.
    """

    posterior: Updated

    def to_normal(self, x: Any, spread: np.random.Generator | None = None) -> Array:
        return self.posterior.to_normal(x)
