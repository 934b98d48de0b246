"""The runs' covariance, factored, and what follows from it in closed form."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ...core.arrays import Array
from ..data.table import RunTable
from ..warps import quantised
from .hyperparameters import Hyperparameters
from .lapack import fill_factor


def lower_factor(matrix: Array, jitter: float) -> tuple[Array, float]:
    """The Cholesky factor with the least jitter, from `jitter` up, that rounding allows."""
    factor = np.empty(matrix.shape)
    if (jitter := fill_factor(np.ascontiguousarray(matrix), float(jitter), factor)) < 0:
        raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")
    return factor.T, jitter


def whiten(factor: Array, values: Array, trans: int = 0) -> Array:
    """factor⁻¹ values. An explicit inverse would lose the digits of a nearly singular matrix."""
    solved, singular = lapack.dtrtrs(factor, values, lower=True, trans=trans)
    if singular:
        raise np.linalg.LinAlgError("The trend's terms are not independent at the runs.")
    return np.asarray(solved)


def _orthonormal(columns: Array) -> tuple[Array, Array]:
    """Q and R. For the usual constant trend, a QR call would cost more than the Cholesky factor."""
    if columns.shape[1] > 1:
        return np.linalg.qr(columns)
    length = np.sqrt(columns.T @ columns)
    return columns / length, length


class Covariance:
    """The runs' covariance under some hyperparameters, factored. `trend` is `(n, terms)`."""

    def __init__(self, settings: Hyperparameters, table: RunTable, trend: Array) -> None:
        self.table, self.U = table, settings.warped(quantised(settings.coordinates(table.X)))
        # Quantised as in the search, so that an ill-conditioned fit is the same in any units.
        self.latent, slope = quantised(settings.warp.forward(table.y)), settings.warp.slope(table.y)
        self.noise = table.noise * slope**2 / settings.variance
        covariance = settings.matrix(self.U, self.U)
        covariance.flat[:: len(table) + 1] += self.noise + settings.nugget
        self.factor, self.jitter = lower_factor(covariance, settings.jitter)
        white = whiten(self.factor, np.column_stack([trend, self.latent]))
        self.Q, self.R = _orthonormal(white[:, :-1])
        self.along = self.Q.T @ white[:, -1]
        self.white = white[:, -1] - self.Q @ self.along
        if not table.noise.any():
            variance = self.white @ self.white / max(len(table) - trend.shape[1], 1)
            settings = replace(settings, variance=max(variance, 1e-40))
        self.settings = settings

    @cached_property
    def alpha(self) -> Array:
        return whiten(self.factor, self.white, trans=1)

    @cached_property
    def root(self) -> Array:
        """W with Wᵀ W = P, the inverse covariance with the trend projected out."""
        inverse = lapack.dtrtri(self.factor, lower=1)[0]
        inverse -= ((inverse.T @ self.Q) @ self.Q.T).T  # in the order that it is stored
        return np.asarray(inverse)

    def held_out(self, rows: Array) -> tuple[Array, Array]:
        """Latent mean and variance at `rows`, each from the runs outside its group (Dubrule 1983).

        The variance leaves out known noise.
        """
        W, alpha, groups = self.root[:, rows], self.alpha[rows], self.table.groups[rows]
        variance = 1 / np.maximum(np.einsum("ij,ij->j", W, W), 1e-12 / self.settings.prior_variance)
        residual = alpha * variance
        numbers, sizes = np.unique(groups, return_counts=True)
        for number in numbers[sizes > 1]:
            members = groups == number
            root = np.linalg.pinv(W[:, members], rcond=1e-12)
            residual[members] = root @ (root.T @ alpha[members])
            variance[members] = (root**2).sum(1)
        own = np.maximum(variance - self.noise[rows], 1e-6 * variance)
        return self.latent[rows] - residual, own * self.settings.variance
