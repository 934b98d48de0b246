"""Latin hypercubes of low centred discrepancy, alone or in the gaps of earlier points.

The squared centred discrepancy of N points (Hickernell 1998) is, but for a constant,
Σᵢⱼ Πₖ pair(xᵢₖ, xⱼₖ) / N² - 2 Σᵢ Πₖ single(xᵢₖ) / N. Exchanging two values within a column keeps
the design Latin, and one matrix product gives the gain of every such exchange.
"""

import numpy as np

from ..core.arrays import Array
from ..sampling.cube import EDGE, latin_ranks

_BLOCK = 100  # rows that exchange values with each other at one time
_SWEEPS = 6  # visits to each row and column
_EXCHANGES = 6  # per visit
_BUDGET = 3e7  # pairs of rows times columns, over all visits


def latin_hypercube(n: int, taken: Array, rng: np.random.Generator) -> Array:
    """`(n, d)` points in strata that the `(m, d)` points `taken` leave empty; m may be 0."""
    m, d = taken.shape
    strata = latin_ranks(n, d, rng)
    if m:
        for j in range(d):
            strata[:, j] = _empty_strata(taken[:, j], n, rng)[strata[:, j]]
    points = np.vstack([taken, (strata + rng.random((n, d))) / (m + n)])
    block = min(n, _BLOCK)
    visits = min(_SWEEPS * -(-n // block), int(_BUDGET / (block * (m + n) * d)))
    if n > 1 and d > 1 and visits * block >= n // 4:  # else too few rows move for it to matter
        for _ in range(visits):
            _improve(points, m + rng.choice(n, block, replace=False))
    return points[m:].clip(EDGE, 1 - EDGE)


def _empty_strata(taken: Array, n: int, rng: np.random.Generator) -> Array:
    """`n` rising strata of the m + n, spread evenly over those that are empty."""
    total = len(taken) + n
    empty = np.setdiff1d(np.arange(total), (taken * total).astype(int).clip(0, total - 1))
    return empty[(np.arange(n) * len(empty) + rng.integers(len(empty))) // n]


# Both factors are divided by their mean, 13/12, so that long products stay in range.
def _pair(a: Array, b: Array) -> Array:
    return (2 + abs(a - 0.5)[:, None] + abs(b - 0.5) - abs(a[:, None] - b)) * (6 / 13)


def _single(a: Array) -> Array:
    return (2 + abs(a - 0.5) - (a - 0.5) ** 2) * (6 / 13)


def _improve(points: Array, rows: Array) -> None:
    """Make the best exchanges among `rows`, a column at a time, in place."""
    size = len(rows)
    order = np.r_[rows, np.setdiff1d(np.arange(len(points)), rows)]
    columns = points[order].T.copy()
    pairs, singles = np.ones((size, len(points))), np.ones(size)
    for x in columns:
        pairs *= _pair(x[:size], x)
        singles *= _single(x[:size])
    for x in columns:
        pair, single = _pair(x[:size], x), _single(x[:size])
        pairs /= pair
        singles /= single
        # Entry (r, s): the terms of row r that no exchange among `rows` alters, given value s.
        fixed_terms = (
            2 * pairs[:, size:] @ pair[:, size:].T
            + np.outer(pairs.diagonal(), pair.diagonal())
            - 2 * len(points) * np.outer(singles, single)
        )
        moved = _exchange(pairs[:, :size], pair[:, :size], fixed_terms)
        x[:size] = x[moved]
        pairs *= _pair(x[:size], x)
        singles *= single[moved]
    points[rows] = columns[:, :size].T


def _exchange(others: Array, pair: Array, fixed_terms: Array) -> Array:
    """Which row's value each row takes, after up to `_EXCHANGES` steepest exchanges."""
    others, pair = 2 * (others - np.diag(others.diagonal())), pair.copy()
    moved = np.arange(len(pair))
    for _ in range(_EXCHANGES):
        cost = others @ pair + fixed_terms
        half = cost - cost.diagonal()[:, None] + others * (pair - pair.diagonal())
        change = half + half.T
        r, s = divmod(int(change.argmin()), len(pair))
        if change[r, s] > -1e-9:
            break
        for array in (moved, pair, pair.T, fixed_terms.T):
            array[[r, s]] = array[[s, r]]
    return moved
