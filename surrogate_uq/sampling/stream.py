"""Randomised quasi-Monte Carlo sequences, whose independent replicates show the sampling error."""

import numpy as np
from scipy.stats import qmc

from ..core.arrays import Array, choice
from .cube import unit_points

METHODS = ("sobol", "halton", "lhs", "random")
REPLICATES = 16


class Stream:
    """One randomised sequence of points in the unit cube, taken block by block."""

    def __init__(self, method: str, d: int, rng: np.random.Generator) -> None:
        choice("method", method, METHODS)
        self.method, self.d, self.rng = method, d, rng
        self.engine = None
        if method in ("sobol", "halton"):
            self.engine = (
                qmc.Sobol(d, bits=32, rng=rng) if method == "sobol" else qmc.Halton(d, rng=rng)
            )

    def take(self, n: int) -> Array:
        if self.engine is None:
            return unit_points(self.method, n, self.d, self.rng)
        if self.method == "halton":
            return np.asarray(self.engine.random(n))
        # scipy warns of a first block that is no power of two, and one point is such a power.
        first = [self.engine.random(1)] if not self.engine.num_generated and n & (n - 1) else []
        points = self.engine.random(n - len(first))
        return np.asarray((np.vstack([*first, points]) if first else points) + 2.0**-33)
