"""The map between a design's rows and the unit cube of the inputs that vary."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..core.arrays import Array
from ..core.labels import to_positions
from ..core.runs import Runs
from ..inputs.categorical import Categorical
from ..inputs.joint import Inputs
from ..inputs.marginal import Marginal


class Space:
    """The cube has a column for each input that is not constant."""

    def __init__(self, inputs: Inputs, widen: float = 1.0) -> None:
        self.inputs = inputs
        self.varying = [j for j, each in enumerate(inputs.laws) if np.ptp(each.support()) > 0]
        self.marginals = [inputs.laws[j] for j in self.varying]
        self.stretch = np.ones(len(self.varying))
        if widen > 1:
            self.stretch[[*map(_has_tails, self.marginals)]] = widen
            # Stretching the long tails of a measured input would put runs far outside the data.
            self.inputs = copy(inputs)
            self.inputs.laws = [marginal.tamed for marginal in inputs.laws]

    def rows(self, name: str, X: Any) -> Array:
        """A user's rows as a checked array; of `Runs`, the failed ones too."""
        if isinstance(X, Runs):
            X = pd.concat([X.X, X.failed]).sort_index()
        X = self.inputs.to_array(X)
        for i, j in np.argwhere(~np.isfinite(X))[:1]:
            raise ValueError(
                f"{name} must hold finite numbers, but input {self.inputs.names[j]!r} is "
                f"{X[i, j]} in row {i}."
            )
        to_positions(X, self.inputs.names, self.inputs.categories)  # refuses what is no category
        return X

    def from_cube(self, points: Array) -> Array:
        """The rows at points of the cube."""
        unit = np.full((len(points), len(self.inputs)), 0.5)
        unit[:, self.varying] = points
        if (self.stretch == 1).all():
            return self.inputs.from_unit(unit)
        scores = ndtri(unit)
        scores[:, self.varying] *= self.stretch
        return self.inputs.from_normal(scores)

    def to_cube(self, X: Array, spread: np.random.Generator | None = None) -> Array:
        """The points of rows. With `spread`, rows of one discrete value spread over its cell."""
        return ndtr(self.inputs.to_normal(X, spread=spread)[:, self.varying] / self.stretch)


def _has_tails(marginal: Marginal) -> bool:
    """Categories and evenly covered ranges have none: widening would only crowd their ends."""
    steps = np.diff(marginal.ppf(np.linspace(0.001, 0.999, 9)))
    even = steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    return not (even or isinstance(marginal, Categorical))
