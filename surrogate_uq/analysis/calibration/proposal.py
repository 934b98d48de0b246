"""Metropolis proposals that follow a Gaussian mixture q of the particles.

A step is preconditioned Crank-Nicolson (Cotter and others 2013) in the part that the point belongs
to. A jump is a fresh draw of q, and carries a chain between modes. Both leave q unchanged, so the
Hastings factor is q(old) / q(new).
"""

import numpy as np
from scipy.special import logsumexp

from ...core.arrays import Array
from .mixture import NormalMixture

_SIZES = (3, 8, 20)


def fit_proposal(points: Array, rng: np.random.Generator) -> NormalMixture:
    """Fitted to the distinct points, with the number of parts that Akaike's criterion prefers."""
    points = np.unique(points, axis=0)
    n, d = points.shape
    prior = NormalMixture(np.ones(1), np.zeros((1, d)), np.eye(d)[None])
    if n <= d + 1:
        return prior

    def cost(mixture: NormalMixture) -> float:
        return float(
            len(mixture.shares) * (d + 1) * (d + 2) / 2 - mixture.log_density(points).sum()
        )

    best = whole = NormalMixture.fitted(points, 1, rng)
    for size in _SIZES:
        if 6 * size * (d + 1) > n or (size == _SIZES[-1] and best is whole):
            break
        best = min(best, NormalMixture.fitted(points, size, rng), key=cost)
    # Without the wider parts a chain would stick in the tails.
    return NormalMixture.joined((0.95, best), (0.04, whole.widened(1.5)), (0.01, prior))


def propose(
    mixture: NormalMixture, points: Array, steps: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """New points and their log Hastings factors. Steps lie between 0 and 1, which is a jump."""
    logs, steps = mixture.log_parts(points), steps[:, None]
    before = logsumexp(logs, axis=0)
    chances = np.where(steps.T < 1, np.exp(logs - before), mixture.shares[:, None])
    part = (chances.cumsum(0)[:-1] < rng.random(len(points))).sum(0)
    noise = np.einsum("nij,nj->ni", mixture.roots[part], rng.standard_normal(points.shape))
    centres = mixture.means[part]
    moved = centres + np.sqrt(1 - steps**2) * (points - centres) + steps * noise
    return moved, before - mixture.log_density(moved)
