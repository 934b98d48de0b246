"""Compiled kernel sums. Coordinates come as rows, `(d, n)`, so that inner loops vectorise.

A correlation function k takes the squared scaled distance q = r², and is picked by its code
(Rasmussen and Williams 2006, section 4.2.1).
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ...core.arrays import Array
from ..compiling import compiled

CAUCHY, SQUARED_EXPONENTIAL = -1, 0
EXPONENTIAL, MATERN32, MATERN52 = 1, 3, 5  # a Matérn kernel's code is twice its smoothness nu
BLOCK = 256  # points whose working rows fit the first-level cache
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_TAYLOR = tuple(1 / np.cumprod(np.r_[1.0, np.arange(1, 14)])[::-1])


@intrinsic
def _scaled(context: Any, value: Any, rounded: Any) -> Any:
    """value · 2^k, for the integer k in the low bits of `rounded`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(types.int64)
        bits, k = (builder.bitcast(argument, integer) for argument in arguments)
        return builder.bitcast(builder.add(bits, builder.shl(k, integer(52))), arguments[0].type)

    return types.float64(types.float64, types.float64), emit


@compiled()
def _decay(s: Array, out: Array) -> None:
    """exp(-s) for s >= 0. The library's exp does not vectorise."""
    for i in range(len(out)):
        x = -min(s[i], 150.0)
        rounded = x * 1.4426950408889634 + _ROUNDER
        k = rounded - _ROUNDER
        r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
        value = 0.0
        for coefficient in _TAYLOR:
            value = value * r + coefficient
        out[i] = _scaled(value, rounded)  # type: ignore[call-arg]


@compiled()
def _correlation(q: Array, code: int, k: Array) -> None:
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


@compiled()
def _slope(s: Array, code: int, k: Array) -> None:
    """Overwrite `s`, as `_correlation` left it, with 2 dk/dq."""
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


@compiled()
def _distances(A: Array, a: int, B: Array, q: Array) -> None:
    """Squared distances from point `a` of A to the points of B, four coordinates a pass."""
    d, n = len(A), len(q)
    for i in range(n):
        q[i] = 0.0
    for c in range(0, d - 3, 4):
        a0, a1, a2, a3 = A[c, a], A[c + 1, a], A[c + 2, a], A[c + 3, a]
        b0, b1, b2, b3 = B[c], B[c + 1], B[c + 2], B[c + 3]
        for i in range(n):
            e0, e1, e2, e3 = b0[i] - a0, b1[i] - a1, b2[i] - a2, b3[i] - a3
            q[i] += (e0 * e0 + e1 * e1) + (e2 * e2 + e3 * e3)
    for c in range(d - d % 4, d):
        a0, b0 = A[c, a], B[c]
        for i in range(n):
            q[i] += (b0[i] - a0) * (b0[i] - a0)


@compiled()
def _product_row(
    A: Array, a: int, B: Array, weights: Array, code: int, q: Array, factor: Array, row: Array
) -> None:
    """∏ (1 + w k) - 1 over the coordinates, summed so that small weights keep their digits."""
    n = len(row)
    for i in range(n):
        row[i] = 0.0
    for c in range(len(A)):
        here, there, weight = A[c, a], B[c], weights[c]
        for i in range(n):
            q[i] = (there[i] - here) * (there[i] - here)
        _correlation(q, code, factor)
        for i in range(n):
            row[i] += weight * factor[i] * (1 + row[i])


@compiled()
def _row(
    A: Array, a: int, B: Array, weights: Array, code: int, q: Array, work: Array, row: Array
) -> None:
    """The kernel from point `a` of A to all of B: radial without `weights`, else their product."""
    if len(weights):
        _product_row(A, a, B, weights, code, q, work, row)
    else:
        _distances(A, a, B, q)
        _correlation(q, code, row)


@compiled()
def fill_matrix(A: Array, B: Array, weights: Array, code: int, out: Array) -> None:
    """The kernel between the points of A and of B."""
    q, work = np.empty(B.shape[1]), np.empty(B.shape[1])
    for a in range(A.shape[1]):
        _row(A, a, B, weights, code, q, work, out[a])


@compiled()
def _mirror(out: Array) -> None:
    """Copy the lower triangle to the upper one, a tile at a time."""
    for start in range(0, len(out), 16):
        for b in range(min(start + 16, len(out))):
            for a in range(max(start, b + 1), min(start + 16, len(out))):
                out[b, a] = out[a, b]


@compiled()
def _lower(a: int, n: int) -> int:
    """The length of row `a` up to the diagonal, rounded up so that it fills whole vectors."""
    return min((a + 16) // 16 * 16, n)


@compiled()
def fill_symmetric(A: Array, weights: Array, code: int, out: Array) -> None:
    """The kernel among the points of A."""
    q, work = np.empty(len(out)), np.empty(len(out))
    for a in range(len(out)):
        n = _lower(a, len(out))
        _row(A, a, A, weights, code, q[:n], work[:n], out[a, :n])
    _mirror(out)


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
        for i in range(BLOCK):
            total[i] = 0.0
        for a in range(A.shape[1]):
            _row(A, a, block, weights, code, q, work, row)
            weight = alpha[a]
            for i in range(BLOCK):
                total[i] += weight * row[i]
        for i in range(n):
            out[start + i] = total[i]


@compiled()
def fill_radial_slopes(A: Array, code: int, out: Array) -> None:
    """Twice the radial kernel's derivative in the squared distance, among the points of A."""
    value = np.empty(A.shape[1])
    for a in range(A.shape[1]):
        n = _lower(a, len(out))
        _distances(A, a, A, out[a, :n])
        _correlation(out[a, :n], code, value[:n])
        _slope(out[a, :n], code, value[:n])
        out[a, a] = 0.0
    _mirror(out)


@compiled(reorder=True)
def fill_product_slopes(
    A: Array, moved: Array, weights: Array, code: int, K: Array, alpha: Array, P: Array, out: Array
) -> None:
    """Derivatives dK of the product kernel K in each coordinate's log weight, log rate and bend.

    `moved` is the change of A per unit of bend. `out[0]` gets dK·alpha and `out[1]` the row sums
    of dK∘P, each with shape `(3, d, n)`.
    """
    d, n = A.shape
    q, value = np.empty(n), np.empty(n)
    for a in range(n):
        kernel, inverse = K[a], P[a]
        for c in range(d):
            here, there, shift, weight = A[c, a], A[c], moved[c], weights[c]
            for i in range(n):
                q[i] = (there[i] - here) * (there[i] - here)
            _correlation(q, code, value)
            _slope(q, code, value)
            v0 = v1 = v2 = t0 = t1 = t2 = 0.0
            for i in range(n):
                rest, gap = weight * (1 + kernel[i]) / (1 + weight * value[i]), there[i] - here
                by_weight, pull = rest * value[i], rest * q[i] * gap
                by_rate, by_bend = pull * gap, pull * (shift[i] - shift[a])
                v0, v1, v2 = (
                    v0 + by_weight * alpha[i],
                    v1 + by_rate * alpha[i],
                    v2 + by_bend * alpha[i],
                )
                t0, t1, t2 = (
                    t0 + by_weight * inverse[i],
                    t1 + by_rate * inverse[i],
                    t2 + by_bend * inverse[i],
                )
            out[0, 0, c, a], out[0, 1, c, a], out[0, 2, c, a] = v0, v1, v2
            out[1, 0, c, a], out[1, 1, c, a], out[1, 2, c, a] = t0, t1, t2
