"""Subset simulation (Au and Beck 2001), with adaptive conditional sampling (Papaioannou 2015)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..core.arrays import Array
from .markov import Chains, below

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


def descend(margin: Margin, d: int, n: int, rng: np.random.Generator) -> Descent:
    """Levels of about `n` points, until an eighth of one fails or the margin falls no further."""
    levels, reached, size = [rng.standard_normal((n, d))], 1.0, 0.6
    margins = margin(levels[0])
    while len(levels) < _MOST_LEVELS:
        limit = float(np.sort(np.where(np.isnan(margins), np.inf, margins))[n // STEPS])
        kept = margins < limit  # on a plateau these are fewer, and their chains longer
        if limit <= 0 or not kept.any():
            break
        reached *= float(kept.mean())
        starts = rng.permutation(np.flatnonzero(kept))
        starts = np.tile(starts, max(n // STEPS // len(starts), 1))
        chains = Chains(margin, levels[-1][starts], margins[starts])
        states = [(chains.points, chains.values)]
        while len(states) * len(starts) < n:
            moved = chains.step(below(limit), size, rng)
            # The step size adapts towards an acceptance rate of 0.44.
            size = min(size * np.exp((moved.mean() - 0.44) / np.sqrt(len(states))), 1.0)
            states.append((chains.points, chains.values))
        points, margins = map(np.concatenate, zip(*states))
        levels.append(points)
    return Descent(levels, margins, reached)
