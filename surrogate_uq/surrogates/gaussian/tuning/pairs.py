"""Compiled kernel matrices among the runs, and their derivatives in the hyperparameters.

A matrix is held in its upper triangle, and is filled in strips of columns one vector wide.

For a hyperparameter with derivative dK, the likelihood needs only dK·alpha and trace(P dK). The
functions here add those to a row of `products` and to an entry of `traces`.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ...compiling import compiled
from ...simd import WIDTH, load, store, summed, workspace, zeros
from ..lapack import add, dot, times
from ..loops import correlation, gather, kernel


class Term(NamedTuple):
    """A kernel at some hyperparameters. See `Kernel` for the first four fields.

    Attributes
    ----------
    size
        The root of the kernel's amplitude at each run.
    K, F
        The covariances and, for a radial kernel, twice their derivatives in the squared distance.
    """

    code: int
    inverse_lengths: Array
    weights: Array
    ridges: Array
    size: Array
    K: Array
    F: Array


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
def _scaled(term: Term, U: Array) -> Array:
    """The kernel's coordinates, then those along its ridges."""
    (d, n), along = U.shape, _along(term.ridges, U)
    Z = np.zeros((d + len(along), n))
    for c in range(len(Z)):
        add(Z[c], term.inverse_lengths[c] if c < d else 1.0, U[c] if c < d else along[c - d])
    return Z


@compiled(inner=True)
def fill_term(term: Term, U: Array) -> None:
    """Fill the term's `K` and `F`."""
    Z, K, F, size, weights = _scaled(term, U), term.K, term.F, term.size, term.weights
    others, points = workspace(len(Z)), np.empty((len(K), len(Z)))
    for a in range(len(K)):
        for c in range(len(Z)):
            points[a, c] = Z[c, a]
    for end in range(len(K), 0, -WIDTH):
        at = max(end - WIDTH, 0)
        gather(Z, at, others)
        for a in range(end):
            k, slope = kernel(points[a], others, weights, term.code)
            store(K[a], at, k * (size[a] * load(size, at)))
            store(F[a], at, slope * (size[a] * load(size, at)))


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
    """For the log inverse lengths and ridges, from `at` on, and the warps. Overwrites F.

    Moving coordinate z by u changes K by F ∘ (z_a - z_b)(u_a - u_b). Every z is a mix of the rows
    of U, so each needs only one more product with F.
    """
    (d, n), ridges = on.U.shape, len(term.ridges)
    used, count = d + len(on.moved), (1 + ridges) * d + len(on.moved)
    F = term.F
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


@compiled(inner=True)
def add_product_slopes(term: Term, at: int, on: Slopes) -> None:
    """For the log inverse lengths and the log weights, from `at` on, and the input warps."""
    (d, n), Z, alpha, P, whole = on.U.shape, _scaled(term, on.U), on.alpha, on.P, term.F
    shifts = _scaled(term, on.moved) if len(on.moved) else np.zeros(Z.shape)
    # The product of all factors. The lower triangle counts for nothing, and the diagonal half.
    for a in range(n):
        row, covariances, sizes = whole[a, a:], term.K[a, a:], term.size[a:]
        for b in range(n - a):
            row[b] = covariances[b] + sizes[0] * sizes[b]
        row[0] /= 2
    for c in range(d):
        z, u, weight, sums, traces = Z[c], shifts[c], term.weights[c], np.zeros((3, n)), np.zeros(3)
        for end in range(n, 0, -WIDTH):
            b = max(end - WIDTH, 0)
            s0 = s1 = s2 = t0 = t1 = t2 = zeros()
            for a in range(end):
                gap = load(z, b) - z[a]
                k, slope = correlation(gap, False, term.code)
                rest = load(whole[a, :end], b) / (1 + weight * k)
                pull = rest * slope * gap
                k0, k1, k2 = pull * gap, rest * k, pull * (load(u, b) - u[a])
                s0, s1, s2 = s0 + k0 * alpha[a], s1 + k1 * alpha[a], s2 + k2 * alpha[a]
                inverse, alphas = load(P[a], b), load(alpha, b)
                t0, t1, t2 = t0 + k0 * inverse, t1 + k1 * inverse, t2 + k2 * inverse
                sums[0, a] += summed(k0 * alphas)
                sums[1, a] += summed(k1 * alphas)
                sums[2, a] += summed(k2 * alphas)
            for j in range(3):
                store(sums[j], b, load(sums[j], b) + (s0, s1, s2)[j])
                traces[j] += summed((t0, t1, t2)[j])
        for j in range(3 if len(on.moved) else 2):
            place = (at + c, at + d + c, on.input_warps + c)[j]
            add(on.products[place], weight, sums[j])
            on.traces[place] += 2 * weight * traces[j]
