"""Kernels on standardised coordinates `(d, n)`, with their priors."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ...core.arrays import Array
from . import loops

CORRELATIONS = {
    "exponential": loops.EXPONENTIAL,
    "matern32": loops.MATERN32,
    "matern52": loops.MATERN52,
    "squared_exponential": loops.SQUARED_EXPONENTIAL,
    "cauchy": loops.CAUCHY,
}
_WORDS = {"matern32": "Matérn 3/2", "matern52": "Matérn 5/2", "cauchy": "Cauchy"}
_NONE = np.empty(0)


class Prior(NamedTuple):
    """A block of parameters' normal prior, of covariance own² I + shared² 1 1ᵀ, and limits."""

    mean: Array
    own: Array | float
    shared: float = 0.0
    longest_step: float = 1.0
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True)
class Kernel:
    """One term of a covariance: `amplitude` times a radial or a product kernel.

    The radial kernel is k(|z - z'|) of z = `inverse_lengths` · x, extended by the projections
    `ridges` · x for outputs that vary along oblique directions. The product kernel, which has
    `weights`, is ∏ (1 + w k(z_i - z_i')) - 1: additive for small weights, and all interactions for
    large ones.
    """

    correlation: str
    inverse_lengths: Array
    weights: Array
    ridges: Array
    amplitude: float = 1.0

    @staticmethod
    def radial(correlation: str, d: int, inverse_length: float = 0.5) -> "Kernel":
        return Kernel(correlation, np.full(d, inverse_length / np.sqrt(d)), _NONE, np.empty((0, d)))

    @staticmethod
    def product(correlation: str, d: int, inverse_length: float = 0.5) -> "Kernel":
        return Kernel(correlation, np.full(d, inverse_length), np.full(d, 1 / d), np.empty((0, d)))

    @property
    def code(self) -> int:
        return CORRELATIONS[self.correlation]

    @property
    def parameters(self) -> Array:
        logs = np.log(np.concatenate([[self.amplitude], self.inverse_lengths, self.weights]))
        return np.concatenate([logs, self.ridges.ravel()])

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many `parameters` are the amplitude, lengths, weights, ridges and envelope."""
        return 1, len(self.inverse_lengths), len(self.weights), self.ridges.size, 0

    def with_parameters(self, values: Array) -> Self:
        d, end = len(self.inverse_lengths), 1 + len(self.inverse_lengths) + len(self.weights)
        positive = np.exp(values[:end])
        return replace(
            self,
            amplitude=positive[0],
            inverse_lengths=positive[1 : d + 1],
            weights=positive[d + 1 :],
            ridges=values[end:].reshape(self.ridges.shape),
        )

    def priors(self, *, leading: bool) -> list[Prior]:
        """In the order of `parameters`. The leading term's amplitude is the process's own."""
        d = len(self.inverse_lengths)
        blocks = [Prior(np.zeros(1), 1e-4 if leading else 5.0, 0.0, 2.0, -40, 12)]
        if len(self.weights):
            blocks.append(Prior(np.full(d, -2.0), 1.4, 1.2, 1.0, -40, 12))
            blocks.append(Prior(np.full(d, -np.log(d)), 3.0, 2.0, 2.0, -40, min(12, 500 / d)))
        else:
            blocks.append(Prior(np.full(d, -2 - np.log(d) / 2), 1.9, 1.4, 1.0, -40, 12))
        return [*blocks, Prior(np.zeros(self.ridges.size), 0.3, 0.0, 0.15)]

    @property
    def variance(self) -> float:
        prior_variance = np.expm1(np.log1p(self.weights).sum()) if len(self.weights) else 1.0
        return float(self.amplitude * prior_variance)

    def diagonal(self, U: Array) -> Array:
        """Of `matrix(U, U)`."""
        return np.full(U.shape[1], self.variance)

    def _scaled(self, U: Array) -> Array:
        Z = np.multiply(U, self.inverse_lengths[:, None], order="C")
        return np.concatenate([Z, self.ridges @ U]) if len(self.ridges) else Z

    def matrix(self, A: Array, B: Array) -> Array:
        out, weights = np.empty((A.shape[1], B.shape[1])), self.weights.copy()
        loops.fill_matrix(self._scaled(A).T.copy(), self._scaled(B), weights, self.code, out)
        if self.amplitude != 1:
            out *= self.amplitude
        return out

    def sums(self, A: Array, alpha: Array, B: Array) -> Array:
        """`alpha @ matrix(A, B)`."""
        out, weights = np.empty(B.shape[1]), self.weights.copy()
        loops.fill_sums(
            self._scaled(A).T.copy(),
            self.amplitude * alpha,
            self._scaled(B),
            weights,
            self.code,
            out,
        )
        return out

    def differences(self, U: Array, alpha: Array, step: float) -> Array:
        """`(d, n)`: how `sums(U, alpha, ·)` changes across each point, over ± `step` in a row."""
        if not len(self.weights):
            steps = step * np.eye(len(U))[:, :, None]
            sums = self.sums(U, alpha, np.hstack([*(U + steps), *(U - steps)]))
            return np.asarray(np.subtract(*sums.reshape(2, *U.shape)))
        # Only one factor of the product changes.
        whole, rises = self.amplitude + self.matrix(U, U), []
        for u, inverse_length, weight in zip(U[:, None], self.inverse_lengths, self.weights):
            factor = Kernel.radial(self.correlation, 1, inverse_length)
            ahead, here, behind = (factor.matrix(u + shift, u) for shift in (step, 0, -step))
            rises.append((whole * (ahead - behind) / (1 / weight + here)) @ alpha)
        return np.array(rises)

    def describe(self) -> str:
        shape = "product" if len(self.weights) else "ridge" if len(self.ridges) else "radial"
        return f"{shape} {_WORDS.get(self.correlation, self.correlation.replace('_', ' '))}"


@dataclass(frozen=True)
class PatternNugget(Kernel):
    """Errors among the points of one table, whose covariance is `amplitude` · `pattern`.

    These come after all other kernels.
    """

    pattern: sparse.csr_array = field(kw_only=True)

    def priors(self, *, leading: bool) -> list[Prior]:
        return [Prior(np.array([-12.0]), 12.0, 0.0, 4.0, -60, 20)]

    def matrix(self, A: Array, B: Array) -> Array:
        return np.asarray((self.amplitude * self.pattern).toarray())
