"""The runs with their held-out predictions, from which point masses and gaps are inferred."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Array


@dataclass(frozen=True)
class HeldOutRuns:
    """Distinct runs, with their cross-validated predictions and standard errors, all `(n, m)`.

    `deterministic` marks the outputs without known noise, and `discrete` says that no input is
    continuous.
    """

    X: Array
    Y: Array
    predicted: Array
    std: Array
    deterministic: Any
    discrete: bool

    @cached_property
    def scattered(self) -> bool:
        """False for a grid of continuous inputs, whose outputs tie and leave gaps by design."""
        return self.discrete or any(len(np.unique(x)) > len(x) / 2 for x in self.X.T)


def draw_uniforms(Y: Array, stream: int) -> Array:
    """A number in (0, 1) for each of the draws `Y` `(n, rows, m)`; 1/2 for predictions `(rows, m)`.

    Multiples of an irrational number spread evenly modulo 1, however many are taken.
    """
    if Y.ndim < 3:
        return np.array(0.5)
    return np.asarray(np.arange(1, len(Y) + 1)[:, None, None] * (2, 3, 7)[stream] ** 0.5 % 1)
