"""The compiled sum of a sparse expansion."""

import numpy as np

from ...core.arrays import Array
from ..compiling import compiled

BLOCK = 256


@compiled()
def fill_expansion(
    T: Array, a: Array, b: Array, indices: Array, coefficients: Array, out: Array
) -> None:
    """Σ_k c_k ∏_j p_{j, indices[k, j]}(T_j) at each point of `T`, which is `(d, n)`."""
    terms, d = indices.shape
    first = np.zeros(d + 1, np.int64)  # where each input's polynomials start in `values`
    factors, lengths = np.empty((terms, d), np.int64), np.zeros(terms, np.int64)
    for j in range(d):
        first[j + 1] = first[j] + 1
        for k in range(terms):
            if indices[k, j]:
                first[j + 1] = max(first[j + 1], first[j] + indices[k, j] + 1)
                factors[k, lengths[k]] = first[j] + indices[k, j]
                lengths[k] += 1
    values, term, total = np.ones((first[d], BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, T.shape[1], BLOCK):
        n = min(BLOCK, T.shape[1] - start)
        for j in range(d):
            t = T[j, start : start + n]
            for k in range(first[j + 1] - first[j] - 1):
                row = first[j] + k
                following, current, before = values[row + 1], values[row], values[max(row - 1, 0)]
                shift, back, over = a[j, k], b[j, k] * (k > 0), 1 / b[j, k + 1]
                for i in range(n):
                    following[i] = (
                        (t[i] - shift) * current[i] - (back * before[i] if k else 0.0)
                    ) * over
        for i in range(BLOCK):
            total[i] = 0.0
        for k in range(terms):
            coefficient, length = coefficients[k], lengths[k]
            left = values[factors[k, 0] if length > 0 else 0]
            right = values[factors[k, 1] if length > 1 else 0]
            if length > 2:
                for i in range(BLOCK):
                    term[i] = right[i]
                for f in range(2, length):
                    factor = values[factors[k, f]]
                    for i in range(BLOCK):
                        term[i] *= factor[i]
                right = term
            for i in range(BLOCK):
                total[i] += coefficient * left[i] * right[i]
        for i in range(n):
            out[start + i] = total[i]
