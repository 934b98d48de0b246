"""What the three methods share: rows to run, and the way from their outputs to moments."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Array


@dataclass(frozen=True)
class Rule:
    """The mean is `weights` @ y. The covariance is Σ `strengths` · t tᵀ over the terms t, which
    are `contrasts` @ (y - mean).

    Attributes
    ----------
    checks : sparse array (k, rows)
        Parts of the output that are small where the method's assumption holds.
    warning, tolerance
        The cause and the remedy if they are not, and from which share of the variance.
    """

    X: Array
    weights: Array
    contrasts: csr_array
    strengths: Array
    checks: csr_array
    title: str
    assumption: str
    warning: tuple[str, str]
    tolerance: float

    def mean(self, Y: Array) -> Array:
        """Of outputs `(rows, m)`. Taken about the first row, so that an offset costs no digits."""
        return np.asarray(Y[0] + self.weights @ (Y - Y[0]))

    def terms(self, Y: Array) -> Array:
        return np.asarray(self.contrasts @ (Y - Y[0] - self.weights @ (Y - Y[0])))

    def variance(self, Y: Array) -> Array:
        return np.asarray(self.strengths @ self.terms(Y) ** 2)

    def strained(self, Y: Array) -> Array:
        """Which outputs show, in these very runs, that the assumption may not hold."""
        rounding = abs(self.checks) @ (64 * np.spacing(abs(Y)))
        seen = np.maximum(abs(self.checks @ (Y - Y[0])) - rounding, 0)
        return np.asarray((seen**2).sum(0) > self.tolerance * abs(self.variance(Y)))
