"""A Gaussian process conditioned on the runs (Rasmussen and Williams 2006, section 2.7)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...core.arrays import Array
from ..error.draws import Draws, Paths
from ..error.roughness import RoughField
from ..warps import Coordinates
from .covariance import Covariance, lower_factor, whiten
from .hyperparameters import Hyperparameters
from .substitution import whiten_in_place

_ANCHORS = 256


class Trend(Protocol):
    """Functions whose coefficients the process estimates."""

    def matrix(self, X: Array) -> Array:
        """Their values, `(rows, terms)`."""

    def combine(self, X: Array, coefficients: Array) -> Array:
        """`matrix(X) @ coefficients`."""


@dataclass(frozen=True)
class LinearTrend:
    """A constant, and a slope for each coordinate in `kept`."""

    coordinates: Coordinates
    kept: Array

    def matrix(self, X: Array) -> Array:
        if not len(self.kept):
            return np.ones((len(X), 1))
        return np.column_stack([np.ones(len(X)), self.coordinates(X)[self.kept].T])

    def combine(self, X: Array, coefficients: Array) -> Array:
        if not len(self.kept):
            return np.full(len(X), coefficients[0])
        return np.asarray(coefficients[0] + coefficients[1:] @ self.coordinates(X)[self.kept])


@dataclass(frozen=True)
class ProcessPosterior:
    """The latent mean, variance and error functions. `Q R` is the whitened trend at the runs."""

    settings: Hyperparameters
    trend: Trend
    U: Array
    alpha: Array
    beta: Array
    factor: Array
    Q: Array
    R: Array
    jitter: float

    @staticmethod
    def of(state: Covariance, trend: Trend) -> "ProcessPosterior":
        beta = whiten(state.R.T, state.along, trans=1)
        factors = np.ascontiguousarray(state.factor), state.Q, state.R
        return ProcessPosterior(
            state.settings, trend, state.U, state.alpha, beta, *factors, state.jitter
        )

    def mean(self, X: Array) -> Array:
        U = self.settings.warped(self.settings.coordinates(X))
        total = self.trend.combine(X, self.beta)
        for kernel in self.settings.kernels:
            total += kernel.sums(self.U, self.alpha, U)
        return total

    def _parts(self, X: Array, U: Array, covariances: Array) -> tuple[Array, Array, Array]:
        """The mean, the trend's error, and the variance besides that error.

        The `covariances` with the runs are whitened in place.
        """
        terms = self.trend.matrix(X)
        mean = terms @ self.beta + self.alpha @ covariances
        white = whiten_in_place(self.factor, covariances)
        from_trend = whiten_in_place(self.R.T, terms.T.copy()) - self.Q.T @ white
        left = np.maximum(self.settings.diagonal(U) - _squares(white), 0)
        return mean, from_trend, left + self.jitter + self.settings.nugget

    def moments(self, X: Array) -> tuple[Array, Array]:
        """The mean and the variance."""
        U = self.settings.warped(self.settings.coordinates(X))
        mean, from_trend, left = self._parts(X, U, self.settings.matrix(self.U, U))
        return mean, self.settings.variance * (left + _squares(from_trend))

    def variance(self, X: Array) -> Array:
        return self.moments(X)[1]

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        paths = self.paths(n, rng)
        return lambda X: paths(X)[2]

    def paths(self, n: int, rng: np.random.Generator) -> Paths:
        """The mean, the variance, and posterior paths less their mean, which share most work.

        A path is drawn exactly at anchor points spread among the runs, and extended by
        conditioning. The conditional variance that remains comes from a rough random field, so that
        the variance is exact at every point. Random Fourier features would miss the high
        frequencies that are the whole error of a very smooth fit.
        """
        settings, anchors = self.settings, self._anchors(rng)
        at_anchors = whiten_in_place(self.factor, settings.matrix(self.U, anchors))
        covariance = settings.matrix(anchors, anchors) - at_anchors.T @ at_anchors
        factor, _ = lower_factor(covariance, 4 * self.jitter + settings.nugget)
        # The runs' and the anchors' joint Cholesky factor ends in these rows.
        factor, points = np.hstack([at_anchors.T, factor]), np.hstack([self.U, anchors])
        factor, runs = np.ascontiguousarray(factor), len(self.alpha)
        weights = rng.standard_normal((n, _ANCHORS + len(self.beta)))
        rough = RoughField.draw(n, len(self.U), _ANCHORS + len(self.alpha), rng)

        def paths(X: Array) -> tuple[Array, Array, Array]:
            T = settings.coordinates(X)
            U = settings.warped(T)
            covariances = settings.matrix(points, U)
            mean, from_trend, left = self._parts(X, U, covariances[:runs])
            shared = whiten_in_place(factor, covariances)[runs:]
            errors = np.sqrt(np.maximum(left - _squares(shared), 0)) * rough(T)
            errors += weights[:, :_ANCHORS] @ shared
            errors += weights[:, _ANCHORS:] @ from_trend
            errors *= np.sqrt(settings.variance)
            variance = settings.variance * (left + _squares(from_trend))
            return mean, variance, errors

        return paths

    def _anchors(self, rng: np.random.Generator) -> Array:
        """Points like the runs; half with their coordinates mixed, and a quarter further out."""
        d, n = self.U.shape
        rows = np.repeat(rng.integers(n, size=(1, _ANCHORS)), d, axis=0)
        rows[:, ::2] = rng.integers(n, size=(d, _ANCHORS // 2))
        points = np.take_along_axis(self.U, rows, axis=1)
        points += 0.25 * self.U.std(1, keepdims=True) * rng.standard_normal(points.shape)
        points[:, ::4] *= 1.3
        return points


def _squares(columns: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", columns, columns))
