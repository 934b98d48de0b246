"""Random functions of unit variance, for error of which only the size is known."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array

_WAVES = 96


@dataclass(frozen=True)
class RoughField:
    """`n` sums of random waves on standardised coordinates `(d, rows)`; gives `(n, rows)`."""

    frequencies: Array
    weights: Array

    @staticmethod
    def draw(n: int, d: int, patches: float, rng: np.random.Generator) -> "RoughField":
        """Functions that average out like `patches` independent values over the inputs."""
        # Two standard normal points are correlated by (1 + 2 ω²)^(-d/2) on average.
        frequency = np.sqrt((patches ** (2 / d) - 1) / 2)
        weights = rng.standard_normal((n, 2 * _WAVES)) / np.sqrt(_WAVES)
        return RoughField(frequency * rng.standard_normal((_WAVES, d)), weights)

    def __call__(self, T: Array) -> Array:
        phases = (self.frequencies @ T).astype(np.float32)  # single precision vectorises
        waves = np.vstack([np.cos(phases), np.sin(phases)])
        return np.asarray(self.weights.astype(np.float32) @ waves, dtype=float)
