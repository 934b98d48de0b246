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
from ..loops import BEND_MARGIN, JITTER, MOST_EXPONENT, fill_bend_slopes, fill_bent
from . import pairs
from .pairs import Slopes, Term


class Problem(NamedTuple):
    """The runs, and what each entry of `Hyperparameters.vector` stands for.

    Attributes
    ----------
    T, trend
        The coordinates and the trend's terms, as rows.
    y, scale
        The latent values are y / scale, with y first bent where the power is tuned.
    noise
        Their known variance.
    kernels
        A row for each: its code, and where its amplitude, rates, weights, ridges and growth start
        and the last of them ends.
    patterns, nuggets
        Fixed matrices, and the place of the first one's log amplitude.
    bends, scatter, power
        Their places, or 0 where they are not tuned. The log variance comes last.
    """

    T: Array
    trend: Array
    y: Array
    scale: float
    noise: Array
    kernels: Array
    patterns: Array
    nuggets: int
    bends: int
    scatter: int
    power: int


class State(NamedTuple):
    """The covariance at a `vector`, factored.

    `white` has an orthonormal basis of the whitened trend as rows, and last the whitened residual.
    `values` and `radii` are those of each kernel's `Term`.
    """

    vector: Array
    U: Array
    values: Array
    radii: Array
    factor: Array
    white: Array


@compiled(inner=True)
def _exponentials(logs: Array) -> Array:
    out = np.empty(len(logs))
    for i in range(len(logs)):
        out[i] = exp(logs[i])
    return out


@compiled(inner=True)
def _term(problem: Problem, state: State, k: int) -> tuple[Term, Array]:
    """Kernel k, and 1 at each run where its envelope has not levelled off, else 0."""
    places, vector, (d, n) = problem.kernels[k], state.vector, state.U.shape
    size, free = np.zeros(n), np.empty(n)
    for c in range(places[6] - places[5]):
        add(size, vector[places[5] + c], state.U[c])
    for i in range(n):
        free[i] = abs(size[i]) < MOST_EXPONENT
        size[i] = exp(vector[places[1]] / 2 + min(max(size[i], -MOST_EXPONENT), MOST_EXPONENT))
    rates = _exponentials(vector[places[2] : places[3]])
    weights = _exponentials(vector[places[3] : places[4]])
    ridges = vector[places[4] : places[5]].reshape(((places[5] - places[4]) // d, d))
    return Term(places[0], rates, weights, ridges, size, state.values[k], state.radii[k]), free


@compiled(inner=True, allocates=False)
def _project_out(basis: Array, row: Array) -> None:
    for other in basis:
        add(row, -dot(other, row), other)


@compiled(inner=True)
def _freedom(problem: Problem) -> int:
    return max(len(problem.y) - len(problem.trend), 1)


@compiled(finite=False)
def evaluate(problem: Problem, vector: Array) -> tuple[State, float]:
    """The state, and the negative log likelihood, with that part of the Jacobian that is tuned.

    Without known noise the variance has a closed form, which is written into `vector`.
    """
    (d, n), terms, freedom = problem.T.shape, len(problem.trend), _freedom(problem)
    U = problem.T
    if problem.bends:
        U = np.empty((d, n))
        fill_bent(problem.T, vector[problem.bends :], BEND_MARGIN, U)
    shape = len(problem.kernels), pairs.packed_size(n)
    white = np.zeros((terms + 1, n))
    state = State(vector, U, np.zeros(shape), np.empty(shape), np.empty((n, n)), white)

    covariance, peak = np.zeros((n, n)), 0.0
    for k in range(len(problem.kernels)):
        term = _term(problem, state, k)[0]
        pairs.fill_term(term, U)
        pairs.add_unpacked(term.values, term.size, covariance)
        peak += exp(vector[problem.kernels[k, 1]]) * term.values[0]
    for k in range(len(problem.patterns)):
        add(covariance.ravel(), exp(vector[problem.nuggets + k]), problem.patterns[k].ravel())
        peak += exp(vector[problem.nuggets + k])
    scatter, precision = exp(vector[problem.scatter]) if problem.scatter else 0.0, exp(-vector[-1])
    for i in range(n):
        covariance[i, i] += scatter + problem.noise[i] * precision
    if fill_factor(covariance, JITTER * peak, state.factor) < 0:
        return state, np.inf

    loss, y = 0.0, problem.y.reshape((1, n))
    if problem.power:
        y = np.empty((1, n))
        fill_bent(problem.y.reshape((1, n)), vector[problem.power :], np.inf, y)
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
def derivatives(problem: Problem, state: State) -> tuple[Array, Array]:
    """The gradient of the loss, and the average information's upper triangle.

    A state serves only once.
    """
    vector, (d, n), terms = state.vector, state.U.shape, len(problem.trend)
    solved, P = state.white.copy(), state.factor.copy()
    solve_triangular(state.factor, solved, True)
    invert(P, solved[:terms])
    alpha, moved = solved[terms], np.empty((d if problem.bends else 0, n))
    fill_bend_slopes(problem.T, vector[problem.bends :], BEND_MARGIN, moved)
    products, traces = np.zeros((len(vector), n)), np.zeros(len(vector))
    on = Slopes(state.U, moved, problem.bends, alpha, P, products, traces)

    for k in range(len(problem.kernels)):
        (term, free), places, K = _term(problem, state, k), problem.kernels[k], np.zeros((n, n))
        pairs.add_unpacked(term.values, term.size, K)
        pairs.add_size_slopes(K, vector[places[5] : places[6]], free, places[1], places[6], on)
        if len(term.weights):
            pairs.add_product_slopes(term, places[2], on)
        else:
            pairs.add_radial_slopes(term, places[2], on)
    for k in range(len(problem.patterns)):
        K = np.zeros((n, n))
        add(K.ravel(), exp(vector[problem.nuggets + k]), problem.patterns[k].ravel())
        pairs.add_size_slopes(K, vector[:0], alpha, problem.nuggets + k, problem.nuggets, on)
    if problem.scatter:
        add(products[problem.scatter], exp(vector[problem.scatter]), alpha)
        for i in range(n):
            traces[problem.scatter] += exp(vector[problem.scatter]) * P[i, i]
    if problem.power:
        # A change dy of the latent values acts on the misfit as dK·alpha = -2 dy does.
        change = np.empty((1, n))
        fill_bend_slopes(problem.y.reshape((1, n)), vector[problem.power :], np.inf, change)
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
