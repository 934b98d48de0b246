"""A fitted expansion, and the error that it and the terms it leaves out may have."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Array
from ...sampling.orthogonal import products
from ..error.draws import Draws
from . import loops
from .polynomials import Polynomials
from .selection import SELECTION_RUNS, TermLimits, distinct, first_pool, neighbours

_OMITTED_TERMS = 200


@dataclass(frozen=True)
class Basis:
    """Products of the inputs' polynomials; a row of `indices` gives each input's degree."""

    polynomials: Polynomials
    indices: Array

    def matrix(self, X: Array) -> Array:
        """`(rows, terms)`."""
        values = self.polynomials.values(X, int(self.indices.max(initial=0)))
        return products(values, self.indices).T

    def combine(self, X: Array, coefficients: Array) -> Array:
        """`matrix(X) @ coefficients`, with no matrix in between."""
        family, out = self.polynomials, np.empty(len(X))
        a, b, weights = (np.array(each, order="C") for each in (family.a, family.b, coefficients))
        loops.fill_expansion(
            family.standardised(X), a, b, self.indices.astype(np.int64), weights, out
        )
        return out


@dataclass(frozen=True)
class Remainder:
    """What a model leaves out, as omitted terms with random coefficients of size `spreads`."""

    basis: Basis
    spreads: Array

    @staticmethod
    def of(
        polynomials: Polynomials,
        kept: Array,
        limits: TermLimits,
        X: Array,
        residual: Array,
        variance: float,
    ) -> "Remainder":
        """Share `variance` among the terms next to `kept`, most to those seen in the `residual`."""
        X, residual = X[:SELECTION_RUNS], residual[:SELECTION_RUNS]
        wider = replace(limits, degree=limits.degree + 2, highest=polynomials.highest, terms=0)
        pool = distinct(np.vstack([kept, first_pool(wider), neighbours(kept, wider)]))
        pool = pool[len(kept) :][: 2 * limits.pool]
        if not len(pool):
            return Remainder(Basis(polynomials, 0 * kept[:1]), np.sqrt([variance / len(X)]))
        basis = products(polynomials.values(X, int(pool.max())), pool)
        sizes = np.maximum(np.mean(basis**2, axis=1), 1e-300)
        # The squared t statistic of each term, were it added alone.
        evidence = (basis @ residual) ** 2 / (sizes * max(residual @ residual, 1e-300))
        plain = np.maximum(evidence - 2 * np.log(len(pool) + 1), 0) / len(X)
        plain /= max(plain.sum(), 1.0)
        # Terms that are small at the runs but large in a heavy tail get less of the variance.
        vague = np.exp(-wider.penalty(pool) / 2) * (1 + evidence) * np.minimum(sizes, 1) ** 2
        top = np.argsort(-(plain + vague / vague.sum()))[:_OMITTED_TERMS]
        shares = plain[top] + max(1 - plain.sum(), 0.1) * vague[top] / vague[top].sum()
        return Remainder(
            Basis(polynomials, pool[top]), np.sqrt(variance * shares / (shares @ sizes[top]))
        )

    def variance(self, X: Array) -> Array:
        return np.asarray(self.basis.matrix(X) ** 2 @ self.spreads**2)

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        coefficients = rng.standard_normal((n, len(self.spreads))) * self.spreads
        return lambda X: coefficients @ self.basis.matrix(X).T


@dataclass(frozen=True)
class Expansion:
    """Least-squares coefficients, and their error.

    The coefficients of `uncertain` have the covariance `root @ root.T`. It holds the kept terms and
    those that other folds kept in their place, whose disagreement grows in the tails.
    """

    basis: Basis
    coefficients: Array
    uncertain: Basis
    root: Array
    remainder: Remainder

    def mean(self, X: Array) -> Array:
        return self.basis.combine(X, self.coefficients)

    def variance(self, X: Array) -> Array:
        own = ((self.uncertain.matrix(X) @ self.root) ** 2).sum(1)
        return np.asarray(own + self.remainder.variance(X))

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        shifts = rng.standard_normal((n, self.root.shape[1])) @ self.root.T
        omitted = self.remainder.errors(n, rng)
        return lambda X: shifts @ self.uncertain.matrix(X).T + omitted(X)
