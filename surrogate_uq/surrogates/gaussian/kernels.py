"""Kernels on standardised coordinates `(d, n)`, with their derivatives and priors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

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
    """A normal law for a block of parameters, part of whose spread they share."""

    mean: Array
    own: Array | float
    shared: float = 0.0
    longest_step: float = 1.0


class Slopes(NamedTuple):
    """For each parameter, the kernel matrix's derivative dK as dK·alpha and as trace(P dK)."""

    products: Array
    traces: Array


@dataclass(frozen=True)
class Kernel:
    """One term of a covariance: `amplitude` times a radial or a product kernel.

    The radial kernel is k(|z - z'|) of z = rates · x, extended by the projections `ridges` · x for
    outputs that vary along oblique directions. The product kernel, which has `weights`, is
    ∏ (1 + w k(z_i - z_i')) - 1: additive for small weights, and all interactions for large ones.
    """

    correlation: str
    rates: Array
    weights: Array
    ridges: Array
    amplitude: float = 1.0

    @staticmethod
    def radial(correlation: str, d: int, rate: float = 0.5) -> "Kernel":
        return Kernel(correlation, np.full(d, rate / np.sqrt(d)), _NONE, np.empty((0, d)))

    @staticmethod
    def product(correlation: str, d: int, rate: float = 0.5) -> "Kernel":
        return Kernel(correlation, np.full(d, rate), np.full(d, 1 / d), np.empty((0, d)))

    @property
    def _code(self) -> int:
        return CORRELATIONS[self.correlation]

    @property
    def parameters(self) -> Array:
        logs = np.log(np.concatenate([[self.amplitude], self.rates, self.weights]))
        return np.concatenate([logs, self.ridges.ravel()])

    def with_parameters(self, values: Array) -> Self:
        d, end = len(self.rates), 1 + len(self.rates) + len(self.weights)
        positive = np.exp(values[:end].clip(-40, 12))
        return replace(
            self,
            amplitude=positive[0],
            rates=positive[1 : d + 1],
            weights=np.minimum(positive[d + 1 :], np.exp(500 / d)),
            ridges=values[end:].reshape(self.ridges.shape),
        )

    def priors(self, *, leading: bool) -> list[Prior]:
        """In the order of `parameters`. The leading term's amplitude is the process's own."""
        d = len(self.rates)
        blocks = [Prior(np.zeros(1), 1e-4 if leading else 6.0, 0.0, 2.0)]
        if len(self.weights):
            blocks.append(Prior(np.full(d, -1.0), 1.5, 1.5))
            blocks.append(Prior(np.full(d, -np.log(d)), 3.0, 3.0, 2.0))
        else:
            blocks.append(Prior(np.full(d, -1 - np.log(d) / 2), 2.3, 1.5))
        return [*blocks, Prior(np.zeros(self.ridges.size), 0.3, 0.0, 0.15)]

    @property
    def variance(self) -> float:
        peak = np.expm1(np.log1p(self.weights).sum()) if len(self.weights) else 1.0
        return float(self.amplitude * peak)

    def diagonal(self, U: Array) -> Array:
        """Of `matrix(U, U)`."""
        return np.full(U.shape[1], self.variance)

    def _scaled(self, U: Array) -> Array:
        Z = np.multiply(U, self.rates[:, None], order="C")
        return np.concatenate([Z, self.ridges @ U]) if len(self.ridges) else Z

    def matrix(self, A: Array, B: Array) -> Array:
        out, weights = np.empty((A.shape[1], B.shape[1])), self.weights.copy()
        if A is B:
            loops.fill_symmetric(self._scaled(A), weights, self._code, out)
        else:
            loops.fill_matrix(self._scaled(A), self._scaled(B), weights, self._code, out)
        if self.amplitude != 1:
            out *= self.amplitude
        return out

    def sums(self, A: Array, alpha: Array, B: Array) -> Array:
        """`alpha @ matrix(A, B)`."""
        out, weights = np.empty(B.shape[1]), self.weights.copy()
        loops.fill_sums(
            self._scaled(A), self.amplitude * alpha, self._scaled(B), weights, self._code, out
        )
        return out

    def slopes(
        self, U: Array, moved: Array, K: Array, alpha: Array, P: Array
    ) -> tuple[Slopes, Slopes]:
        """Derivatives of `K = matrix(U, U)`: in `parameters`, and as each coordinate is `moved`.

        `moved` has no rows where the coordinates stay.
        """
        Z, d = self._scaled(U), len(U)
        own = [Slopes((K @ alpha)[None], np.array([np.vdot(K, P)]))]
        if len(self.weights):
            out = np.empty((2, 3, *U.shape))
            shifts = self._scaled(moved) if len(moved) else Z
            loops.fill_product_slopes(
                Z, shifts, self.weights, self._code, K / self.amplitude, alpha, P, out
            )
            out *= self.amplitude
            weight, rate, bent = (Slopes(out[0, k], out[1, k].sum(1)) for k in range(3))
            return joined([*own, rate, weight]), bent
        F = np.empty_like(K)
        loops.fill_radial_slopes(Z, self._code, F)
        F *= self.amplitude
        # Moving coordinate z by u changes K by F ∘ (z_a - z_b)(u_a - u_b). Every z is a mix of the
        # rows of U, so each needs only one more product with F.
        both = np.concatenate([U, moved]) if len(moved) else U
        M, pull, pulled = F * P, F @ alpha, (both * alpha) @ F
        spread = both * M.sum(0) - both @ M

        def slopes(mix: Callable[[Array], Array], rows: slice) -> Slopes:
            z, u = mix(U), both[rows]
            zu = (z * u).reshape(-1, len(alpha))
            crossed = z * pulled[rows] + u * mix(pulled[:d])
            products = zu * pull + (zu * alpha) @ F - crossed.reshape(zu.shape)
            return Slopes(products, 2 * (z * spread[rows]).sum(-1).ravel())

        squares = self.rates[:, None] ** 2
        own.append(slopes(lambda V: squares * V, slice(d)))
        if len(self.ridges):
            own.append(slopes(lambda V: (self.ridges @ V)[:, None], slice(d)))
        if not len(moved):
            return joined(own), Slopes(moved, _NONE)
        metric = np.diag(self.rates**2) + self.ridges.T @ self.ridges
        return joined(own), slopes(lambda V: metric @ V, slice(d, None))

    def describe(self) -> str:
        shape = "product" if len(self.weights) else "ridge" if len(self.ridges) else "radial"
        return f"{shape} {_WORDS.get(self.correlation, self.correlation.replace('_', ' '))}"


def joined(parts: list[Slopes]) -> Slopes:
    return Slopes(*map(np.concatenate, zip(*parts)))
