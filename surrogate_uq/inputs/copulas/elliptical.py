"""The Gaussian and Student copulas, which have a correlation for each pair."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import solve_triangular
from scipy.special import gammaincinv, gammaln, ndtr, ndtri, roots_hermitenorm, stdtr, stdtrit

from ...core.arrays import Array
from ..copula import Copula, DependentCopula, Rosenblatt
from ..marginal import Marginal, normal_rule

_SPLINED = 8.0  # the score up to which a density takes Student's quantiles from a spline
_KNOTS_PER_SCORE = 200
_HERMITE_TERMS = 400
_MAX_SCORE = 20  # the square of a Cauchy quantile overflows soon after this score


class GaussianCopula(DependentCopula):
    """The marginal scores are jointly normal, with the correlation matrix `linear`."""

    name = "gaussian"

    def __init__(self, linear: Array, ranks: Array | None = None) -> None:
        super().__init__(len(linear))
        self.pairs &= linear != 0
        self.linear, self._cholesky = linear, np.linalg.cholesky(linear)
        self.ranks = 6 / np.pi * np.arcsin(linear / 2) if ranks is None else ranks

    def take(self, columns: Array) -> Copula:
        block = np.ix_(columns, columns)
        return GaussianCopula(self.linear[block], self.ranks[block])

    def to_marginal(self, independent: Array) -> Array:
        return (self._cholesky @ independent.T).T

    def to_independent(self, marginal: Array) -> Array:
        return solve_triangular(self._cholesky, marginal.T, lower=True).T

    def log_density(self, marginal: Array) -> Array:
        squares = (marginal**2 - self.to_independent(marginal) ** 2).sum(1)
        return squares / 2 - np.log(np.diag(self._cholesky)).sum()

    def exchange(self, a: Array, b: Array, turns: Array, steps: int) -> Array:
        # The conditional mean is a regression on the exchanged scores. A Cholesky factor in the
        # order of the turns gives it for every step at once.
        columns = np.flatnonzero(self.pairs.any(0))
        order = columns[turns[:, columns].argsort(1, kind="stable")]
        rows = np.arange(len(a))[:, None]
        roots = np.linalg.cholesky(self.linear[order[:, :, None], order[:, None, :]])
        innovations = np.linalg.solve(roots, (b - a)[rows, order, None])
        shifts = roots @ (innovations * (turns[rows, order, None] < np.arange(steps)))
        scores, shifts = Copula.exchange(self, a, b, turns, steps), shifts.transpose(2, 0, 1)
        scores[:, :, rows, order] = a[rows, order] + shifts, b[rows, order] - shifts
        return scores

    def covariance(self, marginals: Sequence[Marginal], mean: Array, std: Array) -> Array:
        # Mehler's formula: with Hermite coefficients c, Pearson's correlation is Σ ρᵏ c_k c'_k.
        linked = np.flatnonzero(self.pairs.any(0) & (std > 0))
        z, weights = normal_rule(9, 18_001)
        root, block = np.sqrt(weights), np.ix_(linked, linked)
        values = np.array(
            [(marginals[j].from_normal(z) - mean[j]) / std[j] for j in linked.tolist()]
        )
        values, before, hermite = values.reshape(-1, len(z)) * root, 0 * z, root
        pearson = np.zeros(self.pairs.shape)
        for k in range(1, _HERMITE_TERMS):
            before, hermite = hermite, (z * hermite - np.sqrt(k - 1) * before) / np.sqrt(k)
            pearson[block] += self.linear[block] ** k * np.outer(*[values @ hermite] * 2)
        np.fill_diagonal(pearson, 1.0)
        return pearson * np.outer(std, std)


class StudentCopula(Rosenblatt):
    """The copula of a multivariate t distribution: extremes come together, in both tails."""

    name = "student"

    def __init__(self, linear: Array, freedom: float) -> None:
        super().__init__(len(linear))
        self.linear, self.freedom, self._cholesky = linear, freedom, np.linalg.cholesky(linear)

    @cached_property
    def ranks(self) -> Array:  # type: ignore[override]
        angles, ranks = _student_ranks(self.freedom)
        return np.asarray(CubicSpline(angles, ranks)(np.arcsin(self.linear.clip(-1, 1))))

    def take(self, columns: Array) -> Copula:
        return StudentCopula(self.linear[np.ix_(columns, columns)], self.freedom)

    def _root(self, order: Array | None) -> Array:
        if order is None:
            return self._cholesky
        return np.linalg.cholesky(self.linear[order[:, :, None], order[:, None, :]])

    # Given k spherical t variables w, the next is t with ν + k degrees of freedom, times
    # √((ν + Σ w²) / (ν + k)).
    def to_marginal(self, independent: Array, order: Array | None = None) -> Array:
        freedom = self.freedom + np.arange(len(self.pairs))
        w, length = student_values(independent, freedom), np.sqrt(self.freedom)
        for k, own in enumerate(freedom):
            w[:, k] = np.clip(w[:, k] * length / np.sqrt(own), -1e150, 1e150)
            length = np.hypot(length, w[:, k])
        return _scores(np.einsum("...ij,...j->...i", self._root(order), w), self.freedom)

    def to_independent(self, marginal: Array, order: Array | None = None) -> Array:
        x, root = student_values(marginal, self.freedom), self._root(order)
        if order is None:
            w = solve_triangular(root, x.T, lower=True).T
        else:
            w = np.linalg.solve(root, x[..., None])[..., 0]
        freedom = self.freedom + np.arange(len(self.pairs))
        before = np.cumsum(np.c_[np.full(len(w), self.freedom), w[:, :-1] ** 2], axis=1)
        return _scores(w * np.sqrt(freedom / before), freedom)

    def log_density(self, marginal: Array) -> Array:
        x, nu, d = _splined_values(marginal, self.freedom), self.freedom, len(self.pairs)
        squares = (solve_triangular(self._cholesky, x.T, lower=True) ** 2).sum(0)
        constant = gammaln((nu + d) / 2) + (d - 1) * gammaln(nu / 2) - d * gammaln((nu + 1) / 2)
        shape = (nu + 1) * np.log1p(x**2 / nu).sum(1) - (nu + d) * np.log1p(squares / nu)
        return constant - np.log(np.diag(self._cholesky)).sum() + shape / 2

    def __repr__(self) -> str:
        return f"student ({self.freedom:g} degrees of freedom)"


def student_values(scores: Array, freedom: float | Array) -> Array:
    """The quantiles of Student's t at normal scores."""
    return np.copysign(stdtrit(freedom, ndtr(-np.minimum(abs(scores), _MAX_SCORE))), scores)


def _splined_values(scores: Array, freedom: float) -> Array:
    """`student_values` to about 1e-9, several times as fast."""
    # The knots are evenly spaced, which spares the search that scipy's own evaluation makes.
    steps = np.fmin(abs(scores), _SPLINED) * _KNOTS_PER_SCORE
    pieces, far = steps.astype(int), ~(abs(scores) < _SPLINED)
    offsets, values = steps - pieces, np.zeros_like(steps)
    for coefficients in _student_spline(freedom).c:  # Horner's rule
        values = values * offsets + coefficients[pieces]
    values = np.copysign(np.sinh(values), scores)
    values[far] = student_values(scores[far], freedom)
    return np.asarray(values)


@cache
def _student_spline(freedom: float) -> CubicSpline:
    knots = np.arange(_SPLINED * _KNOTS_PER_SCORE + 2)
    return CubicSpline(knots, np.arcsinh(student_values(knots / _KNOTS_PER_SCORE, freedom)))


def _scores(values: Array, freedom: float | Array) -> Array:
    return np.copysign(ndtri(np.maximum(stdtr(freedom, -abs(values)), 1e-300)), values)


def linear_correlation(ranks: Array, freedom: float | None = None) -> Array:
    """The matrix that gives these rank correlations, in a Student or else a Gaussian copula."""
    if freedom is None:
        linear = 2 * np.sin(np.pi * ranks / 6)
    else:
        angles, known = _student_ranks(freedom)
        linear = np.sin(CubicSpline(known, angles)(ranks))
    np.fill_diagonal(linear, 1.0)
    return linear


@cache
def _student_ranks(freedom: float) -> tuple[Array, Array]:
    """Spearman's ρ at the angles arcsin r.

    It is (6/π) E arcsin(r W / √((W + W′)(W + W″))), for independent inverse gamma variables W.
    """
    z, weights = roots_hermitenorm(16)
    W, weights = 1 / gammaincinv(freedom / 2, ndtr(z)), weights / weights.sum()
    root = np.sqrt(W[:, None] / (W[:, None] + W))
    angles = np.linspace(-np.pi / 2, np.pi / 2, 101)
    terms = np.arcsin(np.multiply.outer(np.sin(angles), root[:, :, None] * root[:, None, :]))
    ranks = terms @ weights @ weights @ weights
    return angles, ranks / ranks[-1]
