"""The restricted likelihood and its derivatives, compiled, as functions of one vector.

Gilmour, Thompson and Cullis (1995): with P the inverse covariance after the trend is projected out
and alpha = P y, the average information (dK_i alpha)ᵀ P (dK_j alpha) / 2 is close to the Hessian,
and costs no more than the gradient.
"""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from ....core.arrays import Array
from ...compiling import compiled
from ..lapack import add, dot, fill_factor, fill_gram, invert, solve_triangular
from ..loops import JITTER, MOST_EXPONENT, WARP_MARGIN, fill_warp_slopes, fill_warped
from . import pairs
from .pairs import Slopes, Term


class LikelihoodData(NamedTuple):
    """The runs, and what each entry of `Hyperparameters.vector` stands for.

    Attributes
    ----------
    T, trend
        The coordinates and the trend's terms, as rows.
    y, scale
        The latent values are y / scale, with y first Box-Cox transformed where the power is tuned.
    noise
        Their known variance.
    kernels
        A row for each: its code, and where its amplitude, inverse lengths, weights, ridges and
        growth start and the last of them ends.
    patterns, first_pattern
        Fixed matrices, and the place of the first one's log amplitude.
    input_warps, nugget, power
        Their places, or 0 where they are not tuned. The log variance comes last.
    """

    T: Array
    trend: Array
    y: Array
    scale: float
    noise: Array
    kernels: Array
    patterns: Array
    first_pattern: int
    input_warps: int
    nugget: int
    power: int


class State(NamedTuple):
    """The covariance at a `vector`, factored.

    `white` has an orthonormal basis of the whitened trend as rows, and last the whitened residual.
    `K` and `F` are those of each kernel's `Term`.
    """

    vector: Array
    U: Array
    K: Array
    F: Array
    factor: Array
    white: Array


@compiled(inner=True)
def _exponentials(logs: Array) -> Array:
    out = np.empty(len(logs))
    for i in range(len(logs)):
        out[i] = exp(logs[i])
    return out


@compiled(inner=True)
def _term(problem: LikelihoodData, state: State, k: int) -> tuple[Term, Array]:
    """Kernel k, and 1 at each run where its envelope has not levelled off, else 0."""
    places, vector, (d, n) = problem.kernels[k], state.vector, state.U.shape
    size, free = np.zeros(n), np.empty(n)
    for c in range(places[6] - places[5]):
        add(size, vector[places[5] + c], state.U[c])
    for i in range(n):
        free[i] = abs(size[i]) < MOST_EXPONENT
        size[i] = exp(vector[places[1]] / 2 + min(max(size[i], -MOST_EXPONENT), MOST_EXPONENT))
    inverse_lengths = _exponentials(vector[places[2] : places[3]])
    weights = _exponentials(vector[places[3] : places[4]])
    ridges = vector[places[4] : places[5]].reshape(((places[5] - places[4]) // d, d))
    term = Term(places[0], inverse_lengths, weights, ridges, size, state.K[k], state.F[k])
    return term, free


@compiled(inner=True, allocates=False)
def _project_out(basis: Array, row: Array) -> None:
    for other in basis:
        add(row, -dot(other, row), other)


@compiled(inner=True)
def _freedom(problem: LikelihoodData) -> int:
    return max(len(problem.y) - len(problem.trend), 1)


@compiled(finite=False)
def evaluate(problem: LikelihoodData, vector: Array) -> tuple[State, float]:
    """The state, and the negative log likelihood, with that part of the Jacobian that is tuned.

    Without known noise the variance has a closed form, which is written into `vector`.
    """
    (d, n), terms, freedom = problem.T.shape, len(problem.trend), _freedom(problem)
    U = problem.T
    if problem.input_warps:
        U = np.empty((d, n))
        fill_warped(problem.T, vector[problem.input_warps :], WARP_MARGIN, U)
    shape = len(problem.kernels), n, n
    white = np.zeros((terms + 1, n))
    state = State(vector, U, np.zeros(shape), np.zeros(shape), np.empty((n, n)), white)

    covariance, prior_variance = np.zeros((n, n)), 0.0
    for k in range(len(problem.kernels)):
        term = _term(problem, state, k)[0]
        pairs.fill_term(term, U)
        add(covariance.ravel(), 1.0, term.K.ravel())
        prior_variance += exp(vector[problem.kernels[k, 1]]) * term.K[0, 0] / term.size[0] ** 2
    for k in range(len(problem.patterns)):
        add(covariance.ravel(), exp(vector[problem.first_pattern + k]), problem.patterns[k].ravel())
        prior_variance += exp(vector[problem.first_pattern + k])
    nugget, precision = exp(vector[problem.nugget]) if problem.nugget else 0.0, exp(-vector[-1])
    for i in range(n):
        covariance[i, i] += nugget + problem.noise[i] * precision
    if fill_factor(covariance, JITTER * prior_variance, state.factor) < 0:
        return state, np.inf

    loss, y = 0.0, problem.y.reshape((1, n))
    if problem.power:
        y = np.empty((1, n))
        fill_warped(problem.y.reshape((1, n)), vector[problem.power :], np.inf, y)
        for i in range(n):
            loss -= freedom * vector[problem.power] * problem.y[i] / n
    add(white[:terms].ravel(), 1.0, problem.trend.ravel())
    add(white[terms], 1 / problem.scale, y[0])
    solve_triangular(state.factor, white, False)
    for k in range(terms + 1):  # Gram-Schmidt, where twice is enough
        _project_out(white[:k], white[k])
        _project_out(white[:k], white[k])
        if k < terms:
            length = sqrt(dot(white[k], white[k]))
            loss += log(length)
            for i in range(n):
                white[k, i] /= length
    misfit = dot(white[terms], white[terms])
    if not dot(problem.noise, problem.noise):
        vector[-1] = log(max(misfit / freedom, 1e-40))
    for i in range(n):
        loss += log(state.factor[i, i])
    return state, loss + (freedom * vector[-1] + misfit * exp(-vector[-1])) / 2


@compiled(finite=False)
def derivatives(problem: LikelihoodData, state: State) -> tuple[Array, Array]:
    """The gradient of the loss, and the average information's upper triangle.

    The state is overwritten, and cannot be used again.
    """
    vector, (d, n), terms = state.vector, state.U.shape, len(problem.trend)
    solved, P = state.white.copy(), state.factor.copy()
    solve_triangular(state.factor, solved, True)
    invert(P, solved[:terms])
    alpha, moved = solved[terms], np.empty((d if problem.input_warps else 0, n))
    fill_warp_slopes(problem.T, vector[problem.input_warps :], WARP_MARGIN, moved)
    products, traces = np.zeros((len(vector), n)), np.zeros(len(vector))
    on = Slopes(state.U, moved, problem.input_warps, alpha, P, products, traces)

    for k in range(len(problem.kernels)):
        (term, free), places = _term(problem, state, k), problem.kernels[k]
        if len(term.weights):
            pairs.add_product_slopes(term, places[2], on)
        else:
            pairs.add_radial_slopes(term, places[2], on)
        pairs.add_size_slopes(term.K, vector[places[5] : places[6]], free, places[1], places[6], on)
    for k in range(len(problem.patterns)):
        K = np.zeros((n, n))
        add(K.ravel(), exp(vector[problem.first_pattern + k]), problem.patterns[k].ravel())
        pairs.add_size_slopes(
            K, vector[:0], alpha, problem.first_pattern + k, problem.first_pattern, on
        )
    if problem.nugget:
        add(products[problem.nugget], exp(vector[problem.nugget]), alpha)
        for i in range(n):
            traces[problem.nugget] += exp(vector[problem.nugget]) * P[i, i]
    if problem.power:
        # A change dy of the latent values acts on the misfit as dK·alpha = -2 dy does.
        change = np.empty((1, n))
        fill_warp_slopes(problem.y.reshape((1, n)), vector[problem.power :], np.inf, change)
        add(products[problem.power], -2 / problem.scale, change[0])
        for i in range(n):
            traces[problem.power] -= 2 * _freedom(problem) * problem.y[i] / n
    # The variance scales all of the covariance but the known noise.
    precision, traces[-1] = exp(-vector[-1]), _freedom(problem)
    for i in range(n):
        add(products[-1, i:], state.white[terms, i], state.factor[i, i:])
        products[-1, i] -= precision * problem.noise[i] * alpha[i]
        traces[-1] -= precision * problem.noise[i] * P[i, i]

    gradient, information = np.empty(len(vector)), np.zeros((len(vector), len(vector)))
    for j in range(len(vector)):
        gradient[j] = (traces[j] - dot(products[j], alpha) * precision) / 2
    solve_triangular(state.factor, products, False)
    for row in products:
        _project_out(state.white[:terms], row)
    fill_gram(products, precision / 2, information)
    return gradient, information
