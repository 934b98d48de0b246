"""A polynomial that follows the model, and whose variance decomposition is known exactly.

Its sums on the same pairs have nearly the model's sampling error, which can so be taken off: a
control variate (Kucherenko and others 2015). A poor polynomial brings no bias, provided that the
sample reaches the places that hold its variance.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.polynomial.legendre import legvander
from scipy.special import factorial, ndtr

from ...core.arrays import Array
from ...core.parallel import slices
from ...sampling.orthogonal import products

_DEGREES = np.arange(7)
_MOST_TERMS = 256
_ROWS_PER_TERM = 16
_DECAY = 0.25  # the variance of a term is expected to fall by this factor with each degree
# By degree, of Legendre's polynomials and of Hermite's. A term's is the product over its inputs.
_KURTOSES = np.array([[1, 1.8, 2.1, 2.4, 2.5, 2.7, 2.8], [1, 3, 15, 93, 639, 4653, 35169]])


@dataclass(frozen=True)
class ControlVariate:
    """An expansion in independent normal scores z, without its constant.

    An input's polynomials are Hermite's in z where it is `unbounded`, and else Legendre's in Φ(z).
    `indices` `(terms, d)` has their degrees, and `coefficients` is `(terms, width)`.
    """

    unbounded: Array
    indices: Array
    coefficients: Array

    @staticmethod
    def of(scores: Array, X: Array, values: Array) -> "ControlVariate":
        """By least squares, from the model's `values` `(rows, width)` at the rows `X`."""
        values = np.where(np.isfinite(values).all(0), values, 0.0)
        values, uniform, centred = values - values.mean(0), ndtr(scores), X - X.mean(0)
        normal, even = ((centred * t).sum(0) / t.std(0) for t in (scores, uniform))
        own = ControlVariate(normal > even, np.empty((0, X.shape[1]), int), values[:0])
        relative = values / np.where((sizes := np.linalg.norm(values, axis=0)) > 0, sizes, 1)
        effects = own._polynomials(scores, 3)[1:] @ relative
        shares = (effects**2).sum(0).max(1) / len(X)
        indices = _terms(shares, most := min(_MOST_TERMS, len(X) // _ROWS_PER_TERM))
        # About 1 / kurtosis of the rows carry a term's variance. If a sample misses them, its sums
        # all fall short of the exact ones alike, and no replicate shows that error.
        kurtoses = _KURTOSES[own.unbounded.astype(int), indices].prod(1)
        own = replace(own, indices=indices[kurtoses <= most])
        basis = own._basis(scores)
        basis -= basis.mean(1, keepdims=True)
        return replace(own, coefficients=np.linalg.solve(basis @ basis.T, basis @ values))

    def _polynomials(self, scores: Array, degree: int) -> Array:
        """`(degree + 1, d, rows)`, orthonormal."""
        out, k = np.empty((degree + 1, *scores.T.shape)), _DEGREES[: degree + 1]
        normal, even = scores.T[self.unbounded], 2 * ndtr(scores.T[~self.unbounded]) - 1
        by_degree = np.moveaxis(out, 0, -1)
        by_degree[self.unbounded] = hermevander(normal, degree) / np.sqrt(factorial(k))
        by_degree[~self.unbounded] = legvander(even, degree) * np.sqrt(2 * k + 1)
        return out

    def _basis(self, scores: Array) -> Array:
        return products(self._polynomials(scores, int(self.indices.max())), self.indices)

    def __call__(self, scores: Array) -> Array:
        """`(..., width)`, from scores `(..., d)`."""
        rows = scores.reshape(-1, scores.shape[-1])
        blocks = slices(len(rows), len(self.indices))
        values = np.vstack([self._basis(rows[own]).T @ self.coefficients for own in blocks])
        return values.reshape(*scores.shape[:-1], -1)


def _terms(shares: Array, most: int) -> Array:
    """The degrees of the terms that should hold the most variance, given each input's share.

    That variance is taken as the product, over a term's inputs, of √share · decay^degree.
    """
    indices, sizes = np.zeros((1, 0), int), np.ones(1)
    for share in shares:
        factors = np.where(_DEGREES, np.sqrt(share + 1e-6) * _DECAY**_DEGREES, 1.0)
        sizes = np.outer(sizes, factors).ravel()
        kept = np.argsort(-sizes, kind="stable")[: most + 1]
        before, degree = np.divmod(kept, len(factors))
        indices, sizes = np.column_stack([indices[before], degree]), sizes[kept]
    return indices[1:]
