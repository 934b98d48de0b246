"""Forward substitution for many columns, which is most of the cost of variances and draws.

OpenBLAS's dtrsm takes 2.5 times as long with AVX-512, and rounds a matrix's last columns
differently. A very smooth fit's error is small enough to show that.
"""

import numpy as np

from ...core.arrays import Array
from ..compiling import compiled
from ..simd import WIDTH, get, put, store, workspace
from .loops import gather


@compiled()
def _substitute(lower: Array, columns: Array) -> None:
    n, work = len(columns), workspace(len(columns))
    known = n - len(lower)
    for at in range(0, columns.shape[1], WIDTH):
        gather(columns, at, work)
        # Three rows share each load of a solved one. Past the end, the last row is repeated.
        for first in range(known, n, 3):
            second, third = min(first + 1, n - 1), min(first + 2, n - 1)
            a, b, c = get(work, first), get(work, second), get(work, third)
            for_a, for_b, for_c = lower[first - known], lower[second - known], lower[third - known]
            for j in range(first):
                solved = get(work, j)
                a, b, c = a - for_a[j] * solved, b - for_b[j] * solved, c - for_c[j] * solved
            a *= 1 / for_a[first]
            b = (b - for_b[first] * a) * (1 / for_b[second])
            c = (c - for_c[first] * a - for_c[second] * b) * (1 / for_c[third])
            put(work, third, c)
            put(work, second, b)
            put(work, first, a)
        for i in range(known, n):
            store(columns[i], at, get(work, i))


def whiten_in_place(lower: Array, columns: Array) -> Array:
    """L⁻¹ times each column; it may overwrite them.

    `lower` may be the last rows of L alone. The rows before those are then taken as solved.
    """
    columns = np.require(columns, float, ["C", "W"])
    if not len(lower) <= lower.shape[1] == len(columns):
        raise ValueError(f"A factor of shape {lower.shape} cannot whiten {columns.shape}.")
    _substitute(np.require(lower, float, ["C", "W"]), columns)
    return columns
