"""Where a surrogate's draws and its mean disagree about failure."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...sampling.mixture import Mixture, fit_mixture
from ...sampling.search import WIDE, Search, cross_entropy
from ...surrogates.failures import FailureRegion
from ..engine.estimator import DRAWS, Estimator
from ..engine.response import Response
from .limit_state import LimitState

_BLOCK_VALUES = 2**22
_MAGNIFICATIONS = 8.0 ** np.arange(1, 13)


@dataclass(frozen=True)
class Disagreement:
    """Weighted rows; whether the mean `fails` at each, and each draw (`drawn`).

    `law` gave the rows' normal scores.
    """

    X: Array
    weights: Array
    fails: Array
    drawn: Array
    law: Mixture | None = None

    @property
    def shifts(self) -> Array:
        """Each draw's probability less that of the mean."""
        return np.asarray((self.drawn * 1.0 - self.fails) @ self.weights)

    @property
    def disputed(self) -> Array:
        """Each row's probability, times the chance that the mean is wrong there."""
        return np.asarray(self.weights * (self.drawn != self.fails).mean(0))


def resolved_shifts(
    state: LimitState,
    estimator: Estimator,
    probe: Disagreement,
    ratios: Array,
) -> Array:
    """`probe.shifts`, allowing for what so few rows cannot show.

    A draw whose boundary passes between the same rows as the mean's seems to shift nothing. A
    small shift is linear in the error, so the error is magnified until rows change sides.
    Each draw has the weights multiplied by its row of `ratios`, or by the only one.
    """
    moved, resampled = probe.drawn != probe.fails, estimator.resampling(len(probe.X)) * ratios
    shifts = ((probe.drawn * 1.0 - probe.fails) * resampled) @ probe.weights
    rarer = probe.weights[probe.fails == (probe.weights @ probe.fails < 0.5)]
    if not rarer.sum():  # no boundary to move
        return shifts
    grain = rarer @ rarer / rarer.sum()  # the probability that a typical row stands for
    if not len(still := np.flatnonzero(moved @ probe.weights < grain)):
        return shifts
    response, weights = state.response, probe.weights
    weights = weights * response.admitted(probe.X) if response.outside == "redraw" else weights
    ratios = np.broadcast_to(ratios, moved.shape)[still]
    net, gross = np.zeros((2, len(_MAGNIFICATIONS), len(still)))
    for rows in _blocks(state, np.arange(len(probe.X))):
        with np.errstate(all="ignore"):
            own = response(probe.X[rows])
            errors, fails = _drawn(estimator, probe.X[rows])[still] - own, state.fails(own)
            for k, factor in enumerate(_MAGNIFICATIONS):
                flips = state.fails(own + factor * errors) * 1.0 - fails
                net[k] += (flips * ratios[:, rows]) @ weights[rows] / factor
                gross[k] += abs(flips) @ weights[rows]
    seen = gross >= grain
    # By the rule of three, the rows would have shown a larger shift.
    found = net[seen.argmax(0), np.arange(len(still))].clip(-3 * grain, 3 * grain)
    shifts[still] = np.where(seen.any(0), found, shifts[still])
    return shifts


def _drawn(estimator: Estimator, X: Array) -> Array:
    """The draws' outputs, `(n, rows, m)`."""
    response = estimator.response
    assert estimator.errors is not None
    own = response.components(X)
    return response.decoder(own, errors=estimator.errors(X, own))


def _blocks(state: LimitState, rows: Array) -> list[Array]:
    """The rows, so few at a time that all draws' outputs stay small."""
    values = DRAWS * len(rows) * len(state.response.names)
    return np.array_split(rows, min(values // _BLOCK_VALUES + 1, len(rows)))


def with_crashes(response: Response, region: FailureRegion | None) -> Response:
    """A copy that takes the simulator to give no output in `region`, and nowhere else."""
    assert response.surrogate is not None
    other = copy(response)
    other.surrogate = copy(response.surrogate)
    other.surrogate.failures_ = region
    return other


def find_disagreement(
    state: LimitState,
    estimator: Estimator,
    found: Search,
    n: int,
    rng: np.random.Generator,
    law: Mixture | None = None,
) -> Disagreement:
    """Try the draws on `n` rows that cover their failure regions, which the mean may lack.

    Unless their `law` is given, the rows come from a cross-entropy search of their own. It starts
    where the mean fails, where it comes close, and far out in all directions.
    """

    def judge(scores: Array) -> tuple[Array, Array, Array]:
        X = state.inputs.from_normal(scores)
        drawn = np.hstack([state.fails(_drawn(estimator, part)) for part in _blocks(state, X)])
        if state.response.outside == "redraw":
            drawn &= state.response.admitted(X)
        return X, state.at(X) < 0, drawn

    def dispute(scores: Array) -> Array:
        _, fails, drawn = judge(scores)
        return np.asarray((drawn != fails).mean(0))

    if law is None:
        near = np.vstack(found.descent.levels[1:9] or found.descent.levels)
        start = Mixture.join(
            (0.35, found.failures),
            (0.2, fit_mixture(near, np.ones(len(near)), rng, 8)),
            (0.45, Mixture.wide(state.d, (1.0, *WIDE))),
        )
        law = Mixture.join((0.7, cross_entropy(dispute, start, n // 2, 2, rng)), (0.3, start))
    scores, weights = law.draw(n, rng)
    X, fails, drawn = judge(scores)
    return Disagreement(X, weights / state.admitted_share, fails, drawn, law)
