"""Measurements as counts in cells, which serves exact, rounded and very many values alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.arrays import Array

FAR = 37.0  # the largest normal score whose tail probability is a float
_ORDER_STATISTICS = 24  # in a likelihood; they hold nearly all the Fisher information


@dataclass(frozen=True)
class Cells:
    """`counts` measurements lie between each of the rising `starts` and its end."""

    starts: Array
    ends: Array
    counts: Array
    low: float
    high: float

    @staticmethod
    def of(values: Array, low: float, high: float, whole: bool) -> "Cells":
        """Where values repeat, they are taken as rounded to the least step between them."""
        distinct, counts = np.unique(values, return_counts=True)
        apart = np.diff(distinct) > 1e-13 * abs(distinct[1:])  # 0.1 + 0.2 repeats 0.3
        firsts = np.flatnonzero(np.r_[True, apart])
        distinct, counts = distinct[firsts], np.add.reduceat(counts, firsts)
        if len(distinct) == 1:
            raise ValueError(
                f"All {len(values)} values are {distinct[0]:g}, so they show no spread. Give a "
                "fixed input as a plain number, or give a distribution as wide as the gauge's step."
            )
        steps = np.diff(distinct)
        if whole:
            half, low, high = 0.5, np.ceil(low) - 0.5, np.floor(high) + 0.5
        elif counts.max() > 1:
            half = steps.min() / 2
        else:
            half = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]]) / 100
        starts, ends = np.clip([distinct - half, distinct + half], low, high)
        return Cells(starts, ends, counts, low, high)

    @cached_property
    def n(self) -> int:
        return int(self.counts.sum())

    def quantile(self, p: Array | float) -> Array:
        """With the values that share a cell spread evenly across it."""
        totals = np.cumsum(self.counts)
        cell = np.searchsorted(totals, np.multiply(p, self.n))
        short = (totals[cell] - np.multiply(p, self.n)) / self.counts[cell]
        return np.asarray(
            self.ends[cell] - short.clip(0.01, 0.99) * (self.ends - self.starts)[cell]
        )

    @cached_property
    def sigma_points(self) -> Array:
        """The median, and the points that would be a standard deviation from it if normal."""
        return self.quantile(ndtr([-1.0, 0.0, 1.0]))

    @cached_property
    def spread(self) -> float:
        return float(np.ptp(self.sigma_points) / 2)

    def at_ranks(self, shares: Array) -> Array:
        """The distinct cells that hold the values with these shares of all values below them."""
        return np.unique(np.searchsorted(np.cumsum(self.counts), shares * (self.n - 1) + 0.5))

    def grouped(self, kept: Array) -> tuple[Array, Array]:
        """Edges from `low` to `high` around the `kept` cells, and the counts between them."""
        totals = np.cumsum(self.counts)
        edges = np.c_[self.starts[kept], self.ends[kept]].ravel()
        below = np.c_[totals[kept] - self.counts[kept], totals[kept]].ravel()
        return np.r_[self.low, edges, self.high], np.diff(np.r_[0, below, self.n])

    @cached_property
    def summary(self) -> tuple[Array, Array]:
        """`grouped` at order statistics that lie closer together in the tails."""
        if len(self.counts) <= _ORDER_STATISTICS:
            return self.grouped(np.arange(len(self.counts)))
        levels = ndtr(np.linspace(-1, 1, _ORDER_STATISTICS) * -ndtri(1 / self.n))
        return self.grouped(self.at_ranks((levels - levels[0]) / np.ptp(levels)))

    @property
    def edges(self) -> Array:
        """The points at which `log_likelihood` needs a distribution."""
        return self.summary[0]

    def log_likelihood(self, scores: Array) -> Array:
        """Of distributions with these scores `(k, edges)`, truncated to the bounds."""
        shares = masses(scores)
        with np.errstate(divide="ignore", invalid="ignore"):
            chances, counts = self._observed(shares / shares.sum(1, keepdims=True))
            return np.nan_to_num(np.log(chances) @ counts, nan=-np.inf, neginf=-np.inf)

    def _observed(self, shares: Array) -> tuple[Array, Array]:
        """The probability of each outcome that was seen, and how often it was."""
        counts = self.summary[1]
        return shares[:, counts > 0], counts[counts > 0]

    def deviance(self, edges: Array, counts: Array, shares: Array) -> float:
        """Of these `shares` of the bins between `edges`, which hold `counts` of the cells."""
        return float(2 * counts @ np.log(counts / (self.n * shares)))

    def bootstrap(
        self, edges: Array, counts: Array, prior: Array, n: int, rng: np.random.Generator
    ) -> Array:
        """`(n, bins)`: draws of the bins' shares, up to a factor. An empty bin holds `prior`."""
        return rng.gamma(np.maximum(counts, prior), size=(n, len(counts)))

    def excesses(self, cell: int, sign: int, edges: Array, shares: Array) -> "Cells":
        """The distances beyond the outermost of the `edges`, from `cell` on up or down (`sign`)."""
        outer, threshold = slice(cell, None, sign), edges[-1 if sign > 0 else 0]
        starts, ends = np.sort(sign * (np.array([self.starts, self.ends])[:, outer] - threshold), 0)
        farthest = self.high - threshold if sign > 0 else threshold - self.low
        return Cells(starts, ends, self.counts[outer], 0, farthest)


def masses(scores: Array) -> Array:
    """The probabilities between rising normal scores along the last axis, right in both tails."""
    upper = scores > 0
    signed = np.where(upper, -1, 1) * ndtr(-abs(scores))
    return np.maximum(np.diff(signed) + np.diff(upper), 0)


def score(below: Array, above: Array) -> Array:
    """The normal score of a point, from the smaller of the probabilities on its two sides."""
    return np.where(below < above, 1, -1) * ndtri(np.minimum(below, above)).clip(-FAR, 0)


def scores_between(shares: Array) -> Array:
    """The normal scores at the inner edges of cells with these shares, along the last axis."""
    shares = shares / shares.sum(-1, keepdims=True)
    return score(np.cumsum(shares, -1)[..., :-1], np.cumsum(shares[..., ::-1], -1)[..., -2::-1])
