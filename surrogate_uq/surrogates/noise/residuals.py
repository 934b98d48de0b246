"""The runs of one output beside their mean: what its noise is learned from."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Array
from ..blend import Blend
from ..data.given import Given
from ..data.replicates import Merged
from ..data.table import RunTable

_STATED = 5.0  # a stated standard deviation counts like about ten repeats


@dataclass(frozen=True)
class NoiseResiduals:
    """Each run `y`, and the `mean` at its inputs `X` as all the runs estimate it.

    Attributes
    ----------
    levels
        For each input, its number of categories, or 0.
    fitted
        The fit's own prediction, which the noise may depend on. A held-out one would leak y, as it
        is anticorrelated with the run's own noise.
    size
        The standard deviation of y - mean, over that of a new run's noise.
    weight
        The run's weight in the likelihood: the share of y - mean that is noise, not fit error.
    """

    X: Array
    levels: Array
    y: Array
    mean: Array
    fitted: Array
    size: Array
    weight: Array

    @staticmethod
    def of(given: Given, merged: Merged, j: int, blend: Blend) -> "NoiseResiduals":
        """For output `j`. `mean` weighs the held-out prediction and the repeats by precision.

        A run with the leverage h on the result has a residual of variance (1 - h) times its noise.
        Where the nugget may be noise or error, the held-out residual is used as it is.
        """
        present = ~np.isnan(given.Y[:, j])
        source, weights = merged.source[present], merged.weights[present]
        error = blend.held_std**2 * (not merged.fit_nugget[j])
        trust = error / (error + merged.noise[:, j] + 1e-300)
        mean = blend.held_mean + trust * (merged.Y[:, j] - blend.held_mean)
        leverage = trust[source] * weights / np.bincount(source, weights)[source]
        size = np.sqrt((1 - leverage.clip(max=0.999)) / weights)
        counts = np.bincount(source)[source]
        weight = (counts - 1 + (1 - trust[source]) ** 2) / counts
        means = mean[source], blend.predict(merged.X)[source]
        X, y = given.X[present], given.Y[present, j]
        return NoiseResiduals(X, given.schema.levels, y, *means, size, weight)

    def as_stated(self, std: Array) -> "NoiseResiduals":
        """Two runs for each, a stated standard deviation to either side of the mean."""
        X, mean, ones = np.vstack([self.X] * 2), np.tile(self.mean, 2), np.ones(2 * len(std))
        y, fitted = mean + np.r_[std, -std], np.tile(self.fitted, 2)
        return NoiseResiduals(X, self.levels, y, mean, fitted, ones, _STATED * ones)

    @property
    def variance(self) -> float:
        """Of the noise, over all the runs."""
        squares = ((self.y - self.mean) / self.size) ** 2
        return float(np.average(squares, weights=self.weight + 1e-12))

    @property
    def table(self) -> RunTable:
        """With the standardised residuals as its output."""
        each, residuals = np.arange(len(self.y)), (self.y - self.mean) / self.size
        return RunTable(self.X, residuals, 0 * residuals, True, each, each, self.levels)

    def at_most(self, n: int) -> "NoiseResiduals":
        """A random `n` of the runs, the same whatever their order."""
        if len(self.y) <= n:
            return self
        ranks = np.random.default_rng(0).permutation(len(self.y))[:n]
        rows = np.lexsort((self.y, self.mean))[ranks]
        names = ("X", "y", "mean", "fitted", "size", "weight")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})
