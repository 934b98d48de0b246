"""Forward substitution for many columns, which is most of the cost of variances and draws.

OpenBLAS's dtrsm is as fast with AVX2, but gains nothing from AVX-512. It also rounds a matrix's
last columns differently, and a very smooth fit's error is small enough to show that.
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
        # Two rows share each load of a solved one; a third would not fit AVX2's registers.
        for first in range(known, n, 2):
            second = min(first + 1, n - 1)  # past the end, the last row is repeated
            a, b = get(work, first), get(work, second)
            for_a, for_b = lower[first - known], lower[second - known]
            for j in range(first):
                solved = get(work, j)
                a, b = a - for_a[j] * solved, b - for_b[j] * solved
            a *= 1 / for_a[first]
            put(work, second, (b - for_b[first] * a) * (1 / for_b[second]))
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
