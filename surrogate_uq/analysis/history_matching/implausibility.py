"""The implausibility of inputs (Craig and others 1997; Vernon, Goldstein and Bower 2010)."""

import numpy as np

from ...core.arrays import Array
from ..calibration.data.experiment import Experiment
from ..calibration.errors.anchors import Anchors, interpolated
from ..calibration.errors.truncation import truncation_root


class Implausibility:
    """At each row of the prior, the `rank`-th largest of the sites' standardised distances."""

    def __init__(self, experiment: Experiment, rank: int) -> None:
        self.experiment, self.rank, observed = experiment, rank, experiment.observed
        if experiment.assumed:
            raise ValueError("history_match infers no discrepancy. Give its standard deviation.")
        self.discrepancy = np.zeros(len(observed.mean))
        for group in observed.groups:
            if group.learned:
                raise ValueError(f"history_match needs the noise of {group.name!r}; give noise=.")
            self.discrepancy[group.sites] = experiment.stated.get(group.name, 0.0)
        if rank > len(observed.mean):
            raise ValueError(f"rank={rank} is more than the {len(observed.mean)} observed values.")
        self.truncation = (truncation_root(experiment, experiment.sample) ** 2).sum(0)
        noisy = experiment.include_noise and experiment.response.fits
        self.anchors = Anchors.of(experiment, experiment.sample)[0] if noisy else None

    @np.errstate(all="ignore")
    def distances(self, X: Array, *, exact: bool = False) -> Array:
        """`(rows, sites)`; infinite where the model gives none. `exact` leaves its error out."""
        experiment, observed = self.experiment, self.experiment.observed
        outputs = experiment(X)
        variances = observed.variances(outputs) + self.truncation
        variances += self.discrepancy**2 + (0 if exact else experiment.error_variances(X))
        if self.anchors:
            variances += interpolated(self.anchors.weights(X), self.anchors.runs)
        return np.nan_to_num(
            abs(observed.mean - outputs) / np.sqrt(variances), False, np.inf, np.inf
        )

    def of_distances(self, distances: Array) -> Array:
        return np.asarray(np.partition(distances, -self.rank, axis=1)[:, -self.rank])

    def __call__(self, X: Array) -> Array:
        blocks = np.array_split(X, len(X) * len(self.discrepancy) // 2**20 + 1)
        return np.concatenate([self.of_distances(self.distances(block)) for block in blocks])
