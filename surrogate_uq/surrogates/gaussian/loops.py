"""Compiled kernel sums. Coordinates come as rows, `(d, n)`, and a vector holds one of many points.

A correlation function k takes the squared scaled distance q = r², and is picked by its code
(Rasmussen and Williams 2006, section 4.2.1).
"""

from math import sqrt
from typing import NamedTuple

from ...core.arrays import Array
from ..compiling import compiled
from ..simd import WIDTH, Vector, exp, expm1, get, load, put, store, workspace, zeros

CAUCHY, SQUARED_EXPONENTIAL = -1, 0
EXPONENTIAL, MATERN32, MATERN52 = 1, 3, 5  # a Matérn kernel's code is twice its smoothness nu
JITTER = 2e-14  # of the kernel's variance; keeps the Cholesky factor clear of rounding
WARP_MARGIN = 6.0  # standardised coordinates are warped up to here, and linear beyond
MOST_EXPONENT = 10.0  # far from the runs an envelope levels off
_MOST_DECAY = 150.0  # products of smaller correlations would underflow, which is slow


class JointPrior(NamedTuple):
    """The normal prior of `Hyperparameters.vector`, and each entry's longest step and limits."""

    mean: Array
    precision: Array
    longest_step: Array
    low: Array
    high: Array


@compiled(inline=True)
def _box_cox(t: Vector, amount: float) -> Vector:
    """(exp(a t) - 1) / a, which is t at a = 0."""
    amount = 1e-100 if abs(amount) < 1e-100 else amount
    return expm1(min(max(amount * t, -_MOST_DECAY), 60.0)) * (1 / amount)


@compiled(allocates=False)
def fill_warped(T: Array, amounts: Array, margin: float, out: Array) -> None:
    """Each row warped by its amount up to ±`margin`, and continued as a straight line."""
    for c in range(len(out)):
        for at in range(0, T.shape[1], WIDTH):
            x = load(T[c], at)
            t = min(max(x, -margin), margin)
            u = _box_cox(t, amounts[c])
            store(out[c], at, u + (1 + amounts[c] * u) * (x - t))


@compiled(inner=True, allocates=False)
def fill_warp_slopes(T: Array, amounts: Array, margin: float, out: Array) -> None:
    """The derivative of `fill_warped` in the amounts."""
    for c in range(len(out)):
        amount = amounts[c]
        for at in range(0, T.shape[1], WIDTH):
            x = load(T[c], at)
            t = min(max(x, -margin), margin)
            u = _box_cox(t, amount)
            grown = t * (1 + amount * u)
            own = t * t * (0.5 + amount * t / 3) if abs(amount) < 1e-5 else (grown - u) / amount
            store(out[c], at, own + grown * (x - t))


@compiled(inline=True)
def correlation(x: Vector, squared: bool, code: int) -> tuple[Vector, Vector]:
    """k and 2 dk/dq, where x is q if `squared`, else ±r. A slope that goes unused costs nothing."""
    q = x if squared else x * x
    if code == CAUCHY:
        k = 1 / (1 + q * 0.5)
        return k, -1 * k * k
    if code == SQUARED_EXPONENTIAL:
        k = exp(min(q, 2 * _MOST_DECAY), -0.5)
        return k, -1 * k
    s = min((sqrt(x) if squared else abs(x)) * sqrt(code), _MOST_DECAY)
    decay = exp(s, -1.0)
    if code == EXPONENTIAL:
        return decay, -1 * decay / (s + 1e-9)
    if code == MATERN32:
        return decay * (1 + s), -3 * decay
    return decay * (1 + s * (1 + s * (1 / 3))), decay * (1 + s) * (-5 / 3)


@compiled(inline=True)
def multiplied(value: Vector, weight: float, k: Vector) -> Vector:
    """From v to (1 + v)(1 + w k) - 1, summed so that small weights keep their digits."""
    return value + k * (weight + weight * value)


@compiled(inline=True)
def kernel(point: Array, others: Array, weights: Array, code: int) -> tuple[Vector, Vector]:
    """From a point to the `others` that `gather` took.

    A radial kernel's `correlation`; or with `weights`, ∏ (1 + w k) - 1 and no slope.
    """
    total = zeros()
    for c in range(len(weights)):
        k = correlation(get(others, c) - point[c], False, code)[0]
        total = multiplied(total, weights[c], k)
    if len(weights):
        return total, zeros()
    for c in range(len(point)):
        gap = get(others, c) - point[c]
        total += gap * gap
    return correlation(total, True, code)


@compiled(inline=True)
def gather(B: Array, at: int, work: Array) -> None:
    """A vector of each row, from column `at` on."""
    for c in range(len(B)):
        put(work, c, load(B[c], at))


@compiled()
def fill_matrix(A: Array, B: Array, weights: Array, code: int, out: Array) -> None:
    """The kernel between the points `(n, d)` of A and `(d, m)` of B."""
    others = workspace(len(B))
    for at in range(0, B.shape[1], WIDTH):
        gather(B, at, others)
        for a in range(len(A)):
            store(out[a], at, kernel(A[a], others, weights, code)[0])


@compiled()
def fill_sums(A: Array, alpha: Array, B: Array, weights: Array, code: int, out: Array) -> None:
    """`alpha` times that matrix, which is never held."""
    others = workspace(len(B))
    for at in range(0, B.shape[1], WIDTH):
        gather(B, at, others)
        total = zeros()
        for a in range(len(A)):
            total += alpha[a] * kernel(A[a], others, weights, code)[0]
        store(out, at, total)
