"""The model weights of a level's candidate links."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Array
from ..averaging import pruned

_LEAST_WEIGHT = 0.04
_CHANCE = 8.0  # by this factor, a link to an unrelated level may have a lower RMSE by chance
_FEW = 10  # degrees of freedom, below which cross-validation may be very optimistic
_COMPARABLE = 2.0  # a few runs cannot tell apart two errors within this ratio


@dataclass(frozen=True)
class LinkErrors:
    """The links' errors, a row for each. The first link uses only the level's own runs.

    Attributes
    ----------
    squared_residuals : array (links, runs)
        Squared cross-validation residuals, with the levels below taken as exact.
    own
        Each link's own mean predictive variance at new rows.
    inherited, inherited_at_runs
        The variance that it takes from its source: at new rows, and at the level's runs.
    gaps
        Its mean squared distance from the first link at new rows; 0 for a link with free slopes.
    squared_correlation
        The squared correlation of the level's runs with the levels that the link draws on.
    freedom
        Its degrees of freedom: the runs less its coefficients.
    sources
        Links with the same number build on the same level.
    prior
        The odds on the first link before these runs are seen.
    """

    squared_residuals: Array
    own: Array
    inherited: Array
    inherited_at_runs: Array
    gaps: Array
    squared_correlation: Array
    freedom: Array
    sources: Array
    prior: float = 1.0

    def without(self, runs: Array) -> "LinkErrors":
        return replace(
            self, squared_residuals=self.squared_residuals[:, ~runs], freedom=self.freedom - 1
        )

    def weights(self) -> Array:
        """Weights in two steps: among the sources by total error, then among each source's links.

        A source is judged by its best link, so it gains nothing from having many. Its links are
        compared without the error that they all inherit, which would mask their differences.
        """
        # From the mean absolute residual, as in stacking, so that one or two runs do not decide.
        mse = np.pi / 2 * np.sqrt(self.squared_residuals).mean(1) ** 2
        error = (mse + np.maximum(self.own, mse)) / 2
        # Cross-validation is the more optimistic, the fewer degrees of freedom are left.
        error = error * max(self.freedom[0], 0.5) / self.freedom.clip(0.5)
        total = np.maximum(
            error + np.maximum(self.inherited - self.inherited_at_runs, 0), self.inherited
        )
        # Cross-validation is optimistic for small n. If another link fits the runs about as well,
        # the first link's error is at least their squared distance less that link's own error.
        if self.freedom[0] < _FEW:
            comparable = mse <= _COMPARABLE**2 * mse[0]
            total[0] = max(total[0], (self.gaps - total)[comparable].max())
        # Among many links to uncorrelated levels, one looks best by chance. So each RMSE is
        # multiplied by _CHANCE^(1 - ρ²); by less if earlier components favoured the lower levels.
        margin = _CHANCE ** (2 * np.minimum(1 - self.squared_correlation, self.prior))
        among_sources, among_links = self._log_odds(total * margin), self._log_odds(error)
        among_sources[0] += np.log(self.prior)
        weights = np.empty(len(error))
        for source in np.unique(self.sources):
            chosen = self.sources == source
            shares = np.exp(among_links[chosen] - among_links[chosen].max())
            weight = np.exp(among_sources[chosen].max() - among_sources.max())
            weights[chosen] = weight * shares / shares.sum()
        return pruned(weights, _LEAST_WEIGHT)

    def _log_odds(self, variance: Array) -> Array:
        """Against the first link: (RMSE₀ / RMSE)^√ν.

        ν is the link's degrees of freedom where it is better, else those of the first link.
        Independent residuals would give the power ν. But the folds share their training runs, so
        that power would put all the weight on a link that leads by chance.
        `benchmarks/coarse_levels.py` has the errors and the coverage.
        """
        gain, evidence = np.log(variance[0] / variance) / 2, np.sqrt(self.freedom.clip(0))
        return np.asarray(gain * np.where(gain > 0, evidence, max(evidence[0], 1)))
