"""Compiled kernel matrices among the runs, and their derivatives in the hyperparameters.

Each pair of runs is visited once. A *packed* matrix is the lower triangle, row after row, with each
row padded to whole vectors, so that one long loop finds all its correlations.

For a hyperparameter with derivative dK, the likelihood needs only dK·alpha and trace(P dK). The
functions here add those to a row of `products` and to an entry of `traces`.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ...compiling import compiled
from ..lapack import add, dot, times
from ..loops import fill_correlation, fill_distances, fill_slope, multiply_in

_LANES = 8


class Term(NamedTuple):
    """A kernel at some hyperparameters. See `Kernel` for the first four fields.

    Attributes
    ----------
    size
        The root of the kernel's amplitude at each run.
    values, radii
        The packed correlations and, for a radial kernel, what `fill_correlation` left beside them.
    """

    code: int
    inverse_lengths: Array
    weights: Array
    ridges: Array
    size: Array
    values: Array
    radii: Array


class Slopes(NamedTuple):
    """What the derivatives are taken with, and where they go.

    `U` has the coordinates as rows, and `moved` their derivatives in the input warps, or no rows.
    The warps start at `input_warps` in the vector.
    """

    U: Array
    moved: Array
    input_warps: int
    alpha: Array
    P: Array
    products: Array
    traces: Array


@compiled(inner=True)
def _padded(n: int) -> int:
    return (n + _LANES - 1) // _LANES * _LANES


@compiled(inner=True)
def packed_size(n: int) -> int:
    size = 0
    for a in range(n):
        size += _padded(a + 1)
    return size


@compiled(inner=True)
def _scaled(term: Term, U: Array) -> Array:
    """The kernel's coordinates, then those along its ridges; padded."""
    (d, n), along = U.shape, _along(term.ridges, U)
    Z = np.zeros((d + len(along), _padded(n)))
    for c in range(len(Z)):
        add(Z[c, :n], term.inverse_lengths[c] if c < d else 1.0, U[c] if c < d else along[c - d])
    return Z


@compiled(inner=True, allocates=False)
def add_unpacked(packed: Array, size: Array, out: Array) -> None:
    """Add the matrix, with rows and columns scaled by `size`, to the upper triangle of `out`."""
    at = 0
    for a in range(len(out)):
        row = packed[at:]
        for b in range(a + 1):
            out[b, a] += size[a] * size[b] * row[b]
        at += _padded(a + 1)


@compiled(inner=True, allocates=False)
def _fill_squares(z: Array, n: int, out: Array) -> None:
    """The packed squared differences of one coordinate."""
    at = 0
    for a in range(n):
        row, here = out[at:], z[a]
        for b in range(_padded(a + 1)):
            row[b] = (z[b] - here) * (z[b] - here)
        at += _padded(a + 1)


@compiled(inner=True)
def fill_term(term: Term, U: Array) -> None:
    """Fill the term's `values`, which start as zeros, and its `radii`."""
    Z, n, values, q = _scaled(term, U), U.shape[1], term.values, term.radii
    if not len(term.weights):
        at = 0
        for a in range(n):
            fill_distances(Z, a, Z, q[at : at + _padded(a + 1)])
            at += _padded(a + 1)
        fill_correlation(q, term.code, values)
        return
    factor = np.empty(len(q))
    for c in range(len(Z)):
        _fill_squares(Z[c], n, q)
        fill_correlation(q, term.code, factor)
        multiply_in(values, term.weights[c], factor)


@compiled(inner=True)
def _along(ridges: Array, V: Array) -> Array:
    out = np.zeros((len(ridges), V.shape[1]))
    for r in range(len(ridges)):
        for c in range(len(V)):
            add(out[r], ridges[r, c], V[c])
    return out


@compiled(inner=True)
def _weighed(matrix: Array, P: Array) -> None:
    """Overwrite the matrix with its elementwise product with P."""
    flat, other = matrix.ravel(), P.ravel()
    for i in range(len(flat)):
        flat[i] *= other[i]


@compiled(inner=True, allocates=False)
def _fill_product(out: Array, a: Array, b: Array) -> None:
    for i in range(len(out)):
        out[i] = a[i] * b[i]


@compiled(inner=True)
def _stacked(on: Slopes, used: int, spare: int) -> Array:
    """alpha, and its products with the first `used` rows of U and `moved`; then `spare` rows."""
    d, n = on.U.shape
    rows = np.zeros((1 + used + spare, n))
    add(rows[0], 1.0, on.alpha)
    for c in range(used):
        _fill_product(rows[1 + c], on.alpha, on.U[c] if c < d else on.moved[c - d])
    return rows


@compiled(inner=True)
def add_size_slopes(K: Array, growth: Array, free: Array, at: int, last: int, on: Slopes) -> None:
    """For the log amplitude, at `at`, and the envelope's `growth`, which ends before `last`.

    Adding u to the log envelope changes K by K ∘ (u_a + u_b); `free` is 0 at the runs where the
    envelope has levelled off. K is overwritten.
    """
    d, n = on.U.shape
    used = d + len(on.moved) if len(growth) else 0
    rows = _stacked(on, used, 0)
    for c in range(used):
        _fill_product(rows[1 + c], rows[1 + c], free)
    pulled = times(K, rows)
    _weighed(K, on.P)
    ones = np.ones((1, n))
    sums = times(K, ones)[0]
    add(on.products[at], 1.0, pulled[0])
    on.traces[at] += dot(sums, ones[0])
    for c in range(used):
        u = on.U[c] if c < d else on.moved[c - d]
        place, factor = (last - d + c, 1.0) if c < d else (on.input_warps + c - d, growth[c - d])
        for i in range(n):
            on.products[place, i] += factor * (free[i] * u[i] * pulled[0, i] + pulled[1 + c, i])
            on.traces[place] += 2 * factor * free[i] * u[i] * sums[i]


@compiled(inner=True)
def _mixed(term: Term, V: Array) -> Array:
    """The rows of V times each squared inverse length, along each ridge, and times the metric."""
    (d, n), along = V.shape, _along(term.ridges, V)
    out = np.zeros((2 * d + len(along), n))
    for c in range(d):
        add(out[c], term.inverse_lengths[c] * term.inverse_lengths[c], V[c])
        add(out[d + len(along) + c], 1.0, out[c])
        for r in range(len(along)):
            add(out[d + len(along) + c], term.ridges[r, c], along[r])
    for r in range(len(along)):
        add(out[d + r], 1.0, along[r])
    return out


@compiled(inner=True, allocates=False)
def _moves(t: int, ridges: int, at: int, on: Slopes) -> tuple[int, int, int]:
    """For a radial kernel's length, ridge entry or warp: its z in `_mixed`, u, and place."""
    d = len(on.U)
    block, c = t // d, t % d
    if block > ridges:
        return d + ridges + c, d + c, on.input_warps + c
    return (d + block - 1 if block else c), c, at + t


@compiled(inner=True)
def add_radial_slopes(term: Term, at: int, on: Slopes) -> None:
    """For the log inverse lengths and ridges, from `at` on, and the warps. Overwrites the radii.

    With F twice the derivative in the squared distance, moving coordinate z by u changes K by
    F ∘ (z_a - z_b)(u_a - u_b). Every z is a mix of the rows of U, so each needs only one more
    product with F.
    """
    (d, n), ridges = on.U.shape, len(term.ridges)
    used, count = d + len(on.moved), (1 + ridges) * d + len(on.moved)
    F = np.zeros((n, n))
    fill_slope(term.radii, term.code, term.values)
    add_unpacked(term.radii, term.size, F)
    for i in range(n):
        F[i, i] = 0.0
    Z, rows = _mixed(term, on.U), _stacked(on, used, count)
    for t in range(count):
        z, u, _ = _moves(t, ridges, at, on)
        _fill_product(rows[1 + used + t], Z[z], rows[1 + u])
    pulled = times(F, rows)
    _weighed(F, on.P)
    sums, spread = times(F, np.ones((1, n)))[0], times(F, on.U)
    for c in range(d):
        for i in range(n):
            spread[c, i] -= on.U[c, i] * sums[i]
    Z_pulled, Z_spread = _mixed(term, pulled[1 : 1 + d]), _mixed(term, spread)
    for t in range(count):
        z, u, place = _moves(t, ridges, at, on)
        move, out = on.U[u] if u < d else on.moved[u - d], on.products[place]
        for i in range(n):
            out[i] += pulled[1 + used + t, i] - move[i] * Z_pulled[z, i]
        for i in range(n):
            out[i] += Z[z, i] * (move[i] * pulled[0, i] - pulled[1 + u, i])
        on.traces[place] -= 2 * dot(move, Z_spread[z])


@compiled(inner=True, reorder=True)
def add_product_slopes(term: Term, at: int, on: Slopes) -> None:
    """For the log inverse lengths and the log weights, from `at` on, and the input warps."""
    (d, n), Z = on.U.shape, _scaled(term, on.U)
    shifts = _scaled(term, on.moved) if len(on.moved) else np.zeros(Z.shape)
    # 1 + K is the product of all factors. The padding counts for nothing, and the diagonal half.
    whole, P, end = np.zeros(len(term.values)), np.zeros(len(term.values)), 0
    for a in range(n):
        for b in range(a + 1):
            share = term.size[a] * term.size[b] * (1.0 if b < a else 0.5)
            whole[end + b], P[end + b] = share * (1 + term.values[end + b]), on.P[b, a]
        end += _padded(a + 1)
    alpha, slopes, values = np.zeros(_padded(n)), np.empty(end), np.empty(end)
    add(alpha[:n], 1.0, on.alpha)
    for c in range(d):
        _fill_squares(Z[c], n, slopes)
        fill_correlation(slopes, term.code, values)
        fill_slope(slopes, term.code, values)
        z, u, weight, sums = Z[c], shifts[c], term.weights[c], np.zeros((3, len(alpha)))
        for_length, for_weight, for_warp = sums[0], sums[1], sums[2]
        t0, t1, t2, end = 0.0, 0.0, 0.0, 0
        for a in range(n):
            row, inverse, value, slope = whole[end:], P[end:], values[end:], slopes[end:]
            v0, v1, v2, z_a, u_a, alpha_a = 0.0, 0.0, 0.0, z[a], u[a], alpha[a]
            for b in range(_padded(a + 1)):
                rest, gap = row[b] / (1 + weight * value[b]), z[b] - z_a
                pull = rest * slope[b] * gap
                k0, k1, k2 = pull * gap, rest * value[b], pull * (u[b] - u_a)
                v0, v1, v2 = v0 + k0 * alpha[b], v1 + k1 * alpha[b], v2 + k2 * alpha[b]
                t0, t1, t2 = t0 + k0 * inverse[b], t1 + k1 * inverse[b], t2 + k2 * inverse[b]
                for_length[b] += k0 * alpha_a
                for_weight[b] += k1 * alpha_a
                for_warp[b] += k2 * alpha_a
            for_length[a] += v0
            for_weight[a] += v1
            for_warp[a] += v2
            end += _padded(a + 1)
        for k in range(3 if len(on.moved) else 2):
            place = (at + c, at + d + c, on.input_warps + c)[k]
            add(on.products[place], weight, sums[k])
            on.traces[place] += 2 * weight * (t0, t1, t2)[k]
