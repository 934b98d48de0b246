"""The moments of an output, and its mode."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ....core.arrays import Array
from ....sampling.density import mode
from ....sampling.half_widths import HalfWidths, student_half_widths
from ....sampling.weighted import Weighted
from .base import Statistic


@dataclass(frozen=True)
class Mean(Statistic):
    """The expected value."""

    moment, power, location, quick = 1, 1, True, True

    def value(self, sample: Weighted) -> Array:
        return sample.mean

    def influence(self, sample: Weighted, value: Array) -> Array:
        return sample.centred


@dataclass(frozen=True)
class Std(Statistic):
    """The standard deviation."""

    limits, moment, power, quick = (0.0, np.inf), 2, 1, True

    def value(self, sample: Weighted) -> Array:
        return sample.std

    def influence(self, sample: Weighted, value: Array) -> Array:
        z = sample.centred / np.where(value > 0, value, 1.0)[:, None]
        return np.asarray((z * z - 1) * value[:, None] / 2)


@dataclass(frozen=True)
class Variance(Statistic):
    """The variance."""

    limits, moment, power, quick = (0.0, np.inf), 2, 2, True

    def value(self, sample: Weighted) -> Array:
        return sample.variance

    def influence(self, sample: Weighted, value: Array) -> Array:
        return np.asarray(sample.centred**2 - value[:, None])

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        std = np.sqrt(value)
        return value - np.maximum(std - bound, 0) ** 2, (std + bound) ** 2 - value


@dataclass(frozen=True)
class Skewness(Statistic):
    """The third standardised moment; NaN for an output that does not vary."""

    moment = 3
    of_normal: ClassVar[int] = 0

    def _standardised(self, sample: Weighted) -> Array:
        return np.asarray(sample.centred / np.where(sample.std > 0, sample.std, np.nan)[:, None])

    def value(self, sample: Weighted) -> Array:
        z = self._standardised(sample)
        return sample.average(z * z * z ** (self.moment - 2)) - self.of_normal

    def influence(self, sample: Weighted, value: Array) -> Array:
        z, k, own = self._standardised(sample), self.moment, value[:, None] + self.of_normal
        lower = z * z * z ** (k - 3)
        return np.asarray(
            z * lower - own - k * sample.average(lower)[:, None] * z - k / 2 * own * (z * z - 1)
        )

    def within(self, sample: Weighted, value: Array, bound: Array) -> tuple[Array, Array]:
        # To first order, each value moves the figure by the slope of its influence.
        z, k, own = self._standardised(sample), self.moment, value[:, None] + self.of_normal
        slope = k * (z ** (k - 1) - sample.average(z ** (k - 1))[:, None] - own * z)
        distance = sample.average(abs(slope)) * bound / sample.std
        return distance, distance


@dataclass(frozen=True)
class Kurtosis(Skewness):
    """The excess kurtosis."""

    limits, moment, of_normal = (-2.0, np.inf), 4, 3


@dataclass(frozen=True)
class Mode(Statistic):
    """The likeliest value."""

    power, location = 1, True

    def value(self, sample: Weighted) -> Array:
        weights = np.broadcast_to(sample.weights, sample.values.shape)
        return np.array([mode(*pair) for pair in zip(sample.values, weights)])

    def sampling(
        self, sample: Weighted, value: Array, error: Array, freedom: int, n: Array
    ) -> tuple[Array, HalfWidths]:
        """Smoothing moves a skewed peak. How far shows in the peak of a sharper density."""
        weights = np.broadcast_to(sample.weights, sample.values.shape)
        sharper = np.array([mode(*pair, 1 / 4.5) for pair in zip(sample.values, weights)])
        error = np.hypot(error, value - sharper)
        return error, student_half_widths(error, freedom)
