"""A kernel for outputs that swing more at one end of the inputs than at the other."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ...core.arrays import Array
from .kernels import Kernel, Prior
from .loops import MOST_EXPONENT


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
        return EnvelopedKernel(**vars(kernel), growth=np.zeros(len(kernel.inverse_lengths)))

    @property
    def parameters(self) -> Array:
        return np.concatenate([super().parameters, self.growth])

    @property
    def sizes(self) -> tuple[int, ...]:
        return *super().sizes[:-1], len(self.growth)

    def with_parameters(self, values: Array) -> Self:
        own, growth = values[: -len(self.growth)], values[-len(self.growth) :]
        return replace(super().with_parameters(own), growth=growth)

    def priors(self, *, leading: bool) -> list[Prior]:
        return [*super().priors(leading=leading), Prior(0 * self.growth, 0.5, 0.0, 0.3)]

    def _size(self, U: Array) -> Array:
        return np.asarray(np.exp((self.growth @ U).clip(-MOST_EXPONENT, MOST_EXPONENT)))

    def diagonal(self, U: Array) -> Array:
        return self.variance * self._size(U) ** 2

    def matrix(self, A: Array, B: Array) -> Array:
        out = super().matrix(A, B)
        out *= self._size(A)[:, None]
        out *= self._size(B)
        return out

    def sums(self, A: Array, alpha: Array, B: Array) -> Array:
        return np.asarray(super().sums(A, alpha * self._size(A), B) * self._size(B))

    def describe(self) -> str:
        return f"enveloped {super().describe()}"
