"""Finding every region that fails, and a biasing law that covers them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from .mixture import Mixture, fit_mixture
from .subset import Descent, Margin, descend, step

WIDE = (1.5, 2.2, 3.2)
_FURTHEST = 8.0  # in normal scores; some laws cannot be inverted further out
_CHAIN_STEPS = 12


@dataclass(frozen=True)
class Search:
    """`failures` follows the failing points, and is None where none was found."""

    failures: Mixture | None
    descent: Descent

    def biasing(self) -> Mixture:
        """With a share of the inputs' own law, which bounds the weights (Hesterberg 1995)."""
        d = self.descent.levels[0].shape[1]
        return Mixture.join((0.92, self.failures), (0.08, Mixture.wide(d, (1.0, 1.0, 2.0))))


def cross_entropy(
    size: Callable[[Array], Array],
    start: Mixture,
    n: int,
    rounds: int,
    rng: np.random.Generator,
) -> Mixture | None:
    """A mixture near the best law for the mean of `size` ≥ 0 (Kurtz and Song 2013)."""
    fitted = None
    for _ in range(rounds):
        scores, weights = Mixture.join((0.75, fitted), (0.25, start)).draw(n, rng)
        fitted = fit_mixture(scores, weights * size(scores), rng) or fitted
    return fitted


def search(margin: Margin, d: int, n: int, rng: np.random.Generator, rounds: int = 3) -> Search:
    """Subset simulation, a wide sample for regions that it misses, then cross-entropy rounds."""
    descent = descend(margin, d, n, rng)
    downhill, remote = (
        fit_mixture(points, np.ones(len(points)), rng)
        for points in (descent.failing, _wide_search(margin, d, n, rng))
    )
    if downhill is None and remote is None:
        return Search(None, descent)
    start = Mixture.join((0.5, downhill), (0.5, remote))
    found = cross_entropy(lambda scores: margin(scores) < 0, start, 2 * n, rounds, rng)
    return Search(Mixture.join((0.93, found), (0.07, start)), descent)


def _wide_search(margin: Margin, d: int, n: int, rng: np.random.Generator) -> Array:
    """Failing points of a stretched distribution, moved by MCMC to their region's bulk."""
    points = Mixture.wide(d, WIDE).draw(2 * n, rng)[0].clip(-_FURTHEST, _FURTHEST)
    margins = margin(points)
    rows = rng.permutation(np.flatnonzero(margins < 0))[: n // 4]
    if not len(rows):
        return points[:0]
    rows = np.resize(rows, n // 4)
    points, margins, sizes = points[rows], margins[rows], np.full(len(rows), 0.6)
    for _ in range(_CHAIN_STEPS + 2 * int(np.sqrt(d))):
        points, margins, moved = step(margin, points, margins, 0.0, sizes, rng)
        sizes = np.minimum(sizes * np.where(moved, 1.4, 0.75), 0.95)
    return points
