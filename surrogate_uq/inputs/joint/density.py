"""The joint density, and its ratio to that of each draw of the distribution."""

from collections.abc import Collection, Sequence
from functools import cache
from operator import is_, is_not

import numpy as np

from ...core.arrays import Array
from ...core.progress import progress
from .base import JointDistribution


def marginal_scores(
    inputs: JointDistribution, X: Array, spread: np.random.Generator | None = None
) -> Array:
    """Each input's normal score under its own distribution."""
    scores = np.array([marginal.to_normal(x, spread) for marginal, x in zip(inputs.laws, X.T)]).T
    return scores if inputs.independent else _capped(scores)


def log_density(inputs: JointDistribution, X: Array, names: Collection[str] | None) -> Array:
    """See `Inputs.log_density`."""
    assert inputs.copula is not None
    total = np.zeros(len(X))
    for name, marginal, x in zip(inputs.names, inputs.laws, X.T):
        if names is None or name in names:
            total += np.log(marginal.pdf(x))
    scores = X if inputs.independent else marginal_scores(inputs, X)
    for own, part in inputs.copula.blocks:
        cancels = part.rows and names is not None and all(inputs.names[j] not in names for j in own)
        if part.pairs.any() and not cancels:
            total += part.log_density(scores[:, own])
    return total


@np.errstate(divide="ignore", invalid="ignore")
def log_ratios(inputs: JointDistribution, draws: Sequence[JointDistribution], X: Array) -> Array:
    """`(draws, n)`: the `log_density` of each of the `plausible` draws, less that of `inputs`.

    A distribution or a copula that a draw shares with them is evaluated once at most.
    """
    assert inputs.copula is not None
    found, blocks = np.zeros((len(draws), len(X))), inputs.copula.blocks
    if all(
        all(map(is_, draw.laws, inputs.laws)) and draw.copula is inputs.copula for draw in draws
    ):
        return found
    scores = X if inputs.independent else marginal_scores(inputs, X)
    evaluator = cache(lambda j: inputs.laws[j].evaluator(X[:, j]))
    marginal = cache(lambda j: evaluator(j)(inputs.laws[j])[0])
    joint = cache(lambda k: blocks[k][1].log_density(scores[:, blocks[k][0]]))
    along = cache(lambda k, j: blocks[k][1].log_density_along(scores[:, blocks[k][0]], j))
    dependent = inputs.dependent
    for total, draw in zip(found, progress(draws, "Drawing the measured inputs")):
        assert draw.copula is not None
        changed, moved = np.array([*map(is_not, draw.laws, inputs.laws)]), list(scores.T)
        for j in np.flatnonzero(changed):
            logs, z = evaluator(j)(draw.laws[j])
            total += logs - marginal(j)
            if dependent[j]:
                moved[j] = _capped(z)
        for k, (own, part) in enumerate(draw.copula.blocks):
            if not part.pairs.any():
                continue
            if part is not blocks[k][1] or changed[own].sum() > 1:
                total += part.log_density(np.array([moved[j] for j in own]).T) - joint(k)
            elif changed[own].any():
                place = int(changed[own].argmax())
                total += along(k, place)(moved[own[place]]) - joint(k)
    return found


def _capped(scores: Array) -> Array:
    """A value on its bound scores ±37, which would dominate the copula's density; it gets ±9."""
    return np.where(abs(scores) > 37, 9 * np.sign(scores), scores)
