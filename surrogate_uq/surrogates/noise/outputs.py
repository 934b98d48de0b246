"""The noise of all of a surrogate's outputs, and the weight that it gives each run in the fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ..blend import Blend
from ..constant import is_constant
from ..data.given import Given
from ..data.replicates import Merged
from ..error.dependence import correlation_root
from .distribution import NoiseDistribution
from .residuals import NoiseResiduals

_MATERIAL = 0.25  # of the held-out MSE: less noise is not identifiable from the fit's error
_NEGLIGIBLE = 1e-6  # of the output's variance: a smaller nugget is only numerical
_UNEVEN = 2.0  # a ratio of noise variances that is worth a second fit
_STATED_REPEATS = 1e30  # the number of repeats that stands for a stated, exact, noise variance
_LEAST_VARIANCE = 1e-3  # the least noise variance of a run, over the mean one


@dataclass(frozen=True)
class OutputNoise:
    """One output's noise.

    Where the noise may be unresolved structure, the fit has counted it as error, and `fit_error` is
    the greatest standard error of a held-out run; else that is 0. In that case `known` is None and
    the distribution is learned on demand, so that a deterministic simulator never waits for it.
    `repeats` is the mean number of runs at each point.
    """

    runs: NoiseResiduals
    bounds: Array
    fit_error: float
    repeats: float
    known: NoiseDistribution | None

    @staticmethod
    def of(given: Given, merged: Merged, j: int, blend: Blend) -> "OutputNoise | None":
        """None if there is no noise, or all that is known of it is one size."""
        bounds = np.array([-np.inf, np.inf]) if given.bounds is None else given.bounds[:, j]
        present = ~np.isnan(given.Y[:, j])
        y, stated = given.Y[present, j], merged.run_noise[present, j]
        if is_constant(y) or (merged.declared and is_constant(stated)):
            return None
        unknown = merged.fit_nugget[j]
        mse = np.mean((y - blend.held_mean[merged.source[present]]) ** 2)
        least = max(_MATERIAL * mse, _NEGLIGIBLE * y.var())
        if unknown and stated.mean() + blend.nugget_std**2 < least:
            return None
        runs = NoiseResiduals.of(given, merged, j, blend)
        repeats = len(y) / np.isfinite(merged.Y[:, j]).sum()
        if merged.declared:
            known = NoiseDistribution.learned(runs.as_stated(np.sqrt(stated)), bounds, normal=True)
            return OutputNoise(runs, bounds, 0.0, _STATED_REPEATS, known)
        if not unknown:
            return OutputNoise(runs, bounds, 0.0, repeats, NoiseDistribution.learned(runs, bounds))
        return OutputNoise(runs, bounds, float(blend.held_std.max()), repeats, None)

    @cached_property
    def distribution(self) -> NoiseDistribution:
        return self.known or NoiseDistribution.learned(self.runs, self.bounds)

    def run(self, X: Array, mean: Array, z: Array) -> Array:
        """The output of a run at each row, where the fit is `mean`, with the normal score `z`."""
        return self.distribution.parts(X, mean).quantile(z)

    def drawn(
        self, X: Array, mean: Array, errors: Array, z: Array, rng: np.random.Generator
    ) -> Array:
        """The same runs under one posterior draw for each of the mean's `errors` `(n, rows)`.

        That posterior already holds the error that noise causes in the mean. So that it is not
        counted twice, `errors` are scaled to the share that further repeats would not remove.
        """
        error = errors.var(0) + 1e-300
        if self.fit_error:
            share = 1 - self.fit_error**2 / error.clip(self.fit_error**2)
        else:
            share = error / (error + self.distribution.variance(X, mean) / self.repeats)
        errors = errors * np.sqrt(share)
        return self.distribution.drawn(X, mean, errors, z, rng)


@dataclass(frozen=True)
class NoiseModel:
    """An entry for each output. The random ones depend on each other by a Gaussian copula."""

    outputs: tuple[OutputNoise | None, ...]
    present: Array | None = None  # `(runs, m)`, if some runs lack an output

    @cached_property
    def random(self) -> dict[int, OutputNoise]:
        """The outputs that have a noise distribution, by their column."""
        return {j: output for j, output in enumerate(self.outputs) if output}

    @cached_property
    def _root(self) -> Array:
        if len(self.random) == 1:  # its distribution need not be learned for this
            return np.ones((1, 1))
        scores = {
            j: pd.Series(each.distribution.scores(each.runs), self._runs_of(j))
            for j, each in self.random.items()
        }
        return correlation_root(pd.DataFrame(scores))

    def _runs_of(self, j: int) -> Array | None:
        """Where the output's residuals stand among all runs. Stated noise has two for each."""
        if self.present is None:
            return None
        rows, n = np.flatnonzero(self.present[:, j]), len(self.present)
        return np.r_[rows, rows + n][: len(self.random[j].runs.y)]

    def correlated(self, scores: Array) -> Array:
        """The runs' normal scores from independent ones, with a column for each of `random`."""
        return np.asarray(scores @ self._root)

    def notes(self, names: Sequence[str]) -> dict[str, str]:
        """In words, for each output that is known to be random."""
        return {
            names[j]: each.known.describe(each.runs)
            for j, each in self.random.items()
            if each.known
        }


def with_noise(
    given: Given,
    merged: Merged,
    blends: Mapping[int, Blend],
    refit: Callable[[Merged, int], Blend],
    *,
    random: bool,
) -> tuple[Merged, tuple[Blend, ...], NoiseModel | None]:
    """Learn the noise of each output in `blends`, and `refit` it with each run weighted by that.

    The weights come from the smooth variance function. Sample variances of a few repeats would bias
    the mean of a skewed output, as they correlate with the sample means. If `random`, the fitted
    nugget counts as noise.
    """
    outputs: list[OutputNoise | None] = [None] * len(given.names)
    final, present = dict(blends), ~np.isnan(given.Y)
    for j, blend in blends.items():
        noise = OutputNoise.of(given, merged, j, blend)
        if noise and not merged.declared and (random or not noise.fit_error):
            variance = noise.distribution.variance(given.X, blend.predict(merged.X)[merged.source])
            variance = np.maximum(variance / variance[present[:, j]].mean(), _LEAST_VARIANCE)
            low, high = np.quantile(variance, [0.02, 0.98])
            if noise.fit_error or high > _UNEVEN * low:
                pooled = np.mean(merged.run_noise[:, j] * merged.weights)
                pooled += blend.nugget_std**2 * bool(noise.fit_error)
                merged = merged.with_variance(j, pooled * variance / merged.weights, present[:, j])
                final[j] = refit(merged, j)
                noise = OutputNoise.of(given, merged, j, final[j])
        outputs[j] = noise
    model = NoiseModel(tuple(outputs), None if present.all() else present)
    return merged, tuple(final.values()), model if any(outputs) else None
