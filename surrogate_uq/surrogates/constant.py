"""The model of an output that does not vary, or whose inputs do not."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from .blend import Blend
from .member import Draws, Member
from .table import Table
from .warps import OutputWarp


@dataclass(frozen=True)
class Constant:
    """Zero, give or take `spread`."""

    spread: float

    def mean(self, X: Array) -> Array:
        return np.zeros(len(X))

    def variance(self, X: Array) -> Array:
        return np.full(len(X), self.spread**2)

    def errors(self, n: int, rng: np.random.Generator) -> Draws:
        shifts = self.spread * rng.standard_normal((n, 1))
        return lambda X: shifts + np.zeros(len(X))


def fit_constant(table: Table) -> Blend:
    """For runs that agree to rounding, or for a single distinct row."""
    spread = float(np.sqrt(table.noise.mean() / len(table)))
    warp, ones = OutputWarp(float(np.median(table.y)), 1.0), np.ones(len(table))
    member = Member(Constant(spread), warp, 1.0, table.y, spread * ones, "constant", "a constant")
    return Blend.of(table, [member])


def is_constant(y: Array) -> Array:
    """Whether each column varies by no more than rounding."""
    return np.asarray(np.ptp(y, axis=0) <= 16 * np.spacing(abs(y).max(0)))
