"""A kernel for outputs that swing more at one end of the inputs than at the other."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...core.arrays import Array
from .kernels import Kernel, Prior, Slopes, joined

_MOST_EXPONENT = 10.0  # far from the runs the envelope levels off


@dataclass(frozen=True)
class EnvelopedKernel(Kernel):
    """s(x) k(x, x') s(x') with s = exp(growth · x) (Rasmussen and Williams 2006, section 4.2.4).

    A power of the output does as much for an output of one sign. This serves those that change
    sign, such as a damped or a growing oscillation.
    """

    growth: Array = field(kw_only=True)

    @staticmethod
    def around(kernel: Kernel) -> "EnvelopedKernel":
        """A flat envelope, which leaves the kernel as it is."""
        return EnvelopedKernel(**vars(kernel), growth=np.zeros(len(kernel.rates)))

    @property
    def parameters(self) -> Array:
        return np.concatenate([super().parameters, self.growth])

    def with_parameters(self, values: Array) -> Self:
        own, growth = values[: -len(self.growth)], values[-len(self.growth) :]
        return replace(super().with_parameters(own), growth=growth)

    def priors(self, *, leading: bool) -> list[Prior]:
        return [*super().priors(leading=leading), Prior(0 * self.growth, 0.5, 0.0, 0.3)]

    def _size(self, U: Array) -> Array:
        return np.asarray(np.exp((self.growth @ U).clip(-_MOST_EXPONENT, _MOST_EXPONENT)))

    def diagonal(self, U: Array) -> Array:
        return self.variance * self._size(U) ** 2

    def matrix(self, A: Array, B: Array) -> Array:
        out = super().matrix(A, B)
        out *= self._size(A)[:, None]
        out *= self._size(B)
        return out

    def sums(self, A: Array, alpha: Array, B: Array) -> Array:
        return np.asarray(super().sums(A, alpha * self._size(A), B) * self._size(B))

    def slopes(
        self, U: Array, moved: Array, K: Array, alpha: Array, P: Array
    ) -> tuple[Slopes, Slopes]:
        size = self._size(U)
        both = np.outer(size, size)
        own, bent = super().slopes(U, moved, K / both, alpha * size, P * both)
        # Adding u to log s changes K by K ∘ (u_a + u_b).
        u = np.concatenate([U, self.growth[: len(moved), None] * moved])
        u *= abs(self.growth @ U) < _MOST_EXPONENT
        products, traces = u * (K @ alpha) + (u * alpha) @ K, 2 * u @ (K * P).sum(0)
        d = len(U)
        return (
            joined([Slopes(own.products * size, own.traces), Slopes(products[:d], traces[:d])]),
            Slopes(bent.products * size + products[d:], bent.traces + traces[d:]),
        )

    def describe(self) -> str:
        return f"enveloped {super().describe()}"
