"""Where a surrogate's functions and its mean disagree about failure."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...surrogates.failures import FailureRegion
from ..response import Response
from .limit_state import LimitState
from .mixture import Mixture, fit_mixture
from .search import WIDE, Search, cross_entropy

_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Doubt:
    """Weighted rows; whether the mean `fails` at each, and each function (`drawn`)."""

    X: Array
    weights: Array
    fails: Array
    drawn: Array

    @property
    def shifts(self) -> Array:
        """Each function's probability less that of the mean."""
        return np.asarray((self.drawn * 1.0 - self.fails) @ self.weights)

    @property
    def disputed(self) -> Array:
        """Each row's probability, times the chance that the mean is wrong there."""
        return np.asarray(self.weights * (self.drawn != self.fails).mean(0))


def with_crashes(response: Response, region: FailureRegion | None) -> Response:
    """A copy that takes the simulator to give no output in `region`, and nowhere else."""
    assert response.surrogate is not None
    other = copy(response)
    other.surrogate = copy(response.surrogate)
    other.surrogate.failures_ = region
    return other


def find_doubt(
    state: LimitState,
    functions: Callable[[Array], Array],
    found: Search,
    n: int,
    rng: np.random.Generator,
) -> Doubt:
    """Try the functions on `n` rows that cover their failure regions, which the mean may lack.

    The rows come from a cross-entropy search of their own. It starts where the mean fails, where
    it comes close, and far out in all directions.
    """

    def judge(scores: Array) -> tuple[Array, Array, Array]:
        X = state.inputs.from_normal(scores)
        parts = np.array_split(X, 200 * len(X) * len(state.response.names) // _BLOCK_VALUES + 1)
        drawn = np.hstack([state.fails(functions(part)) for part in parts])
        if state.response.outside == "redraw":
            drawn &= state.response.admitted(X)
        return X, state.at(X) < 0, drawn

    def dispute(scores: Array) -> Array:
        _, fails, drawn = judge(scores)
        return np.asarray((drawn != fails).mean(0))

    near = np.vstack(found.descent.levels[1:9] or found.descent.levels)
    start = Mixture.join(
        (0.35, found.failures),
        (0.2, fit_mixture(near, np.ones(len(near)), rng, 8)),
        (0.45, Mixture.wide(state.d, (1.0, *WIDE))),
    )
    law = Mixture.join((0.7, cross_entropy(dispute, start, n // 2, 2, rng)), (0.3, start))
    scores, weights = law.draw(n, rng)
    X, fails, drawn = judge(scores)
    return Doubt(X, weights / state.admitted_share, fails, drawn)
