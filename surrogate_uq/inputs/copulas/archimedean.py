"""The Clayton, Gumbel and Frank copulas, C(u) = ψ(Σ ψ⁻¹(uᵢ)), in any number of inputs.

Given m inputs whose ψ⁻¹ sum to s, the next has the CDF ψ⁽ᵐ⁾(s + t) / ψ⁽ᵐ⁾(s) at t = ψ⁻¹(u). Each
family writes |ψ⁽ᵐ⁾| as exp(-x) times a sum of positive terms, so that nothing cancels. A step from
s to s + t has a length r: term k shrinks by exp(-eₖ r), and x grows by exp(r / θ).

A probability u is held as its level -log u, which keeps the digits of both tails, and s and t as
their logarithms.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.optimize.elementwise import find_root
from scipy.special import log_ndtr, ndtri_exp, softplus

from ...core.arrays import Array
from ..copula import Copula, Rosenblatt

_MAX_SCORE = 25  # in scores; a probability of 1e-138


class Archimedean(Rosenblatt):
    """A family with the parameter `theta`. An input whose sign is -1 is reflected: u to 1 - u."""

    weakest = 0.0  # the parameter at independence
    strongest = 200.0

    def __init__(self, theta: float, signs: Array) -> None:
        super().__init__(len(signs))
        self.theta, self.signs = theta, signs

    def _log_t(self, level: Array) -> Array:
        """log ψ⁻¹(u)."""
        raise NotImplementedError

    def _level(self, log_t: Array) -> Array:
        """-log ψ(t)."""
        raise NotImplementedError

    def _log_slope(self, level: Array) -> Array:
        """log |θ ψ′(t)| at t = ψ⁻¹(u)."""
        raise NotImplementedError

    def _terms(self, m: int, log_s: Array) -> tuple[Array, Array, Array]:
        """The logarithms `(k, n)` of the terms of ψ⁽ᵐ⁾(s), their exponents `(k, 1)`, and x."""
        raise NotImplementedError

    def _step(self, log_s: Array, log_t: Array) -> Array:
        raise NotImplementedError

    def _after(self, log_s: Array, step: Array) -> Array:
        """The log t of a step."""
        raise NotImplementedError

    @classmethod
    def parameter(cls, rank: float) -> float:
        """The `theta` that gives a positive Spearman correlation."""

        def excess(theta: float) -> float:
            return cls(theta, np.ones(2)).ranks[0, 1] - rank

        least = cls.weakest + 1e-6
        return least if excess(least) > 0 else float(brentq(excess, least, cls.strongest))

    @cached_property
    def ranks(self) -> Array:  # type: ignore[override]
        # 12 ∬ C - 3, over the triangle v = u w on which C is smooth.
        u, weights = np.polynomial.legendre.leggauss(96)
        u, weights = (u + 1) / 2, weights / 2
        log_s = np.logaddexp(self._log_t(-np.log(u)), self._log_t(-np.log(np.outer(u, u))))
        rank = 24 * weights @ np.exp(-self._level(log_s)) @ (u * weights) - 3
        return rank * np.outer(self.signs, self.signs)

    def take(self, columns: Array) -> Copula:
        return type(self)(self.theta, self.signs[columns])

    def _conditional(self, step: Array, shares: Array, exponents: Array, x: Array) -> Array:
        """The level of the conditional CDF, from the logarithms of the terms' shares."""
        fall = (np.exp(shares) * np.expm1(-exponents * step)).sum(0)
        far = np.logaddexp.reduce(shares - exponents * step)
        level = -np.where(fall > -0.5, np.log1p(np.maximum(fall, -0.5)), far)
        return level + x * np.expm1(np.minimum(step / self.theta, 700))

    def _shares(self, m: int, log_s: Array) -> tuple[Array, Array, Array]:
        terms, exponents, x = self._terms(m, log_s)
        return terms - np.logaddexp.reduce(terms), exponents, x

    def _solve(self, level: Array, shares: Array, exponents: Array, x: Array) -> Array:
        """The step at which `_conditional` has this level."""
        if len(exponents) == 1 and not x.any():
            return level / exponents[0]

        def bound(level: Array, exponent: float) -> Array:
            with np.errstate(divide="ignore", over="ignore"):
                return np.log(np.minimum(level / exponent, self.theta * np.log1p(level / x)))

        def excess(log_step: Array, i: Array) -> Array:
            i = i.astype(int)
            found = self._conditional(np.exp(log_step), shares[:, i], exponents, x[i])
            return np.log(found / level[i])

        ends = bound(level / 3, exponents.max()), bound(2 * level, exponents.min())
        root = find_root(excess, ends, args=(np.arange(len(x)),), tolerances={"fatol": 1e-12})
        return np.exp(root.x)

    def to_marginal(self, independent: Array, order: Array | None = None) -> Array:
        signs = self.signs if order is None else self.signs[order]
        levels = _levels(independent * signs)
        log_s = self._log_t(levels[0])
        for m in range(1, len(levels)):
            log_t = self._after(log_s, self._solve(levels[m], *self._shares(m, log_s)))
            levels[m], log_s = self._level(log_t), np.logaddexp(log_s, log_t)
        return _scores(levels) * signs

    def to_independent(self, marginal: Array, order: Array | None = None) -> Array:
        signs = self.signs if order is None else self.signs[order]
        levels = _levels(marginal * signs)
        log_t = self._log_t(levels)
        for m, log_s in enumerate(np.logaddexp.accumulate(log_t[:-1]), 1):
            levels[m] = self._conditional(self._step(log_s, log_t[m]), *self._shares(m, log_s))
        return _scores(levels) * signs

    def log_density(self, marginal: Array) -> Array:
        return self.log_density_along(marginal, 0)(marginal[:, 0])

    def log_density_along(self, marginal: Array, j: int) -> Callable[[Array], Array]:
        # The density is ψ⁽ᵈ⁾(Σ tᵢ) / Π ψ′(tᵢ).
        d, others = len(self.signs), _levels(np.delete(marginal * self.signs, j, axis=1))
        log_s = _log_sum(self._log_t(others))
        rest = self._log_slope(others).sum(0) - d * np.log(self.theta)

        def along(z: Array) -> Array:
            level = _levels(z * self.signs[j])
            terms, _, x = self._terms(d, _log_sum(np.array([log_s, self._log_t(level)])))
            return _log_sum(terms) - x - self._log_slope(level) - rest

        return along

    def __repr__(self) -> str:
        return self.name if self.name == "frank" or self.signs.min() > 0 else f"rotated {self.name}"


class Clayton(Archimedean):
    """ψ(s) = (1 + s)^(-1/θ): low values come together."""

    name = "clayton"

    def _log_t(self, level: Array) -> Array:
        return _log_expm1(self.theta * level)

    def _level(self, log_t: Array) -> Array:
        return softplus(log_t) / self.theta

    def _log_slope(self, level: Array) -> Array:
        return -(1 + self.theta) * level

    def _terms(self, m: int, log_s: Array) -> tuple[Array, Array, Array]:
        exponent = np.array([[1 / self.theta + m]])
        constant = np.log(1 / self.theta + np.arange(m)).sum()
        return constant - exponent * softplus(log_s), exponent, np.zeros(len(log_s))

    def _step(self, log_s: Array, log_t: Array) -> Array:
        return softplus(log_t - softplus(log_s))

    def _after(self, log_s: Array, step: Array) -> Array:
        return softplus(log_s) + _log_expm1(step)


class Gumbel(Archimedean):
    """ψ(s) = exp(-s^(1/θ)): high values come together."""

    name = "gumbel"
    weakest = 1.0

    def _log_t(self, level: Array) -> Array:
        return self.theta * np.log(level)

    def _level(self, log_t: Array) -> Array:
        return np.exp(log_t / self.theta)

    def _log_slope(self, level: Array) -> Array:
        return (1 - self.theta) * np.log(level) - level

    def _terms(self, m: int, log_s: Array) -> tuple[Array, Array, Array]:
        # The terms are aₖ s^(k/θ - m). Differentiating them gives the next a.
        a, powers = np.log([1 / self.theta]), np.arange(1, m + 1) / self.theta
        for j in range(1, m):
            same, higher = a + np.log(j - powers[:j]), a - np.log(self.theta)
            a = np.logaddexp(np.r_[same, -np.inf], np.r_[-np.inf, higher])
        exponents = m - powers[:, None]
        return a[:, None] - exponents * log_s, exponents, self._level(log_s)

    def _step(self, log_s: Array, log_t: Array) -> Array:
        return softplus(log_t - log_s)

    def _after(self, log_s: Array, step: Array) -> Array:
        return log_s + _log_expm1(step)


class Frank(Archimedean):
    """ψ(s) = -log(1 - y) / θ, with y = (1 - exp(-θ)) exp(-s): no dependence in the tails."""

    name = "frank"

    def _log_t(self, level: Array) -> Array:
        u, rest = np.exp(-level), -np.expm1(-level)
        return np.log(softplus(_log1mexp(self.theta * rest) - _log_expm1(self.theta * u)))

    def _level(self, log_t: Array) -> Array:
        u = -_log1mexp(self._minus_log_y(log_t)) / self.theta
        rest = softplus(_log_expm1(self.theta) + _log1mexp(np.exp(log_t))) / self.theta
        return -np.where(u < 0.5, np.log(np.maximum(u, 1e-300)), np.log1p(-np.minimum(rest, 0.6)))

    def _log_slope(self, level: Array) -> Array:
        return _log_expm1(self.theta * np.exp(-level))

    def _minus_log_y(self, log_s: Array) -> Array:
        return np.exp(log_s) - _log1mexp(self.theta)

    def _terms(self, m: int, log_s: Array) -> tuple[Array, Array, Array]:
        # The terms are bₖ qᵏ / θ, with q = y / (1 - y).
        k, log_q = np.arange(1.0, m + 1)[:, None], -_log_expm1(self._minus_log_y(log_s))
        terms = _frank_coefficients(m)[:, None] - np.log(self.theta) + k * log_q
        return terms, k, np.zeros(len(log_q))

    def _step(self, log_s: Array, log_t: Array) -> Array:
        return softplus(_log_expm1(np.exp(log_t)) - _log1mexp(self._minus_log_y(log_s)))

    def _after(self, log_s: Array, step: Array) -> Array:
        t = softplus(_log_expm1(step) + _log1mexp(self._minus_log_y(log_s)))
        return np.log(np.maximum(t, 1e-300))


ARCHIMEDEAN: dict[str, type[Archimedean]] = {kind.name: kind for kind in (Clayton, Gumbel, Frank)}


@cache
def _frank_coefficients(m: int) -> Array:
    """log b, from dq/ds = -q (1 + q)."""
    b = np.zeros(1)
    for j in range(1, m):
        b = b + np.log(np.arange(1, j + 1))
        b = np.logaddexp(np.r_[b, -np.inf], np.r_[-np.inf, b])
    return b


def _log_sum(logs: Array) -> Array:
    """Over the first axis. scipy's `logsumexp` and numpy's `logaddexp` take three times as long."""
    top = logs.max(0)
    return top if len(logs) == 1 else top + np.log(np.exp(logs - top).sum(0))


def _levels(scores: Array) -> Array:
    return -log_ndtr(scores.T.clip(-_MAX_SCORE, _MAX_SCORE))


def _scores(levels: Array) -> Array:
    return ndtri_exp(-levels.T.clip(1e-300, 690))


def _log1mexp(x: Array | float) -> Array:
    """log(1 - exp(-x)), by Mächler's two branches."""
    near, far = np.clip(x, 1e-300, 1), np.maximum(x, 1)
    return np.where(np.less(x, 1), np.log(-np.expm1(-near)), np.log1p(-np.exp(-far)))


def _log_expm1(x: Array | float) -> Array:
    """log(exp(x) - 1). Beside x, the digits that Mächler's second branch keeps are lost anyway."""
    return x + np.log(-np.expm1(-np.maximum(x, 1e-300)))
