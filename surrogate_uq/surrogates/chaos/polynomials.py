"""Polynomials of one input, orthonormal under its distribution or its values in the runs."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...sampling.orthogonal import recurrence
from ..data.table import RunTable
from ..warps import standardised


@dataclass(frozen=True)
class Polynomials:
    """A family for each input, in the standardised variable (x - pivot) / scale, or its log."""

    floors: Array
    pivots: Array
    scale: Array
    a: Array
    b: Array
    highest: Array  # the highest usable degree of each input

    @staticmethod
    def of(table: RunTable, degree: int, floors: Array | None = None) -> "Polynomials":
        X = table.X
        floors = np.full(X.shape[1], np.nan) if floors is None else floors
        pivots = np.median(X, axis=0)
        at_runs = standardised(X.T.copy(), floors, pivots)
        scale = np.where(np.ptp(at_runs, axis=1) > 0, at_runs.std(1), 1.0)
        degree = max(degree, int(table.levels.max()) - 1)
        found = []
        for j, t in enumerate(at_runs):
            weights, distinct = np.full(len(t), 1 / len(t)), len(np.unique(t))
            marginal = table.marginals[j] if table.marginals else None
            if marginal is not None and 0 < marginal.std() < np.inf:
                x, weights = marginal.nodes
                t = standardised(x[None].copy(), floors[[j]], pivots[[j]])[0]
            a, b, highest = recurrence(t / scale[j], weights, degree)
            found.append((a, b, min(highest, distinct - 1)))
        a, b, top = map(np.array, zip(*found))
        return Polynomials(floors, pivots, scale, a, b, top)

    def standardised(self, X: Array) -> Array:
        """The families' variables as rows, `(d, n)`."""
        return standardised(X.T.copy(), self.floors, self.pivots, scale=self.scale)

    def values(self, X: Array, degree: int | None = None) -> Array:
        """`(degree + 1, d, n)`: each polynomial of each input at each row."""
        T = self.standardised(X)
        degree = self.a.shape[1] - 1 if degree is None else degree
        out = np.ones((degree + 1, *T.shape))
        for k in range(degree):
            out[k + 1] = (T - self.a[:, [k]]) * out[k] - (self.b[:, [k]] * out[k - 1] if k else 0)
            out[k + 1] *= (k < self.highest[:, None]) / self.b[:, [k + 1]]
        return out
