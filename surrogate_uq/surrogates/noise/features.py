"""What the noise may change with: the output's mean, and each input."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from scipy.special import ndtr
from scipy.stats import rankdata

from ...core.arrays import Array
from ..data.table import RunTable
from ..warps import Coordinates

_MOST_INPUTS = 10
_MOST_CURVED = 4  # of the variables, the mean among them
_WAVES = np.array([2, 3, 4])
_AMPLITUDES = np.array([1.0, 0.5, 0.3])
_MOST_SCORE = 3.5  # standard deviations beyond which a variable has no further effect


def terms(variables: Array) -> Array:
    """`(terms, rows)`: 1, each standardised variable, and cosines and products of the first few.

    The first variable is the mean, which is in no product.
    """
    variables = variables.clip(-_MOST_SCORE, _MOST_SCORE)
    angles = np.pi * _WAVES[:, None] * ndtr(0.7 * variables[:_MOST_CURVED, None])
    waves = (_AMPLITUDES[:, None] * np.cos(angles)).reshape(-1, variables.shape[1])
    products = [a * b / 2 for a, b in combinations(variables[1:_MOST_CURVED], 2)]
    return np.vstack([np.ones(variables.shape[1]), variables, waves, *products])


def term_groups(variables: int) -> Array:
    """A number for each of `terms`. A variable's cosines share one, and so their prior."""
    curved = np.arange(min(variables, _MOST_CURVED)).repeat(len(_WAVES))
    products = curved[-1] + 1 + np.arange(comb(curved[-1], 2))
    return np.r_[np.arange(variables + 1), variables + 1 + np.r_[curved, products]]


@dataclass(frozen=True)
class Features:
    """The `chosen` standardised coordinates of the inputs, the most relevant first."""

    coordinates: Coordinates
    chosen: Array

    @staticmethod
    def of(table: RunTable) -> "Features":
        """Ranked by how well each explains the size of the residuals `table.y`."""
        coordinates, size = Coordinates.of(table), rankdata(abs(table.y))
        explained = [
            np.var(basis @ np.linalg.lstsq(basis, size)[0])
            for basis in (terms(row[None])[:3].T for row in coordinates(table.X))
        ]
        return Features(coordinates, np.argsort(explained)[::-1][:_MOST_INPUTS].copy())

    def __call__(self, X: Array) -> Array:
        return np.asarray(self.coordinates(X)[self.chosen])
