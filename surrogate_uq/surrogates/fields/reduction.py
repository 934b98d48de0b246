"""Principal components of runs that may lack some values."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.parallel import slices
from ..constant import is_constant
from ..data.field import Field
from ..data.replicates import variance
from .screening import leave_one_out

# Neighbouring cells err alike, so a run's residuals count as so many independent ones.
FREEDOM = 15
RANKS = (1, 2, 3, 4, 6, 8)  # through which an imputation passes
_UNLIKE = 0.7  # the median step in log variance from column to column, in a table of mixed units


@dataclass(frozen=True)
class PrincipalComponents:
    """`values` ≈ `mean + scores @ modes`. A score's square is the weighted sum of its part's."""

    mean: Array
    scores: Array
    modes: Array

    @staticmethod
    def of(values: Array, most: int, weights: Array | float = 1.0) -> "PrincipalComponents":
        """Each mode's largest entry is positive, so that the order of the rows does not matter."""
        weighted = values - values[0]
        weighted -= (shift := weighted.mean(0))
        weighted *= (roots := np.sqrt(weights))
        wide = len(values) <= values.shape[1]
        gram = weighted @ weighted.T if wide else weighted.T @ weighted
        axes = np.linalg.eigh(gram)[1][:, ::-1][:, :most]
        axes = np.linalg.qr((axes.T @ weighted).T)[0] if wide else axes
        axes = axes * np.sign(axes[abs(axes).argmax(0), np.arange(axes.shape[1])])
        varies = weighted.any(0)
        return PrincipalComponents(values[0] + shift, weighted @ axes, axes.T * varies / roots)

    @property
    def energies(self) -> Array:
        return np.asarray(np.mean(self.scores**2, axis=0))

    def first(self, k: int) -> "PrincipalComponents":
        return PrincipalComponents(self.mean, self.scores[:, :k], self.modes[:k])

    def values(self, scores: Array | None = None) -> Array:
        values = (self.scores if scores is None else scores) @ self.modes
        values += self.mean
        return np.asarray(values)

    def seen(self, known: Array, weights: Array | float = 1.0) -> Array:
        """`(runs, modes)`: the share of each mode's square that lies on a run's `known` values."""
        squares = self.modes**2 * weights
        return np.array([squares @ own for own in known])

    def uncentred(self, weights: Array | float = 1.0) -> "PrincipalComponents":
        """With the first score measured from zero values, so that its logarithm has a meaning."""
        origin = (self.mean * weights) @ self.modes[0] * (np.arange(len(self.modes)) == 0)
        return PrincipalComponents(
            self.mean - origin @ self.modes, self.scores + origin, self.modes
        )


def unit_weights(field: Field, Y: Array) -> Array | None:
    """Weights that standardise the columns, if they have no grid and seem to differ in units."""
    if field.shape is not None:
        return None
    variances = np.where(varies := ~is_constant(Y), variance(Y), 1.0)
    steps = abs(np.diff(np.log(variances[varies])))
    return 1 / variances if len(steps) and np.median(steps) > _UNLIKE else None


def low_rank(
    values: Array, known: Array, rank: int, weights: Array | float = 1.0, X: Array | None = None
) -> Array:
    """Each run's posterior mean in the leading modes, given its `known` values.

    This is one step of probabilistic PCA with missing values (Tipping and Bishop 1999). Given
    the inputs `X`, the prior of a run's scores is their prediction from the other runs.
    """
    found = PrincipalComponents.of(values, rank + FREEDOM, weights)
    noise = found.energies[rank:].sum() / FREEDOM + 1e-12 * found.energies[0] + 1e-300
    found = found.first(rank)
    expected = 0 * found.scores if X is None else leave_one_out(X, found.scores)
    spreads = np.sqrt(np.mean((found.scores - expected) ** 2, axis=0))
    modes, prior = found.modes * spreads[:, None], noise * np.eye(len(spreads))
    for some in slices(len(values), modes.size):
        seen, gaps = (
            modes * (known[some] * weights)[:, None],
            values[some] - found.values(expected[some]),
        )
        expected[some] += (
            spreads * np.linalg.solve(seen @ modes.T + prior, seen @ gaps[..., None])[..., 0]
        )
    return found.values(expected)


def completed(X: Array, Y: Array) -> Array:
    """With each NaN imputed from the values that its run has."""
    if (known := ~np.isnan(Y)).all():
        return Y
    values = np.where(known, Y, np.nanmean(Y, axis=0))
    for rank in np.repeat(RANKS, 4):
        values = np.where(known, Y, low_rank(values, known, min(rank, len(Y) // 3 + 1), X=X))
    return values
