"""Model averaging: the weights of competing models, and the moments and draws of their mixture."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ..core.arrays import Array
from ..sampling.resampling import resample
from .data.table import RunTable

T = TypeVar("T")


def pruned(weights: Array, least: float) -> Array:
    """Weights that sum to 1, with 0 for any whose share is below `least`, except the heaviest."""
    weights = np.where(weights < min(least * weights.sum(), weights.max()), 0.0, weights)
    return np.asarray(weights / weights.sum())


def heaviest_first(models: Sequence[T], weights: Array) -> tuple[tuple[T, ...], Array]:
    """The models whose weight is above zero, and those weights, in descending order."""
    order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return tuple(models[k] for k in order), weights[order]


def fold_weights(table: RunTable, weights: Array, without: Callable[[Array], Array]) -> Array:
    """`(models, runs)`: for each run, the weights that `without(mask)` sets without its fold."""
    per_run = np.tile(weights[:, None], len(table))
    for mask in table.fold_masks():
        if not mask.all():
            per_run[:, mask] = without(mask)[:, None]
    return per_run


def mixture(weights: Array, means: Array, stds: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of a mixture, models along the first axis."""
    mean = means[0] + (weights * (means - means[0])).sum(0)
    return mean, np.sqrt((weights * (stds**2 + (means - mean) ** 2)).sum(0))


def assign_draws(weights: Array, n: int, rng: np.random.Generator) -> list[tuple[int, Array]]:
    """Systematic sampling of a mixture: each model that gets any of `n` draws, and their mask."""
    order = rng.permutation(n)
    owner = resample(weights, n, rng.random())[order]
    return [(k, owner == k) for k in np.unique(owner)]
