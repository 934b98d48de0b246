"""The surrogate's error at the sites, from the model's draws at a few hundred rows.

These *anchors* are rows of the prior and of a pilot posterior. Between them a variance is
interpolated, since the sampler visits too many rows to draw at each.
"""

from dataclasses import dataclass

import numpy as np

from ....core.arrays import Array
from ....sampling.distances import squared_distances
from ..data.experiment import Experiment

# The first draws give the covariance, and the others the variances along its eigenvectors.
_FOR_COVARIANCE, _DRAWS = 128, 384
_MOST, _FEWEST, _HELD = 128, 24, 2**14  # anchors of each kind; anchors times sites
_SMOOTHED = 8  # neighbours


@dataclass(frozen=True)
class Anchors:
    """The first half of the `points` is the pilot's. They are `(X - centre) / spread`.

    Attributes
    ----------
    covariance : array (sites, sites)
        Of the error and any included noise of a run, as the mean over the pilot.
    errors, runs : array (anchors, sites)
        The variance of each of the two.
    """

    centre: Array
    spread: Array
    points: Array
    bandwidth: float
    covariance: Array
    errors: Array
    runs: Array

    @staticmethod
    def of(experiment: Experiment, X: Array) -> tuple["Anchors", list[Array]]:
        """Around a pilot `X`. Also gives draws `(n, anchors, sites)` of the error and the noise."""
        sites, sample = len(experiment.observed.mean), experiment.sample
        n = int(np.clip(_HELD // sites, _FEWEST, _MOST))
        rows, centre = np.vstack([X[:n], sample[-n:]]), np.median(X, axis=0)
        free = np.isin(experiment.prior.names, experiment.free)
        spread = np.where(free & (np.ptp(sample, axis=0) > 0), sample.std(0), np.inf)
        points = (rows - centre) / spread
        gaps = np.sort(squared_distances(points[:n], points), axis=1)[:, _SMOOTHED]
        errors = experiment.errors(rows, _DRAWS)
        none = np.zeros((1, *errors.shape[1:]))
        runs = experiment.run_noise(rows, _DRAWS) if experiment.include_noise else none
        covariance = np.zeros((sites, sites))
        for draws in (errors, runs):
            first = draws[:_FOR_COVARIANCE, :n].reshape(-1, sites)
            covariance += first.T @ first / len(first)
        variances = mean_squares(errors), mean_squares(runs)
        found = Anchors(centre, spread, points, np.median(gaps) + 1e-12, covariance, *variances)
        return found, [draws[_FOR_COVARIANCE - _DRAWS :] for draws in (errors, runs)]

    @staticmethod
    def exact(d: int, sites: int) -> tuple["Anchors", list[Array]]:
        """One anchor, without any error."""
        none, origin = np.zeros((1, sites)), np.zeros(d)
        found = Anchors(origin, origin + np.inf, origin[None], 1.0, none.T * none, none, none)
        return found, [none[None], none[None]]

    def weights(self, X: Array) -> Array:
        """`(rows, anchors)`, by Shepard's inverse distances, smoothed near each anchor."""
        gaps = squared_distances((X - self.centre) / self.spread, self.points) + self.bandwidth
        weights = np.square(np.square(gaps.min(1, keepdims=True) / gaps))
        return np.asarray(weights / weights.sum(1, keepdims=True))


def mean_squares(draws: Array, basis: Array | None = None) -> Array:
    """Over the first axis of `(n, anchors, sites)`: at each site, or along a `basis`."""
    along = draws if basis is None else np.tensordot(draws, basis, 1)
    return np.asarray(np.einsum("nak,nak->ak", along, along) / len(draws))


def interpolated(weights: Array, variances: Array) -> Array:
    """The weighted geometric mean of `variances` `(anchors, k)`."""
    return np.asarray(np.exp(weights @ np.log(variances + 1e-12 * variances.max(0) + 1e-300)))
