"""The ratio of the density of each draw of a joint distribution to its own."""

from collections.abc import Sequence
from functools import cache
from operator import is_, is_not

import numpy as np

from ...core.arrays import Array
from ...core.progress import progress
from .base import JointDistribution, capped


@np.errstate(divide="ignore", invalid="ignore")
def log_ratios(inputs: JointDistribution, draws: Sequence[JointDistribution], X: Array) -> Array:
    """`(draws, n)`: the `log_density` of each of the `plausible` draws, less that of `inputs`.

    A distribution or a copula that a draw shares with them is evaluated once at most.
    """
    found, blocks = np.zeros((len(draws), len(X))), inputs.blocks
    if all(x.copula is inputs.copula and all(map(is_, x.laws, inputs.laws)) for x in draws):
        return found
    scores = X if inputs.independent else inputs.marginal_scores(X)
    evaluator = cache(lambda j: inputs.laws[j].evaluator(X[:, j]))
    marginal = cache(lambda j: evaluator(j)(inputs.laws[j])[0])
    joint = cache(lambda k: blocks[k][1].log_density(scores[:, blocks[k][0]]))
    along = cache(lambda k, j: blocks[k][1].log_density_along(scores[:, blocks[k][0]], j))
    dependent = inputs.dependent
    for total, draw in zip(found, progress(draws, "Drawing the measured inputs")):
        changed, moved = np.array([*map(is_not, draw.laws, inputs.laws)]), list(scores.T)
        for j in np.flatnonzero(changed):
            logs, z = evaluator(j)(draw.laws[j])
            total += logs - marginal(j)
            if dependent[j]:
                moved[j] = capped(z)
        for k, (own, part) in enumerate(draw.blocks):
            if not part.pairs.any():
                continue
            if part is not blocks[k][1] or changed[own].sum() > 1:
                total += part.log_density(np.array([moved[j] for j in own]).T) - joint(k)
            elif changed[own].any():
                place = int(changed[own].argmax())
                total += along(k, place)(moved[own[place]]) - joint(k)
    return found
