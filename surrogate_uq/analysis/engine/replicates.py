"""A statistic of a sample, and its sampling error from the sample's replicates."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...sampling.half_widths import HalfWidths, student_half_widths
from ...sampling.weighted import Weighted
from .sample import Sample
from .statistics import Statistic


@dataclass(frozen=True)
class Replicated:
    """Samples whose rows fall into independent replicates that begin at `starts`.

    Attributes
    ----------
    n, failed : array (samples,)
        The number of points behind each, and the probability of no value.
    single : array (samples, rows) or None
        Under importance sampling, the probability that one point at each row stands for.
    """

    sample: Weighted
    starts: Array
    n: Array
    failed: Array
    single: Array | None

    @staticmethod
    def of(values: Array, rows: Sample) -> "Replicated":
        """`values` is `(samples, rows)`."""
        lost, sample = ~np.isfinite(values), Weighted.of(values, rows.weights)
        single = sample.weights / rows.points if np.ptp(rows.weights / rows.points) else None
        failed = lost @ rows.weights / rows.weights.sum()
        return Replicated(
            sample, rows.starts, rows.points.sum() - lost @ rows.points, failed, single
        )

    def size(self, statistic: Statistic) -> Array:
        """The size of a plain sample that has as many points where the statistic is decided."""
        if self.single is None:
            return np.asarray(np.maximum(self.n, 1))
        reliance = statistic.reliance(self.sample)
        reliance = np.where(reliance.any(1, keepdims=True), reliance, 1.0)
        return np.asarray(
            self.sample.average(reliance) / self.sample.average(reliance * self.single)
        )

    def effective_size(self, statistic: Statistic) -> Array:
        """Kish's, of the points' terms in the statistic (Owen 2013, section 9.3)."""
        reliance, single = statistic.reliance(self.sample), self.single
        squares = self.sample.average(
            reliance**2 * (1 / self.n[:, None] if single is None else single)
        )
        return np.asarray(self.sample.average(reliance) ** 2 / np.maximum(squares, 1e-300))

    def largest_term(self, influence: Array) -> Array:
        """Sobol points leave so little error that one far point decides it, which replicates seldom
        show."""
        if self.single is None:
            return np.asarray(abs(influence).max(1) / np.maximum(self.n, 1))
        # Under importance sampling the weights are bounded, so a typical term stands in.
        size = np.maximum(self.sample.average(abs(influence)), 1e-300)
        return np.asarray(self.sample.average(influence**2 * self.single) / size)

    def measure(self, statistic: Statistic) -> tuple[Array, Array, HalfWidths]:
        """The statistic, its sampling error, and that error's half-widths."""
        sample, count = self.sample, len(self.starts)
        value = statistic.value(sample)
        if count == 1:  # nothing is random
            return value, 0 * value, student_half_widths(0 * value, 1)
        if (influence := statistic.influence(sample, value)) is not None:
            parts = np.add.reduceat(influence * sample.weights, self.starts, axis=1)
            error = np.hypot.reduce(parts, axis=1) * np.sqrt(count / (count - 1))
            error = np.hypot(error, self.largest_term(influence))
        else:
            error = jackknife_error(self.without_each(statistic))
        return value, *statistic.sampling(sample, value, error, count - 1, self.size(statistic))

    def without_each(self, statistic: Statistic) -> Array:
        """`(replicates, samples)`: the statistic with each replicate left out in turn."""
        values, weights = self.sample.values, self.sample.weights
        owner = np.searchsorted(self.starts, np.arange(values.shape[1]), side="right") - 1
        kept = (owner != k for k in range(len(self.starts)))
        return np.array([statistic.value(Weighted.of(values[:, k], weights[:, k])) for k in kept])


def jackknife_error(figures: Array) -> Array:
    """The standard error, from the `figures` that each leave out one replicate."""
    count = len(figures)
    return np.asarray(np.hypot.reduce(figures - figures.mean(0)) * np.sqrt((count - 1) / count))
