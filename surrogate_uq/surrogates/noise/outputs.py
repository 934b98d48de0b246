"""The noise of all of a surrogate's outputs, and the weight that it gives each run in the fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ..blend import Blend
from ..constant import is_constant
from ..data.given import Given
from ..data.replicates import Merged
from .law import NoiseLaw
from .residuals import Residuals

_MATERIAL = 0.25  # of the held-out error's variance: less noise cannot be told from that error
_NEGLIGIBLE = 1e-6  # of the output's variance: less scatter is a fit's nugget
_UNEVEN = 2.0  # a ratio of noise variances that is worth a second fit
_COUNTLESS = 1e30  # repeats, which a stated noise is worth
_QUIETEST = 1e-3  # of the mean noise variance: no run counts as more exact


@dataclass(frozen=True)
class OutputNoise:
    """One output's noise.

    Where it may be real structure, the fit has counted it as error, and `claimed` is the greatest
    standard error of a held-out run; else that is 0. Such a law is `known` only once it is asked
    for, so that a deterministic simulator never waits for it. `repeats` is the number of runs that
    the law has at each point.
    """

    runs: Residuals
    bounds: Array
    claimed: float
    repeats: float
    known: NoiseLaw | None

    @staticmethod
    def of(given: Given, merged: Merged, j: int, blend: Blend) -> "OutputNoise | None":
        """None if there is no noise, or all that is known of it is one size."""
        bounds = np.array([-np.inf, np.inf]) if given.bounds is None else given.bounds[:, j]
        y, stated = given.Y[:, j], merged.run_noise[:, j]
        if is_constant(y) or (merged.declared and is_constant(stated)):
            return None
        unknown = merged.scatter[j]
        misses = np.mean((y - blend.held_mean[merged.source]) ** 2)
        least = max(_MATERIAL * misses, _NEGLIGIBLE * y.var())
        if unknown and stated.mean() + blend.scatter**2 < least:
            return None
        runs, repeats = Residuals.of(given, merged, j, blend), len(y) / len(merged.X)
        if merged.declared:
            law = NoiseLaw.learned(runs.as_stated(np.sqrt(stated)), bounds, normal=True)
            return OutputNoise(runs, bounds, 0.0, _COUNTLESS, law)
        if not unknown:
            return OutputNoise(runs, bounds, 0.0, repeats, NoiseLaw.learned(runs, bounds))
        return OutputNoise(runs, bounds, float(blend.held_std.max()), repeats, None)

    @cached_property
    def law(self) -> NoiseLaw:
        return self.known or NoiseLaw.learned(self.runs, self.bounds)

    def run(self, X: Array, mean: Array, z: Array) -> Array:
        """The output of a run at each row, where the fit is `mean`, with the normal score `z`."""
        return self.law.parts(X, mean).quantile(z)

    def drawn(
        self, X: Array, mean: Array, errors: Array, z: Array, rng: np.random.Generator
    ) -> Array:
        """The same runs under a draw of the law for each of the mean's `errors` `(n, rows)`.

        The law's own posterior holds the error that noise causes in the mean. Of the fit's errors
        it takes only the rest: the share that further repeats would not remove.
        """
        error = errors.var(0) + 1e-300
        if self.claimed:
            share = 1 - self.claimed**2 / error.clip(self.claimed**2)
        else:
            share = error / (error + self.law.variance(X, mean) / self.repeats)
        errors = errors * np.sqrt(share)
        return self.law.drawn(X, mean, errors, z, rng)


@dataclass(frozen=True)
class Noise:
    """An entry for each output. Those with a law depend on each other by a Gaussian copula."""

    outputs: tuple[OutputNoise | None, ...]

    @cached_property
    def random(self) -> dict[int, OutputNoise]:
        """The outputs that have a law, by their column."""
        return {j: output for j, output in enumerate(self.outputs) if output}

    @cached_property
    def _root(self) -> Array:
        if len(self.random) == 1:
            return np.ones((1, 1))
        scores = np.array([each.law.scores(each.runs) for each in self.random.values()])
        sizes, axes = np.linalg.eigh(np.corrcoef(scores))
        return np.asarray(axes * np.sqrt(sizes.clip(0)) @ axes.T)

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
    blends: Sequence[Blend],
    refit: Callable[[Merged, int], Blend],
    *,
    random: bool,
) -> tuple[Merged, tuple[Blend, ...], Noise | None]:
    """Learn each output's noise, and `refit` its mean with each run weighted by that.

    The weights come from the smooth variance of the law. A few repeats' own variance would bias the
    mean of a skewed output, whose low values also agree best. If `random`, scatter is noise.
    """
    outputs, final = [], list(blends)
    for j, blend in enumerate(blends):
        noise = OutputNoise.of(given, merged, j, blend)
        if noise and not merged.declared and (random or not noise.claimed):
            variance = noise.law.variance(noise.runs.X, noise.runs.fitted)
            variance = np.maximum(variance / variance.mean(), _QUIETEST)
            low, high = np.quantile(variance, [0.02, 0.98])
            if noise.claimed or high > _UNEVEN * low:
                pooled = np.mean(merged.run_noise[:, j] * merged.weights)
                pooled += blend.scatter**2 * bool(noise.claimed)
                merged = merged.with_variance(j, pooled * variance / merged.weights)
                final[j] = refit(merged, j)
                noise = OutputNoise.of(given, merged, j, final[j])
        outputs.append(noise)
    return merged, tuple(final), Noise(tuple(outputs)) if any(outputs) else None
