"""Everything that the likelihood tunes, as one object and as one vector."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from ...core.arrays import Array
from ..warps import Coordinates, OutputWarp, bend
from .kernels import Kernel, Prior

_JITTER = 2e-14  # of the kernel's variance; keeps the Cholesky factor clear of rounding
_MARGIN = 6.0  # standardised coordinates bend up to here, and go on straight


@dataclass(frozen=True)
class Hyperparameters:
    """The hyperparameters of a Gaussian process.

    The covariance of the warped output is `variance` · (Σ kernels + scatter · I) + known noise,
    on coordinates that are each bent by their own amount (`bends`; empty for none).
    """

    coordinates: Coordinates
    kernels: tuple[Kernel, ...]
    warp: OutputWarp
    bends: Array
    tune_power: bool = False
    scatter: float = 0.0
    variance: float = 1.0

    @property
    def peak(self) -> float:
        """The kernels' value at distance zero, in the middle of the runs."""
        return sum(kernel.variance for kernel in self.kernels)

    @property
    def jitter(self) -> float:
        return _JITTER * self.peak

    def bent(self, T: Array) -> Array:
        """Standardised coordinates `(d, n)` as the kernels see them."""
        if not len(self.bends):
            return T
        if max(T.max(initial=0), -T.min(initial=0)) <= _MARGIN:
            return bend(T, self.bends[:, None])
        inside = T.clip(-_MARGIN, _MARGIN)
        U = bend(inside, self.bends[:, None])
        return U + (1 + self.bends[:, None] * U) * (T - inside)

    def diagonal(self, U: Array) -> Array:
        return np.asarray(sum(kernel.diagonal(U) for kernel in self.kernels))

    def matrix(self, A: Array, B: Array) -> Array:
        first, *others = (kernel.matrix(A, B) for kernel in self.kernels)
        return sum(others, first)

    @property
    def vector(self) -> Array:
        """Kernels, bends, log scatter, power, log variance; only those that are tuned."""
        scatter = [np.log(self.scatter)] if self.scatter else []
        power = [self.warp.power or 0.0] * self.tune_power
        kernels = [kernel.parameters for kernel in self.kernels]
        return np.concatenate([*kernels, self.bends, scatter, power, [np.log(self.variance)]])

    def with_vector(self, vector: Array) -> "Hyperparameters":
        kernels, start = [], 0
        for kernel in self.kernels:
            end = start + len(kernel.parameters)
            kernels.append(kernel.with_parameters(vector[start:end]))
            start = end
        end = start + len(self.bends)
        return replace(
            self,
            kernels=tuple(kernels),
            bends=vector[start:end],
            scatter=np.exp(min(max(vector[end], -60), 20)) if self.scatter else 0.0,
            warp=replace(self.warp, power=vector[-2]) if self.tune_power else self.warp,
            variance=np.exp(min(max(vector[-1], -200), 200)),
        )

    def prior(self, shrinkage: float = 1.0) -> tuple[Array, Array, Array]:
        """The mean and precision of `vector` before the runs, and each entry's longest step.

        `shrinkage` divides the variance of each input's own length scale, weight, ridge, warp and
        envelope. What the inputs share stays free, as do amplitudes and variances.
        """
        blocks = [b for k, kernel in enumerate(self.kernels) for b in kernel.priors(leading=k == 0)]
        if len(self.bends):
            # A logarithm bent by its own scale is the input as given: look between the two.
            straight = self.coordinates.scale * self.coordinates.logged
            blocks.append(Prior(straight / 2, np.hypot(straight / 2, 0.15), 0.0, 0.2))
        if self.scatter:
            blocks.append(Prior(np.array([-18.0]), 12.0, 0.0, 4.0))
        if self.tune_power:
            blocks.append(Prior(np.array([0.5]), 0.7, 0.0, 0.5))
        blocks.append(Prior(np.zeros(1), 100.0, 0.0, 4.0))
        owns = [b.own**2 / (shrinkage if b.shared or b.longest_step <= 1 else 1) for b in blocks]
        covariance = block_diag(
            *(np.diag(own + 0 * b.mean) + b.shared**2 for own, b in zip(owns, blocks))
        )
        steps = np.concatenate([b.longest_step + 0 * b.mean for b in blocks])
        return np.concatenate([b.mean for b in blocks]), np.linalg.inv(covariance), steps
