"""The restricted likelihood, and its maximum by average-information steps.

Gilmour, Thompson and Cullis (1995): with P the inverse covariance after the trend is projected out
and alpha = P y, the matrix (dK_i alpha)ᵀ P (dK_j alpha) / 2 is close to the Hessian, and costs
no more than the gradient. Newton steps with it need a fraction of a quasi-Newton method's.
"""

from dataclasses import replace
from functools import cached_property, reduce
from operator import iadd

import numpy as np
from scipy.linalg import lapack

from ...core.arrays import Array
from ..data.table import Table
from ..warps import bend_slope, snapped
from .hyperparameters import Hyperparameters
from .kernels import Slopes, joined

_SETTLED = 0.03  # a gain in log probability that is not worth another step


def lower_factor(matrix: Array, jitter: float) -> tuple[Array, float]:
    """The Cholesky factor with the least jitter, from `jitter` up, that rounding allows."""
    for _ in range(12):
        loaded = matrix.copy()
        loaded.flat[:: len(matrix) + 1] += jitter
        factor, failed = lapack.dpotrf(loaded.T, lower=True, overwrite_a=True)
        if not failed:
            return factor, jitter
        jitter *= 10
    raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")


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


class Likelihood:
    """The runs' covariance under some settings, factored. `trend` is `(n, terms)`.

    Only while `tuning` is each kernel's own matrix kept, as `derivatives` needs.
    """

    def __init__(
        self,
        settings: Hyperparameters,
        table: Table,
        T: Array,
        trend: Array,
        *,
        tuning: bool = True,
    ) -> None:
        self.table, self.T, self.trend = table, snapped(T), trend
        self.U = settings.bent(self.T)
        parts = (kernel.matrix(self.U, self.U) for kernel in settings.kernels)
        self.parts: list[Array] = list(parts) if tuning else []
        self.latent, slope = settings.warp.forward(table.y), settings.warp.slope(table.y)
        self.noise = table.noise * slope**2 / settings.variance
        covariance = reduce(iadd, self.parts or parts, np.zeros((len(table), len(table))))
        covariance.flat[:: len(table) + 1] += self.noise + settings.scatter
        self.factor, self.jitter = lower_factor(covariance, settings.jitter)
        white = whiten(self.factor, np.column_stack([trend, self.latent]))
        self.Q, self.R = _orthonormal(white[:, :-1])
        self.along = self.Q.T @ white[:, -1]
        self.white = white[:, -1] - self.Q @ self.along
        self.freedom = max(len(table) - trend.shape[1], 1)
        misfit = self.white @ self.white
        if not table.noise.any():
            settings = replace(settings, variance=max(misfit / self.freedom, 1e-40))
        self.settings = settings
        # The negative log likelihood of y, with the Jacobian of its warp.
        self.loss = float(
            np.log(np.diag(self.factor)).sum()
            + np.log(abs(np.diag(self.R))).sum()
            + (self.freedom * np.log(settings.variance) + misfit / settings.variance) / 2
            - self.freedom * np.log(slope).mean()
        )

    @cached_property
    def alpha(self) -> Array:
        return whiten(self.factor, self.white, trans=1)

    @cached_property
    def root(self) -> Array:
        """W with P = Wᵀ W."""
        inverse = lapack.dtrtri(self.factor, lower=1)[0]
        inverse -= ((inverse.T @ self.Q) @ self.Q.T).T  # in the order that it is stored
        return np.asarray(inverse)

    def derivatives(self) -> tuple[Array, Array]:
        """The gradient of `loss` in `settings.vector`, and the average information."""
        settings, alpha, P = self.settings, self.alpha, self.root.T @ self.root
        bending = len(settings.bends) > 0
        moved = bend_slope(self.T, settings.bends[:, None]) if bending else self.T[:0]
        found = [k.slopes(self.U, moved, K, alpha, P) for k, K in zip(settings.kernels, self.parts)]
        parts = [own for own, _ in found]
        if bending:
            parts.append(Slopes(*(reduce(np.add, each) for each in zip(*(b for _, b in found)))))
        if settings.scatter:
            parts.append(Slopes(settings.scatter * alpha[None], settings.scatter * P.trace()[None]))
        if settings.tune_power:
            # A change dy of the latent values acts on the misfit as dK·alpha = -2 dy does.
            warp = settings.warp
            t = warp.log_ratio(self.table.y)
            change = bend_slope(t, warp.power or 0.0) / warp.scale
            parts.append(Slopes(-2 * change[None], np.array([-2 * self.freedom * t.mean()])))
        signal = self.factor @ self.white - self.noise * alpha
        parts.append(Slopes(signal[None], np.array([self.freedom - np.diag(P) @ self.noise])))
        products, traces = joined(parts)
        white = products @ self.root.T
        gradient = (traces - products @ alpha / settings.variance) / 2
        return gradient, white @ white.T / (2 * settings.variance)

    def held_out(self, rows: Array) -> tuple[Array, Array]:
        """Latent mean and variance at `rows`, each from the runs outside its group (Dubrule 1983).

        The variance leaves out known noise.
        """
        W, alpha, groups = self.root[:, rows], self.alpha[rows], self.table.groups[rows]
        variance = 1 / np.maximum(np.einsum("ij,ij->j", W, W), 1e-12 / self.settings.peak)
        residual = alpha * variance
        numbers, sizes = np.unique(groups, return_counts=True)
        for number in numbers[sizes > 1]:
            members = groups == number
            root = np.linalg.pinv(W[:, members], rcond=1e-12)
            residual[members] = root @ (root.T @ alpha[members])
            variance[members] = (root**2).sum(1)
        own = np.maximum(variance - self.noise[rows], 1e-6 * variance)
        return self.latent[rows] - residual, own * self.settings.variance


def maximise(
    settings: Hyperparameters, table: Table, trend: Array, steps: int = 40, shrinkage: float = 1.0
) -> tuple[Hyperparameters, float, float]:
    """The most probable settings near these.

    Also their negative log posterior, and how many of them the runs, not the prior, determine.
    """
    given, T, trend = settings.warp, settings.coordinates(table.X), snapped(trend)
    mean, precision, longest = (snapped(part, 20) for part in settings.prior(shrinkage))
    warp, table, unit = given.without_units(table)
    settings = replace(settings, warp=warp).with_vector(snapped(settings.vector, 14))

    def evaluate(trial: Hyperparameters) -> tuple[Likelihood, Array, float]:
        state = Likelihood(trial, table, T, trend)
        vector = state.settings.vector
        return state, vector, state.loss + (vector - mean) @ precision @ (vector - mean) / 2

    state, vector, loss = evaluate(settings)
    damping, stalled = 0.0, 0
    for _ in range(steps):
        gradient, information = state.derivatives()
        gradient += precision @ (vector - mean)
        # The added diagonal keeps each entry's own Newton step within its longest step.
        hessian = information + precision + np.diag(abs(gradient) / longest / 2)
        for _ in range(5):
            step = -lapack.dposv(hessian + np.diag(damping / longest**2), gradient)[1]
            step /= max(1.0, abs(step / longest).max() / 2)
            trial = evaluate(state.settings.with_vector(vector + step))
            if trial[2] < loss:
                break
            damping = max(5 * damping, 1.0)
        else:
            break
        gain = loss - trial[2]
        expected = -(gradient + hessian @ step / 2) @ step
        if gain > 1.4 * expected:  # the information overstates the curvature here: go further
            further = evaluate(state.settings.with_vector(vector + 2.5 * step))
            if further[2] < trial[2]:
                trial, gain = further, loss - further[2]
        damping = damping / 4 if gain > expected / 4 else max(2 * damping, 0.5)
        state, vector, loss = trial
        stalled = stalled + 1 if gain < _SETTLED else 0
        if stalled == 2:
            break
    determined = np.trace(np.linalg.solve(information + precision, information))
    found = replace(state.settings, warp=replace(given, power=state.settings.warp.power))
    return found, float(loss + state.freedom * np.log(unit)), float(determined)
