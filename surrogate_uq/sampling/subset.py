"""Subset simulation (Au and Beck 2001), with adaptive conditional sampling (Papaioannou 2015)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..core.arrays import Array

Margin: TypeAlias = Callable[[Array], Array]

STEPS = 8  # each level keeps one point in so many
_MOST_LEVELS = 20  # which reach 1e-18


@dataclass(frozen=True)
class Descent:
    """Points of ever smaller margin. The last level's stand for the probability `reached`."""

    levels: list[Array]
    margins: Array
    reached: float

    @property
    def failing(self) -> Array:
        return np.asarray(self.levels[-1][self.margins < 0])

    @property
    def probability(self) -> float:
        return self.reached * float(np.mean(self.margins < 0))


def step(
    margin: Margin,
    points: Array,
    margins: Array,
    limit: float,
    size: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """A preconditioned Crank-Nicolson step of each chain, below `limit`; also which moved."""
    size = np.reshape(size, (-1, 1))
    tried = np.sqrt(1 - size**2) * points + size * rng.standard_normal(points.shape)
    found = margin(tried)
    moved = found < limit
    return np.where(moved[:, None], tried, points), np.where(moved, found, margins), moved


def descend(margin: Margin, d: int, n: int, rng: np.random.Generator) -> Descent:
    """Levels of about `n` points, until an eighth of one fails or the margin falls no further."""
    levels, reached, size = [rng.standard_normal((n, d))], 1.0, np.array(0.6)
    margins = margin(levels[0])
    while len(levels) < _MOST_LEVELS:
        limit = float(np.sort(np.where(np.isnan(margins), np.inf, margins))[n // STEPS])
        kept = margins < limit  # on a plateau these are fewer, and their chains longer
        if limit <= 0 or not kept.any():
            break
        reached *= float(kept.mean())
        starts = rng.permutation(np.flatnonzero(kept))
        starts = np.tile(starts, max(n // STEPS // len(starts), 1))
        chain = [(levels[-1][starts], margins[starts])]
        while len(chain) * len(starts) < n:
            *state, moved = step(margin, *chain[-1], limit, size, rng)
            # The step size adapts towards an acceptance rate of 0.44.
            size = np.minimum(size * np.exp((moved.mean() - 0.44) / np.sqrt(len(chain))), 1.0)
            chain.append((state[0], state[1]))
        levels.append(np.vstack([points for points, _ in chain]))
        margins = np.concatenate([values for _, values in chain])
    return Descent(levels, margins, reached)
