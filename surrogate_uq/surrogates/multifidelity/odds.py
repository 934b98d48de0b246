"""How much each candidate link of a level counts."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import Array
from ..averaging import pruned

_MOST_EVIDENCE = 12  # cross-validated errors share their runs, so more runs sharpen them little
_LEAST_WEIGHT = 0.04
_CHANCE = 8.0  # how much smaller the misses of a link to an unrelated level can be by luck
_FEW = 10  # spare runs; more are unlikely all to lie where the output is tame
_BORNE_OUT = 2.0  # a few runs cannot tell apart two errors within this ratio


@dataclass(frozen=True)
class Odds:
    """The links' records, a row for each. The first link stands on the level's runs alone.

    Attributes
    ----------
    misses : array (links, runs)
        Squared misses on held-out runs, the levels below taken as they are.
    own
        The variance that each link claims for itself at new rows, where no run may have been.
    inherited, seen
        The variance that it takes from its source: at new rows, and at the level's runs.
    gaps
        Its mean squared distance from the first link at new rows; 0 for a link with free slopes.
    kinship
        The squared correlation of the level's runs with the levels that the link draws on.
    spare
        The runs that are left after its own coefficients.
    sources
        Links with the same number build on the same level.
    prior
        The odds on the first link before these runs are seen.
    """

    misses: Array
    own: Array
    inherited: Array
    seen: Array
    gaps: Array
    kinship: Array
    spare: Array
    sources: Array
    prior: float = 1.0

    def without(self, runs: Array) -> "Odds":
        return replace(self, misses=self.misses[:, ~runs], spare=self.spare - 1)

    def weights(self) -> Array:
        """A source counts by the whole error of its best link, and its links share that weight.

        So a source gains nothing from having many links, and the error that they all inherit does
        not hide which of them is right.
        """
        missed = self.misses.mean(1)
        error = (missed + np.maximum(self.own, missed)) / 2
        # The fewer runs a link leaves spare, the more its misses flatter.
        error = error * max(self.spare[0], 0.5) / self.spare.clip(0.5)
        whole = np.maximum(error + np.maximum(self.inherited - self.seen, 0), self.inherited)
        # A few runs may all lie where the output is tame. If a link that they bear out departs
        # from the first elsewhere by more than its own error, the rest is the first link's error.
        if self.spare[0] < _FEW:
            borne_out = missed <= _BORNE_OUT**2 * missed[0]
            whole[0] = max(whole[0], (self.gaps - whole)[borne_out].max())
        # On a level that is no kin, a link is one more fit of the same few runs, and among many
        # such fits one looks better by chance. It has to win by a margin, unless a field's earlier
        # components have shown the kinship already.
        margin = _CHANCE ** (2 * np.minimum(1 - self.kinship, self.prior))
        among_sources, among_links = self._log_odds(whole * margin), self._log_odds(error)
        among_sources[0] += np.log(self.prior)
        weights = np.empty(len(error))
        for source in np.unique(self.sources):
            chosen = self.sources == source
            shares = np.exp(among_links[chosen] - among_links[chosen].max())
            weight = np.exp(among_sources[chosen].max() - among_sources.max())
            weights[chosen] = weight * shares / shares.sum()
        return pruned(weights, _LEAST_WEIGHT)

    def _log_odds(self, variance: Array) -> Array:
        """For normal misses of unknown size, the odds against the first link are the ratio of the
        errors to the power of the spare runs. A link that few runs always satisfy gains little."""
        gain, evidence = np.log(variance[0] / variance) / 2, self.spare.clip(0, _MOST_EVIDENCE)
        return np.asarray(gain * np.where(gain > 0, evidence, max(evidence[0], 1)))
