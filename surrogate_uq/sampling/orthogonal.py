"""The polynomials that are orthonormal under a weighted sample, and their products."""

import numpy as np

from ..core.arrays import Array


def recurrence(t: Array, weights: Array, degree: int) -> tuple[Array, Array, int]:
    """Stieltjes' procedure on a discrete measure (Gautschi 2004, section 2.2.3).

    Gives a, b with b_{k+1} p_{k+1} = (t - a_k) p_k - b_k p_{k-1}, and the highest degree that the
    measure can tell apart from lower ones.
    """
    a, b = np.zeros(degree + 1), np.ones(degree + 1)
    vectors = np.empty((degree + 1, len(t)))
    vectors[0] = np.sqrt(weights)
    for k in range(degree):
        following = t * vectors[k]
        a[k] = following @ vectors[k]
        for _ in range(2):
            following -= (vectors[: k + 1] @ following) @ vectors[: k + 1]
        size = np.sqrt(following @ following)
        if size < 1e-7 * max(1.0, abs(a[k])):
            return a, b, k
        b[k + 1], vectors[k + 1] = size, following / size
    return a, b, degree


def products(values: Array, indices: Array) -> Array:
    """`(terms, n)`: the product over the inputs of the polynomials that each index row names."""
    out = np.ones((len(indices), values.shape[2]))
    for j in np.flatnonzero(indices.any(0)):
        terms = np.flatnonzero(indices[:, j])
        out[terms] *= values[indices[terms, j], j]
    return out
