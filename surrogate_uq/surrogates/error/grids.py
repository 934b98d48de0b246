"""The error between the few values that an input takes in a grid-like design.

Every held-out run of such a design has neighbours at its own value of each input, so validation
cannot see this error: a quadratic matches any additive function on three levels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ..data.table import RunTable
from .draws import Draws

_MOST_LEVELS = 24


@dataclass(frozen=True)
class BetweenLevels:
    """For each such input: its column, its values in the runs, and the size of the error between.

    The size follows the last polynomial terms that the levels can resolve, as the remainder of a
    series follows its last terms. `unseen` is the variance that this adds for continuous inputs.
    """

    columns: tuple[int, ...]
    levels: tuple[Array, ...]
    sizes: Array
    unseen: float

    @staticmethod
    def of(table: RunTable, predict: Callable[[Array], Array]) -> "BetweenLevels":
        found, unseen, rows = [], 0.0, table.at_most(32).X
        for j, x in enumerate(table.X.T):
            levels = np.unique(x)
            if table.levels[j] or not 2 <= len(levels) <= min(_MOST_LEVELS, len(x) / 2):
                continue
            lines = np.repeat(rows, len(levels), axis=0)
            lines[:, j] = np.tile(levels, len(rows))
            values = predict(lines).reshape(len(rows), -1)
            unit = np.interp(levels, levels[[0, -1]], [-1, 1])
            basis = np.linalg.qr(np.polynomial.legendre.legvander(unit, len(levels) - 1))[0]
            terms = np.sqrt(np.mean(((values - values.mean(1)[:, None]) @ basis) ** 2, axis=0))
            # A symmetry can empty the very last term, so the one before it counts too.
            size = max(terms[-1], terms[-2] / 4) / np.sqrt(len(levels)) / 2
            found.append((j, levels, size))
            whole = table.marginals[j].discrete if table.marginals else (np.diff(levels) == 1).all()
            unseen += 0.0 if whole else size**2
        columns, tables, sizes = zip(*found) if found else ((), (), ())
        return BetweenLevels(columns, tables, np.array(sizes), unseen)

    def _waves(self, X: Array) -> Array:
        """`(inputs, rows)`: zero at each level, the error's size midway, and growing beyond."""
        waves = np.empty((len(self.columns), len(X)))
        for k, (j, levels) in enumerate(zip(self.columns, self.levels)):
            place = np.interp(X[:, j], levels, np.arange(len(levels)))
            beyond = (X[:, j] - X[:, j].clip(levels[0], levels[-1])) / np.diff(levels).mean()
            waves[k] = np.sin(np.pi * (place % 1)) * (-1) ** np.floor(place) + np.pi * beyond
        return waves * self.sizes[:, None]

    def variance(self, X: Array) -> Array:
        return np.asarray(2 * (self._waves(X) ** 2).sum(0))

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        alternating, one_sided = rng.standard_normal((2, n, len(self.columns)))

        def draws(X: Array) -> Array:
            waves = self._waves(X)
            return np.asarray(alternating @ waves + one_sided @ abs(waves))

        return draws
