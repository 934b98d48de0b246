"""Where runs have been made, in the normal scores of the inputs that vary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array
from ...designs.space import Space
from ...sampling.distances import squared_distances

FURTHEST = 8.0
NEAR = 0.1  # of an input's range: runs this near to a design count in the search for regions


@dataclass(frozen=True)
class Sites:
    """Every row that was tried, and which of them `failed`."""

    space: Space
    X: Array
    failed: Array

    def scores_of(self, X: Array) -> Array:
        if not len(X):
            return X[:, self.space.varying]
        scores = self.space.inputs.to_normal(X)[:, self.space.varying]
        return np.asarray(scores.clip(-FURTHEST, FURTHEST))

    def rows_at(self, scores: Array) -> Array:
        full = np.zeros((len(scores), len(self.space.inputs)))
        full[:, self.space.varying] = scores
        return self.space.inputs.from_normal(full)

    @cached_property
    def scores(self) -> Array:
        return self.scores_of(self.X)

    def gaps(self, scores: Array) -> Array:
        """The squared distance of each point from its nearest run."""
        return np.asarray(squared_distances(scores, self.scores).min(1, initial=np.inf))

    def beside_crash(self, X: Array) -> Array:
        """Which rows have a failed run for their nearest."""
        if not self.failed.any():
            return np.zeros(len(X), dtype=bool)
        return np.asarray(self.failed[squared_distances(self.scores_of(X), self.scores).argmin(1)])

    def is_new(self, X: Array) -> Array:
        known = set(map(tuple, self.X.tolist()))
        return np.array([tuple(row) not in known for row in X.tolist()], dtype=bool)

    def near(self, space: Space, held: dict[int, tuple[float, float]]) -> "Sites":
        """The runs near a design, in its `space`. `held` has a value and a range by column."""
        values, spans = np.reshape([*held.values()], (-1, 2)).T
        kept = (abs(self.X[:, [*held]] - values) <= NEAR * spans).all(1)
        return Sites(space, self.X[kept], self.failed[kept])

    def adding(self, X: Array) -> "Sites":
        failed = np.r_[self.failed, np.zeros(len(X), dtype=bool)]
        return Sites(self.space, np.vstack([self.X, X]), failed)
