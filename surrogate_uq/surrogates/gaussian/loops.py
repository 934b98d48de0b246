"""Compiled kernel sums. Coordinates come as rows, `(d, n)`, so that inner loops vectorise.

A correlation function k takes the squared scaled distance q = r², and is picked by its code
(Rasmussen and Williams 2006, section 4.2.1).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from ...core.arrays import Array
from ..compiling import compiled

CAUCHY, SQUARED_EXPONENTIAL = -1, 0
EXPONENTIAL, MATERN32, MATERN52 = 1, 3, 5  # a Matérn kernel's code is twice its smoothness nu
JITTER = 2e-14  # of the kernel's variance; keeps the Cholesky factor clear of rounding
WARP_MARGIN = 6.0  # standardised coordinates are warped up to here, and linear beyond
MOST_EXPONENT = 10.0  # far from the runs an envelope levels off
BLOCK = 256  # points whose working rows fit the first-level cache
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_TAYLOR = tuple(1 / np.cumprod(np.arange(1.0, 14))[::-1])


class JointPrior(NamedTuple):
    """The normal prior of `Hyperparameters.vector`, and each entry's longest step and limits."""

    mean: Array
    precision: Array
    longest_step: Array
    low: Array
    high: Array


@intrinsic
def _scaled(context: Any, value: Any, rounded: Any) -> Any:
    """value · 2^k, for the integer k in the low bits of `rounded`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        bits, k = (builder.bitcast(argument, integer) for argument in arguments)
        return builder.bitcast(builder.add(bits, builder.shl(k, integer(52))), arguments[0].type)

    return types.float64(types.float64, types.float64), emit


@compiled(inner=True)
def _reduced(x: float) -> tuple[float, float]:
    """e^x = 2^k (1 + p), as p and k for `_scaled`. The library's exp does not vectorise."""
    rounded = x * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    value = 0.0
    for coefficient in _TAYLOR:
        value = value * r + coefficient
    return value * r, rounded


@compiled(inner=True, allocates=False)
def _decay(s: Array, out: Array) -> None:
    """exp(-s) for s >= 0."""
    for i in range(len(out)):
        p, rounded = _reduced(-min(s[i], 150.0))
        out[i] = _scaled(1 + p, rounded)  # type: ignore[call-arg]


@compiled(inner=True)
def _box_cox(t: float, amount: float) -> float:
    """(exp(a t) - 1) / a, which is t at a = 0."""
    amount = 1e-100 if abs(amount) < 1e-100 else amount
    p, rounded = _reduced(min(max(amount * t, -150.0), 60.0))
    power: float = _scaled(1.0, rounded)  # type: ignore[call-arg]
    return (power * p + (power - 1)) * (1 / amount)


@compiled()
def fill_warped(T: Array, amounts: Array, margin: float, out: Array) -> None:
    """Each row warped by its amount up to ±`margin`, and continued as a straight line."""
    for c in range(len(out)):
        amount, row, warped = amounts[c], T[c], out[c]
        for i in range(len(row)):
            t = min(max(row[i], -margin), margin)
            u = _box_cox(t, amount)
            warped[i] = u + (1 + amount * u) * (row[i] - t)


@compiled(inner=True, allocates=False)
def fill_warp_slopes(T: Array, amounts: Array, margin: float, out: Array) -> None:
    """The derivative of `fill_warped` in the amounts."""
    for c in range(len(out)):
        amount, row, slopes = amounts[c], T[c], out[c]
        for i in range(len(row)):
            t = min(max(row[i], -margin), margin)
            s, u = amount * t, _box_cox(t, amount)
            grown = t * (1 + amount * u)
            own = t * t * (0.5 + s / 3) if abs(s) < 1e-4 else (grown - u) / amount
            slopes[i] = own + grown * (row[i] - t)


@compiled(inner=True, allocates=False)
def fill_correlation(q: Array, code: int, k: Array) -> None:
    """Fill `k` with the correlation at q. A Matérn kernel leaves s = √(2 nu) r in `q`."""
    n = len(k)
    if code == CAUCHY:
        for i in range(n):
            k[i] = 1 / (1 + q[i] / 2)
        return
    if code == SQUARED_EXPONENTIAL:
        for i in range(n):
            q[i] *= 0.5
    else:
        for i in range(n):
            q[i] = np.sqrt(code * q[i])
    _decay(q, k)
    if code == MATERN32:
        for i in range(n):
            k[i] *= 1 + q[i]
    elif code == MATERN52:
        for i in range(n):
            k[i] *= 1 + q[i] * (1 + q[i] * (1 / 3))


@compiled(inner=True, allocates=False)
def fill_slope(s: Array, code: int, k: Array) -> None:
    """Overwrite `s`, as `fill_correlation` left it, with 2 dk/dq."""
    n = len(k)
    if code == CAUCHY:
        for i in range(n):
            s[i] = -k[i] * k[i]
    elif code == SQUARED_EXPONENTIAL:
        for i in range(n):
            s[i] = -k[i]
    elif code == EXPONENTIAL:
        for i in range(n):
            s[i] = -k[i] / (s[i] + 1e-9)
    elif code == MATERN32:
        for i in range(n):
            s[i] = -3 * k[i] / (1 + s[i])
    else:
        for i in range(n):
            s[i] = -5 * k[i] * (1 + s[i]) / (3 + s[i] * (3 + s[i]))


@compiled(inner=True, allocates=False)
def fill_distances(A: Array, a: int, B: Array, q: Array) -> None:
    """Squared distances from point `a` of A to the points of B, four coordinates a pass."""
    first, n = (len(A) - 1) % 4 + 1, len(q)
    a0, b0 = A[0, a], B[0]
    for i in range(n):
        q[i] = (b0[i] - a0) * (b0[i] - a0)
    for c in range(1, first):
        a0, b0 = A[c, a], B[c]
        for i in range(n):
            q[i] += (b0[i] - a0) * (b0[i] - a0)
    for c in range(first, len(A), 4):
        a0, a1, a2, a3 = A[c, a], A[c + 1, a], A[c + 2, a], A[c + 3, a]
        b0, b1, b2, b3 = B[c], B[c + 1], B[c + 2], B[c + 3]
        for i in range(n):
            e0, e1, e2, e3 = b0[i] - a0, b1[i] - a1, b2[i] - a2, b3[i] - a3
            q[i] += (e0 * e0 + e1 * e1) + (e2 * e2 + e3 * e3)


@compiled(inner=True, allocates=False)
def multiply_in(values: Array, weight: float, k: Array) -> None:
    """From v to (1 + v)(1 + w k) - 1, summed so that small weights keep their digits."""
    for i in range(len(values)):
        values[i] += weight * k[i] * (1 + values[i])


@compiled(inner=True, allocates=False)
def _product_row(
    A: Array, a: int, B: Array, weights: Array, code: int, q: Array, factor: Array, row: Array
) -> None:
    """∏ (1 + w k) - 1 over the coordinates."""
    n = len(row)
    for i in range(n):
        row[i] = 0.0
    for c in range(len(A)):
        here, there = A[c, a], B[c]
        for i in range(n):
            q[i] = (there[i] - here) * (there[i] - here)
        fill_correlation(q, code, factor)
        multiply_in(row, weights[c], factor)


@compiled(inner=True, allocates=False)
def _row(
    A: Array, a: int, B: Array, weights: Array, code: int, q: Array, work: Array, row: Array
) -> None:
    """The kernel from point `a` of A to all of B: radial without `weights`, else their product."""
    if len(weights):
        _product_row(A, a, B, weights, code, q, work, row)
    else:
        fill_distances(A, a, B, q)
        fill_correlation(q, code, row)


@compiled()
def fill_matrix(A: Array, B: Array, weights: Array, code: int, out: Array) -> None:
    """The kernel between the points of A and of B."""
    q, work = np.empty(B.shape[1]), np.empty(B.shape[1])
    for a in range(A.shape[1]):
        _row(A, a, B, weights, code, q, work, out[a])


@compiled()
def fill_sums(A: Array, alpha: Array, B: Array, weights: Array, code: int, out: Array) -> None:
    """Σ_a alpha_a k(A_a, B_i) for each point of B, with no matrix in between."""
    block, q, work = np.zeros((len(B), BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    row, total = np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, B.shape[1], BLOCK):
        n = min(BLOCK, B.shape[1] - start)
        for c in range(len(B)):
            for i in range(n):
                block[c, i] = B[c, start + i]
        m = min((n + 63) // 64 * 64, BLOCK)  # whole vectors, but no whole block for a few points
        own_q, own_work, own_row = q[:m], work[:m], row[:m]
        for i in range(m):
            total[i] = 0.0
        for a in range(A.shape[1]):
            _row(A, a, block, weights, code, own_q, own_work, own_row)
            weight = alpha[a]
            for i in range(m):
                total[i] += weight * row[i]
        for i in range(n):
            out[start + i] = total[i]
