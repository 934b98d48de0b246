"""The copula of a large sample: every draw is one of its rows, so any shape is kept exactly."""

import zlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from ...core.arrays import Array
from ...sampling.cube import EDGE
from ..copula import Copula, DependentCopula, as_correlation
from ..marginal import Marginal

# With more columns or fewer rows, the nearest row is too far to stand for a conditional draw.
_MOST_CONDITIONED = 4
_FEWEST_CONDITIONED = 1000
_NEIGHBOURS = 4


class EmpiricalCopula(DependentCopula):
    """The rows' marginal `scores` `(n, d)`, with `weights` that are equal by default.

    A k-d tree bisects the rows recursively, and the unit cube with them. Each row so owns a cell
    whose volume is its probability, near those of similar rows, and points that fill the cube
    evenly pick rows that fill the sample evenly.
    """

    def __init__(self, scores: Array, weights: Array | None = None) -> None:
        super().__init__(scores.shape[1])
        self.scores, self.rows = scores, len(scores)
        self.weights = np.ones(len(scores)) if weights is None else weights
        self._searches: dict[bytes, tuple[KDTree, Array]] = {}

    @cached_property
    def ranks(self) -> Array:  # type: ignore[override]
        return as_correlation(np.cov(ndtr(self.scores).T, aweights=self.weights))

    def take(self, columns: Array) -> Copula:
        return EmpiricalCopula(self.scores[:, columns], self.weights)

    @cached_property
    def _tree(self) -> tuple[Array, Array]:
        """The rows in the order of the leaves, and the column that parts leaf i from leaf i - 1."""
        n, ranks = self.rows, rankdata(self.scores, "min", axis=0).astype(np.int64)
        order, parting, starts = np.arange(n), np.zeros(n, dtype=int), np.zeros(1, dtype=int)
        while len(starts) < n:
            sizes, own = np.diff(starts, append=n), ranks[order]
            widest = (np.maximum.reduceat(own, starts) - np.minimum.reduceat(own, starts)).argmax(1)
            keys = starts.repeat(sizes) * (n + 1) + own[np.arange(n), widest.repeat(sizes)]
            order, middles = order[keys.argsort(kind="stable")], (starts + sizes // 2)[sizes > 1]
            parting[middles], starts = widest[sizes > 1], np.sort(np.r_[starts, middles])
        return order, parting

    def _descend(self, n: int, unit: Array | None, leaves: Array | None) -> tuple[Array, ...]:
        """The leaves of points of the cube, or given leaves, with their cells' corner and size."""
        rows, low = np.arange(n), np.zeros((n, len(self.pairs)))
        size = np.ones_like(low)
        start, count = np.zeros(n, dtype=int), np.full(n, self.rows)
        before = np.r_[0, self.weights[self._tree[0]].cumsum()]
        for _ in range((self.rows - 1).bit_length()):
            half = count // 2  # at a leaf it is 0, and the step to the right changes nothing
            at = rows, self._tree[1][start + half]
            corner, whole, passed = low[at], size[at], before[start]
            left = whole * (before[start + half] - passed) / (before[start + count] - passed)
            right = start + half <= leaves if unit is None else unit[at] >= corner + left
            low[at], size[at] = corner + right * left, np.where(right, whole - left, left)
            start, count = start + right * half, np.where(right, count - half, half)
        return start, low, size

    def to_marginal(self, independent: Array) -> Array:
        leaves = self._descend(len(independent), ndtr(independent), None)[0]
        return self.scores[self._tree[0][leaves]]

    @cached_property
    def _neighbours(self) -> KDTree:
        return KDTree(self.scores[self._tree[0]])

    def to_independent(self, marginal: Array) -> Array:
        """A point in the cell of the nearest row."""
        _, low, size = self._descend(len(marginal), None, self._neighbours.query(marginal)[1])
        return ndtri(np.clip(low + size * ndtr(marginal.clip(-5, 5)), EDGE, 1 - EDGE))

    def log_density(self, marginal: Array) -> Array:
        raise ValueError(
            "Inputs.from_samples gives a sample's own rows, which have no density. Use a method "
            "that only samples the inputs, or learn a smooth distribution with Inputs.from_data."
        )

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        rows, owner = np.unique(self.scores, axis=0, return_inverse=True)
        return rows, np.bincount(owner.ravel(), self.weights)

    def exchange(self, a: Array, b: Array, turns: Array, steps: int) -> Array:
        d, n = len(self.pairs), len(self._distinct[0])
        if d > _MOST_CONDITIONED or n < _FEWEST_CONDITIONED:
            raise ValueError(
                "Shapley effects need each input's distribution given the others. A sample shows "
                f"it for up to {_MOST_CONDITIONED} inputs, from {_FEWEST_CONDITIONED:,} different "
                f"rows; this one has {d} and {n:,}. Put its inputs in one of groups=, or learn a "
                "copula of it with Inputs.from_data."
            )
        scores = super().exchange(a, b, turns, steps)
        masks = (turns < np.arange(steps)[:, None, None]) @ 2 ** np.arange(d)
        chance = np.random.default_rng(zlib.crc32(a.tobytes())).random(scores.shape[:-1])
        for mask in np.setdiff1d(masks, [0, 2**d - 1]):
            given, (step, row) = mask >> np.arange(d) & 1 == 1, np.nonzero(masks == mask)
            sources = np.r_[b[row], a[row]]
            found = self._given(sources, given, chance[:, step, row].ravel())
            scores[:, step, row] = found.reshape(2, -1, d)
        return scores

    def _given(self, rows: Array, given: Array, chance: Array) -> Array:
        """`rows` with the columns not `given` drawn anew.

        They come from another row that is near in the given ones (Broto, Bachoc and Depecker 2020),
        moved along the linear regression by what distance remains.
        """
        known, counts = self._distinct
        if (key := given.tobytes()) not in self._searches:
            slopes = np.linalg.lstsq(known[:, given], known)[0]
            self._searches[key] = KDTree(known[:, given]), slopes
        tree, slopes = self._searches[key]
        near = tree.query(rows[:, given], _NEIGHBOURS + 1)[1]
        weights = np.cumsum(counts[near] * (known[near] != rows[:, None]).any(2), axis=1)
        picks = (weights > chance[:, None] * weights[:, -1:]).argmax(1)
        other = known[near[np.arange(len(rows)), picks]]
        return np.where(given, rows, other + (rows - other)[:, given] @ slopes)

    def covariance(self, marginals: Sequence[Marginal], mean: Array, std: Array) -> Array:
        values = [marginal.from_normal(z) for marginal, z in zip(marginals, self.scores.T)]
        return as_correlation(np.cov(values, aweights=self.weights)) * np.outer(std, std)

    def __repr__(self) -> str:
        return f"a sample of {self.rows:,} rows"
