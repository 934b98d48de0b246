"""Measurements of which some are known only to lie in an interval, as run-outs are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import CensoredData

from ...core.arrays import Array
from .cells import Cells

_MOST_LIMITS = 48  # censoring limits at which a likelihood is exact; it interpolates between them
_ITERATIONS = 100


def as_intervals(data: CensoredData) -> Array:
    """`(n, 2)`: the least and the greatest that each value may be. scipy has no public accessor."""
    exact, left, right = data._uncensored, data._left, data._right
    lows, highs = np.r_[exact, left - np.inf, right], np.r_[exact, left, right + np.inf]
    return np.asarray(np.r_[np.c_[lows, highs], data._interval], dtype=float)


def midpoints(intervals: Array) -> Array:
    """A number for each interval: its middle, or its one finite end."""
    return np.asarray(np.mean(intervals, axis=1, where=np.isfinite(intervals)))


@dataclass(frozen=True)
class CensoredCells(Cells):
    """`weights` measurements lie in each of the `intervals` `(m, 2)`, which may overlap.

    The cells hold their midpoints, and serve only to place bins and to scale the priors.
    """

    intervals: Array
    weights: Array

    @staticmethod
    def of_intervals(intervals: Array, low: float, high: float) -> "CensoredCells":
        cells, exact = _cells(intervals, low, high), intervals[:, :1] == intervals[:, 1:]
        own = np.c_[cells.starts, cells.ends][np.searchsorted(cells.ends[:-1], intervals[:, 0])]
        intervals = np.where(exact, own, intervals.clip(low, high))
        if (empty := intervals[:, 0] == intervals[:, 1]).any():
            raise ValueError(
                f"A value is censored at the bound {intervals[empty][0, 0]:g}, so it lies beyond "
                "it. low= and high= bound the true values, not the gauge; widen or drop them."
            )
        distinct, weights = np.unique(intervals, axis=0, return_counts=True)
        return CensoredCells(cells.starts, cells.ends, cells.counts, low, high, distinct, weights)

    def _rank(self, x: Array) -> Array:
        """A rough CDF, in counts, which rises everywhere."""
        centres, ranks = (self.starts + self.ends) / 2, np.cumsum(self.counts) - self.counts / 2
        beyond = (x - x.clip(centres[0], centres[-1])) / self.spread
        return np.asarray(np.interp(x, centres, ranks) + ranks[0] * np.arctan(beyond))

    def _coverage(self, edges: Array) -> Array:
        """`(m, bins)`: the share of each bin that lies in each interval, measured in ranks."""
        bins, (low, high) = self._rank(edges), self._rank(self.intervals).T[:, :, None]
        overlap = np.minimum(high, bins[1:]) - np.maximum(low, bins[:-1])
        return np.asarray(overlap.clip(0) / np.diff(bins).clip(1e-300))

    def _patterns(self, edges: Array) -> tuple[Array, Array]:
        """The rows of `_coverage` that differ, up to a factor and rounding, and their counts."""
        coverage = self._coverage(edges)
        coverage = np.rint(32 * coverage / coverage.max(1, keepdims=True)) / 32
        patterns, owner = np.unique(coverage, axis=0, return_inverse=True)
        return patterns, np.bincount(owner.ravel(), self.weights)

    @cached_property
    def edges(self) -> Array:
        limits = np.setdiff1d(self.intervals, np.r_[self.starts, self.ends, -np.inf, np.inf])
        step = len(limits) // _MOST_LIMITS + 1
        return np.unique(np.r_[self.summary[0], limits[::step], limits[-1:]])

    @cached_property
    def _at_edges(self) -> tuple[Array, Array]:
        return self._patterns(self.edges)

    def _observed(self, shares: Array) -> tuple[Array, Array]:
        patterns, counts = self._at_edges
        return shares @ patterns.T, counts

    def deviance(self, edges: Array, counts: Array, shares: Array) -> float:
        patterns, weights = self._patterns(np.r_[self.low, edges, self.high])
        best = _turnbull(patterns, weights, shares)
        return float(2 * weights @ np.log(patterns @ best / best.sum() / (patterns @ shares)))

    def bootstrap(
        self, edges: Array, counts: Array, prior: Array, n: int, rng: np.random.Generator
    ) -> Array:
        """The estimate under each draw of the Bayesian bootstrap's weights (Lo 1993)."""
        patterns, counts = self._patterns(edges := np.r_[self.low, edges, self.high])
        certain = counts @ (patterns * (np.count_nonzero(patterns, axis=1) == 1)[:, None])
        weights = rng.gamma(counts, size=(n, len(counts)))
        added = rng.gamma(np.where(certain, 0, np.maximum(prior, 0.1)), size=(n, len(prior)))
        # EM keeps the ratios of bins that no interval tells apart, so those are drawn too.
        start = np.diff(self._rank(edges)) * rng.gamma(2, size=added.shape)
        return _turnbull(patterns, weights, start, added)

    def excesses(self, cell: int, sign: int, edges: Array, shares: Array) -> Cells:
        """An interval that spans the threshold counts by its chance of lying beyond it."""
        cells, end = super().excesses(cell, sign, edges, shares), -1 if sign > 0 else 0
        chances = self._coverage(np.r_[self.low, edges, self.high]) * shares
        weights = self.weights * chances[:, end] / chances.sum(1)
        intervals = np.sort(sign * (self.intervals - edges[end]), axis=1).clip(0)
        kept = weights > 1e-6
        return CensoredCells(
            cells.starts, cells.ends, cells.counts, 0, cells.high, intervals[kept], weights[kept]
        )


def _cells(intervals: Array, low: float, high: float) -> Cells:
    """Around the midpoints; or between the limits, where all share a few, as of inspections."""
    values, closed = midpoints(intervals), np.isfinite(intervals).all(1)
    limits = np.unique(intervals[np.isfinite(intervals)].clip(low, high))
    if not 2 < len(limits) <= _MOST_LIMITS or (intervals[:, 0] == intervals[:, 1]).any():
        # A limit counts once, or many run-outs at it would leave the cells no spread.
        return Cells.of(np.r_[values[closed], np.unique(values[~closed])], low, high, False)
    grid = np.r_[2 * limits[0] - limits[1], limits, 2 * limits[-1] - limits[-2]].clip(low, high)
    places = limits.searchsorted(values) + np.isinf(intervals[:, 1])
    kept, counts = np.unique(places, return_counts=True)
    return Cells(grid[kept], grid[kept + 1], counts, low, high)


def _turnbull(patterns: Array, weights: Array, counts: Array, added: Array | float = 0) -> Array:
    """Turnbull's (1976) estimate of the counts in bins, by EM, with some `added` to each."""
    for _ in range(_ITERATIONS):
        counts = added + counts * ((weights / (counts @ patterns.T)) @ patterns)
    return counts
