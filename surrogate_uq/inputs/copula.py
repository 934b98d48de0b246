"""Copulas: the dependence among inputs, apart from their marginal distributions.

A copula works on rows `(n, d)` of normal scores. An input's marginal score is Φ⁻¹(F(x)). The
independent scores are those of the Rosenblatt transform, in the order of the inputs.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from ..core.arrays import Array
from .marginal import Marginal, normal_rule


def as_correlation(covariance: Array) -> Array:
    """The correlation matrix of a covariance matrix."""
    return np.asarray(covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2)))


class Copula:
    """The independence copula of `d` inputs, and the interface of every other.

    Attributes
    ----------
    pairs : array (d, d) of bool
        Which two inputs depend on each other.
    correlation : array (d, d) or None
        The rank correlations, if any is not zero.
    measurements : int
        The rows that it was learned from; 0 for a copula that is taken as known.
    rows : int
        The rows of a sample, if it takes no other values than those; else 0.
    inferred : str
        How it departs from what was stated, if it does.
    """

    name = "independent"
    measurements = 0
    rows = 0
    inferred = ""

    def __init__(self, d: int) -> None:
        self.pairs = np.zeros((d, d), dtype=bool)

    @property
    def correlation(self) -> Array | None:
        return None

    def take(self, columns: Array) -> "Copula":
        """The copula of some of the inputs alone."""
        return Copula(len(columns))

    def plausible(self, n: int, rng: np.random.Generator) -> list["Copula"]:
        """`n` draws of the copula itself, from its posterior."""
        return [self] * n

    def to_marginal(self, independent: Array) -> Array:
        """Marginal scores from independent ones."""
        return independent

    def to_independent(self, marginal: Array) -> Array:
        """The inverse of `to_marginal`."""
        return marginal

    def log_density(self, marginal: Array) -> Array:
        """The logarithm `(n,)` of the copula's density."""
        return np.zeros(len(marginal))

    def log_density_along(self, marginal: Array, j: int) -> Callable[[Array], Array]:
        """`log_density` as a function of column `j`, with the others as they are in `marginal`."""
        return lambda z: self.log_density(np.c_[marginal[:, :j], z, marginal[:, j + 1 :]])

    def exchange(self, a: Array, b: Array, turns: Array, steps: int) -> Array:
        """Conditional draws `(2, steps, n, d)`, from two independent sets of marginal scores.

        At step k, `a` and `b` have exchanged the inputs whose `turns` `(n, d)` are below k. The
        other inputs follow their conditional distribution given those.
        """
        done = turns < np.arange(steps)[:, None, None]
        return np.array([np.where(done, b, a), np.where(done, a, b)])

    def covariance(self, marginals: Sequence[Marginal], mean: Array, std: Array) -> Array:
        """The covariance `(d, d)` of inputs that have these marginals."""
        return np.diag(std**2)

    def __repr__(self) -> str:
        return self.name


class DependentCopula(Copula):
    """A copula in which every input depends on every other, with rank correlations `ranks`."""

    ranks: Array

    def __init__(self, d: int) -> None:
        self.pairs = ~np.eye(d, dtype=bool)

    @property
    def correlation(self) -> Array:
        return np.where(np.eye(len(self.pairs)), 1.0, self.ranks)


class Rosenblatt(DependentCopula):
    """A family whose Rosenblatt transform takes the inputs in any order.

    With `order` `(n, d)`, the k-th score of row i belongs to the input `order[i, k]`.
    """

    def to_marginal(self, independent: Array, order: Array | None = None) -> Array:
        raise NotImplementedError

    def to_independent(self, marginal: Array, order: Array | None = None) -> Array:
        raise NotImplementedError

    def exchange(self, a: Array, b: Array, turns: Array, steps: int) -> Array:
        # With the inputs in the order of their turns, exchange the independent scores.
        rows, order = np.arange(len(a))[:, None], turns.argsort(1, kind="stable")
        first, second = (self.to_independent(each[rows, order], order) for each in (a, b))
        mixed = super().exchange(first, second, turns[rows, order], steps)
        scores = super().exchange(a, b, turns, steps)
        for side, step in np.ndindex(2, steps):
            part = np.flatnonzero((turns.min(1) < step) & (step <= turns.max(1)))
            given = self.to_marginal(mixed[side, step, part], order[part])
            scores[side, step][rows[part], order[part]] = given
        return scores

    def covariance(self, marginals: Sequence[Marginal], mean: Array, std: Array) -> Array:
        # The trapezoid rule in the independent scores of each pair.
        z, own = normal_rule(8, 161)
        grid, weights = np.dstack(np.meshgrid(z, z)).reshape(-1, 2), np.outer(own, own).ravel()
        pearson = np.eye(len(marginals))
        for i, j in combinations(np.flatnonzero(std > 0).tolist(), 2):
            first, second = self.take(np.array([i, j])).to_marginal(grid).T
            pair = np.cov(
                marginals[i].from_normal(first), marginals[j].from_normal(second), aweights=weights
            )
            pearson[i, j] = pearson[j, i] = as_correlation(pair)[0, 1]
        return pearson * np.outer(std, std)


class ProductCopula(Copula):
    """Groups of inputs that are independent of each other: `(columns, copula)` for each."""

    blocks: list[tuple[Array, Copula]]

    @property
    def correlation(self) -> Array | None:
        if not self.pairs.any():
            return None
        matrix = np.eye(len(self.pairs))
        for columns, part in self.blocks:
            if (own := part.correlation) is not None:
                matrix[np.ix_(columns, columns)] = own
        return matrix

    def to_marginal(self, independent: Array) -> Array:
        marginal = np.array(independent, dtype=float)
        for columns, part in self.blocks:
            marginal[:, columns] = part.to_marginal(marginal[:, columns])
        return marginal

    def to_independent(self, marginal: Array) -> Array:
        independent = np.array(marginal, dtype=float)
        for columns, part in self.blocks:
            independent[:, columns] = part.to_independent(independent[:, columns])
        return independent

    def log_density(self, marginal: Array) -> Array:
        parts = (part.log_density(marginal[:, columns]) for columns, part in self.blocks)
        return sum(parts, np.zeros(len(marginal)))

    def log_density_along(self, marginal: Array, j: int) -> Callable[[Array], Array]:
        others = [(columns, part) for columns, part in self.blocks if j not in columns]
        rest = Blocks(len(self.pairs), others).log_density(marginal)
        own = [
            part.log_density_along(marginal[:, columns], list(columns).index(j))
            for columns, part in self.blocks
            if j in columns
        ]
        return lambda z: sum((along(z) for along in own), rest)

    def exchange(self, a: Array, b: Array, turns: Array, steps: int) -> Array:
        scores = super().exchange(a, b, turns, steps)
        for own, part in self.blocks:
            if np.ptp(turns[:, own], axis=1).any():  # else the block changes sides as a whole
                scores[..., own] = part.exchange(a[:, own], b[:, own], turns[:, own], steps)
        return scores

    def covariance(self, marginals: Sequence[Marginal], mean: Array, std: Array) -> Array:
        matrix = super().covariance(marginals, mean, std)
        for own, part in self.blocks:
            some = [marginals[j] for j in own.tolist()]
            matrix[np.ix_(own, own)] = part.covariance(some, mean[own], std[own])
        return matrix

    def __repr__(self) -> str:
        return ", ".join(repr(part) for _, part in self.blocks) or self.name


class Blocks(ProductCopula):
    """The product of given `blocks` among `d` inputs, which `Inputs` joins and takes apart."""

    def __init__(self, d: int, blocks: Sequence[tuple[Array, Copula]] = ()) -> None:
        super().__init__(d)
        self.blocks = list(blocks)
        for columns, part in self.blocks:
            self.pairs[np.ix_(columns, columns)] = part.pairs
        self.rows = min((part.rows for _, part in self.blocks if part.rows), default=0)

    def take(self, columns: Array) -> "Blocks":
        places = np.full(len(self.pairs), -1)
        places[columns] = np.arange(len(columns))
        return Blocks(len(columns), self.moved(places))

    def moved(self, places: Array) -> list[tuple[Array, Copula]]:
        """The blocks, with input j in column `places[j]`, or left out where that is -1."""
        blocks = []
        for columns, part in self.blocks:
            if len(kept := np.flatnonzero(places[columns] >= 0)) > 1:
                whole = len(kept) == len(columns)
                blocks.append((places[columns[kept]], part if whole else part.take(kept)))
        return blocks
