"""Biasing laws that put the sample where the variance lies: in a long tail, or in a rare event."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...sampling.mixture import Mixture, fit_mixture
from ...sampling.search import cross_entropy, search
from ...sampling.subset import descend
from ...sampling.weighted import Weighted
from ..engine.response import Response
from ..engine.statistics import Kurtosis, Probability
from ..engine.tails import unsettled
from ..reliability.failure import Assessment, Effort, assess
from ..reliability.limit_state import LimitState

_SKEWED = 10.0  # the excess kurtosis from which a biased sample does better than a plain one
_RARE = 0.05  # and the probability of an event, or of its opposite, below which it does
_LEVEL_ROWS = 512
_DEEP, _DEEPEST = 6, 10  # levels of subset simulation: tail probabilities of about 4e-6 and 1e-9
_FURTHEST = 8.0  # in normal scores; some laws cannot be inverted further out
_EFFORT = Effort(samples=2**14, level=2048, rounds=2, probe=2048)


@dataclass(frozen=True)
class Tail:
    """What a search of the outputs' tails found, in so many `rows`.

    There is no `biasing` where the variance is infinite; output `column` then has the tail `index`.
    """

    biasing: Mixture | None
    column: int
    index: float
    rows: int


def search_tail(response: Response, sample: Weighted, rng: np.random.Generator) -> Tail | None:
    """Follow the skewed outputs of a plain `sample` outwards. None if there are none.

    A sample's largest values cannot tell a lognormal tail from that of an infinite variance. Far
    further out they differ: P(|y| > t) falls faster than t⁻², or it does not.
    """
    skewed = np.flatnonzero(Kurtosis().value(sample) > _SKEWED)
    if not len(skewed):
        return None
    centre, scale, rows = sample.quantile(0.5)[skewed], sample.std[skewed], []

    def distances(scores: Array) -> Array:
        rows.append(len(scores))
        with np.errstate(all="ignore"):  # the search goes further out than a model may be defined
            Y = response(response.inputs.from_normal(scores.clip(-_FURTHEST, _FURTHEST)))
            return np.nan_to_num(abs(Y[:, skewed] - centre) / scale, posinf=0.0)

    def size_of(scores: Array) -> Array:
        # Where the outputs are flat, as one that is mostly zero is, the way leads outwards.
        return np.asarray(distances(scores).max(1) + 1e-9 * np.linalg.norm(scores, axis=1))

    def margin(scores: Array) -> Array:
        spent = sum(rows) >= (_DEEPEST + 1) * _LEVEL_ROWS  # after which every move is refused
        return np.full(len(scores), np.inf) if spent else 1 / (1 + size_of(scores))

    d = len(response.inputs)
    levels = descend(margin, d, _LEVEL_ROWS, rng).levels[: _DEEPEST + 1]
    sizes = np.split(size_of(np.vstack(levels)), np.cumsum([*map(len, levels[:-1])], dtype=int))
    # A level stands for its own probability, less the next one's.
    starts = np.array([size.min() for size in sizes])
    own = [size < start for size, start in zip(sizes, [*starts[1:], np.inf])]
    reached = np.cumprod([1.0, *(1 - mask.mean() for mask in own[:-1])])
    parts = [p * mask * size**2 / len(size) for p, mask, size in zip(reached, own, sizes)]
    if len(levels) > _DEEPEST and sum(map(sum, parts[_DEEP:])) > sum(map(sum, parts)) / 20:
        with np.errstate(divide="ignore", invalid="ignore"):
            index = np.log(reached[_DEEP] / reached[-1]) / np.log(starts[-1] / starts[_DEEP])
        if unsettled(np.array([index]), 2)[0]:
            column = skewed[np.median(distances(levels[-1]), axis=0).argmax()]
            return Tail(None, int(column), float(index), sum(rows))
    fitted = fit_mixture(np.vstack(levels), np.concatenate(parts), rng, 8)
    rough = Mixture.join((0.7, fitted), (0.3, Mixture.wide(d)))
    fitted = cross_entropy(lambda scores: size_of(scores) ** 2, rough, 4 * _LEVEL_ROWS, 1, rng)
    law = Mixture.join((0.6, fitted), (0.2, rough), (0.2, Mixture.wide(d)))
    return Tail(law, 0, np.inf, sum(rows))


def event_of(
    response: Response,
    above: float | None,
    below: float | None,
    where: Callable[[Array], Any] | None,
    output: str | int | None,
    rng: np.random.Generator,
) -> LimitState | None:
    """The event that the options name, if any."""
    if above is not None or below is not None or where is not None:
        return LimitState(response, Probability(above=above, below=below, where=where), output, rng)
    if output is not None:
        raise ValueError(
            "output= names the output of an event, and needs above=, below= or where=. For one "
            f"output's own indices, select it from the result, as in result[{output!r}]."
        )
    return None


def search_event(state: LimitState, rng: np.random.Generator) -> tuple[Assessment, Mixture | None]:
    """The event's probability, and a law that covers it for the model and for each of its draws.

    An event has the indices of its opposite, so the law covers the rarer of the two.
    """
    assessed = assess(state, rng, _EFFORT)
    found, usual = assessed.found, assessed.estimate.value > 0.5
    if min(assessed.estimate.value, 1 - assessed.estimate.value) > _RARE:
        return assessed, None
    if usual:
        tiny = np.finfo(float).tiny  # a margin of exactly 0 is outside the event
        found = search(lambda scores: -state(scores) - tiny, state.d, _EFFORT.level, rng)
    if found is None or found.failures is None:
        return assessed, None
    of_draws = None
    if (probe := assessed.disagreement) is not None:
        inside = (probe.drawn != usual) * probe.weights
        shares = (inside / np.maximum(inside.sum(1, keepdims=True), 1e-300)).mean(0)
        scores = state.inputs.to_normal(probe.X, spread=rng).clip(-_FURTHEST, _FURTHEST)
        of_draws = fit_mixture(scores, shares, rng, 8)
    return assessed, Mixture.join((0.6, found.biasing()), (0.4, of_draws))
