"""The sample behind an event, and the surrogate's draws, each within its own version of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.alarms import ExtrapolationWarning, TrustWarning
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.progress import progress
from ...sampling.resampling import equally_likely
from ...sampling.stream import REPLICATES
from ...sampling.weighted import thin_rows
from ...surrogates.reduction import Decoder
from ..engine.estimator import CHUNK_VALUES, Estimator, Probe, effort
from ..engine.sampling import Part
from ..engine.statistics import Probability
from ..engine.support_check import SupportCheck, is_outside
from ..reliability.causes import FEWEST_ROWS, in_words
from ..reliability.failure import Effort, assess
from ..reliability.limit_state import LimitState
from ..reliability.reliance import check_failures, rarity_alarms, stand_ins
from ..reliability.samplers.biasing import Source, blocks, mixture_source, plain_source
from .additions import Additions
from .evidence import Evidence
from .request import RARE

SAMPLES = 2**16
PILOT = 4096  # with fewer samples than this, a function is taken to be dear, and is not searched
_PROBE = 2048  # rows on each side of the event's boundary
_ENOUGH, MOST_SAMPLES = 2000, 2**21  # where only plain sampling will do


@dataclass(frozen=True, kw_only=True)
class Within(Decoder):
    """Gives NaN, and so no weight, where the outputs in `read` lie outside the event.

    `draws` says which draw stands in each place. Decoding comes first, since a draw's place
    decides which of the output's possible bounds it keeps to.
    """

    whole: Decoder
    event: Probability
    read: slice
    draws: Array | None = None

    @staticmethod
    def of(decoder: Decoder, event: Probability, read: slice, m: int) -> "Within":
        bounds = np.outer([-np.inf, np.inf], np.ones(m))
        bounds = bounds if decoder.bounds is None else decoder.bounds.copy()
        if event.where is None:
            bounds[:, read] = bounds[:, read].clip(*event.bounds)
        return Within(matrix=decoder.matrix, bounds=bounds, whole=decoder, event=event, read=read)

    def holds(self, components: Array, errors: Array | None = None) -> Array:
        return np.asarray(self.event.marks(self.whole(components, self.read, errors)) == 1)

    def __call__(
        self, components: Array, columns: slice = slice(None), errors: Array | None = None
    ) -> Array:
        inside = self.holds(components, errors)[..., None]
        Y = np.where(inside, self.whole(components, columns, errors), np.nan)
        return Y if errors is None or self.draws is None else Y[self.draws]


@dataclass(frozen=True)
class Rows:
    """Inputs, components, the normal scores of their noise, probabilities, and replicates."""

    X: Array
    values: Array
    scores: Array
    weights: Array
    replicate: Array

    def __getitem__(self, index: Any) -> "Rows":
        return Rows(*(each[index] for each in vars(self).values()))

    @staticmethod
    def join(parts: list["Rows"]) -> "Rows":
        return Rows(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def thinned(self, keys: Array, size: float, rng: np.random.Generator) -> "Rows":
        """About `size` of them, with the extremes of each of the first few `keys`."""
        rows, factors = thin_rows(keys[:, :6], int(np.ceil(size)), rng)
        return replace(self[rows], weights=self.weights[rows] * factors)


@dataclass(frozen=True)
class Conditioned:
    """`chance` is None where the event is common enough to be counted."""

    evidence: Evidence
    X: Array
    estimator: Estimator
    support: SupportCheck
    alarms: list[TrustWarning]
    chance: Estimate | None


def condition(
    state: LimitState, additions: Additions, checked: SupportCheck, n: int, may_grow: bool
) -> Conditioned:
    """From `n` new samples, or more where it `may_grow`. `checked` is of the inputs' whole law."""
    response, rng, found = state.response, state.rng, None
    m, source = len(response.names), plain_source(state.inputs)
    within = Within.of(additions.extended(), state.event, state.columns, m)
    size, disturbed = _PROBE * effort(m), bool(additions.laws or additions.runs)

    def sample(source: Source, n: int) -> tuple[Rows, Rows]:
        return _sample(state, additions, within, source, n, size)

    if n >= PILOT and not disturbed and sample(source, PILOT)[0].weights.sum() < RARE:
        found = assess(state, rng, Effort(max(n // 4, PILOT), 1024, 2, int(size)))
        if found.found and found.found.failures:
            source = mixture_source(state.inputs, found.found.biasing())
    inside, outside = sample(source, n)
    while may_grow and disturbed and len(inside.X) < _ENOUGH and n < MOST_SAMPLES:
        n = min(n * 2 ** int(np.log2(2 * _ENOUGH / max(len(inside.X), 1))), MOST_SAMPLES)
        inside, outside = sample(source, n)
    total, inside = inside.weights.sum(), inside[equally_likely(inside.weights, rng)]
    if len(inside.X) < FEWEST_ROWS:
        raise ValueError(_too_few(state, len(inside.X), n, found is not None))
    inside = replace(inside, weights=np.full(len(inside.X), total / len(inside.X)))

    probed = inside.thinned(
        np.hstack([_keys(within, inside.values)[:, :1], inside.values]), size, rng
    )
    support, alarms = check_failures(state, probed.X, probed.weights)
    estimator = Estimator.of(response, checked, rng)
    estimator = replace(estimator, extrapolating=estimator.extrapolating or bool(alarms))
    if found and found.disagreement and found.estimator:
        # The draws' events may lie where the prediction's does not, and these rows cover them.
        estimator = replace(estimator, seed=found.estimator.seed)
        safe = ~found.disagreement.fails & response.admitted(found.disagreement.X)
        X, weights = found.disagreement.X[safe], found.disagreement.weights[safe]
        outside = Rows(X, response.components(X), X[:, :0], weights, np.zeros(len(X)))
    rows, ones = Rows.join([probed, outside]), np.ones(len(inside.X))
    kept = rows.X, rows.values, rows.weights
    part = Part(inside.values, inside.values, ones, *kept, 0, n, rows.scores)
    probe = additions.probed(estimator.probe(rows.X, rows.weights, rows.values), part, rng)
    probe, doubts = _where_it_occurs(replace(probe, decoder=within), within, rng)
    starts = np.unique(inside.replicate, return_index=True)[1]
    evidence = Evidence(
        part,
        starts,
        starts,
        probe,
        is_outside(response, rows.X),
        response.failure_chance(rows.X),
        additions.bound,
        response.unseen(),
    )
    if found:  # where its failures lie has just been checked again
        others = [alarm for alarm in found.alarms if not isinstance(alarm, ExtrapolationWarning)]
    else:
        others = rarity_alarms(state.inputs, total)
    chance = found.estimate if found else None
    return Conditioned(evidence, inside.X, estimator, support, [*alarms, *others, *doubts], chance)


def _keys(within: Within, values: Array) -> Array:
    """Columns whose extremes, on either side of the event's boundary, lie next to it."""
    Y, (low, high) = within.whole(values, within.read), within.event.bounds
    return Y if within.event.where is not None else np.maximum(low - Y, Y - high)


def _sample(
    state: LimitState, additions: Additions, within: Within, source: Source, n: int, size: float
) -> tuple[Rows, Rows]:
    """All rows in the event, and about `size` of the others."""
    response, inside, outside = state.response, [], []
    for k, rng in enumerate(progress(state.rng.spawn(REPLICATES), "Sampling")):
        for X, weights in blocks(source, state.d, n // REPLICATES, rng):
            with np.errstate(all="ignore"):  # importance sampling may go where a model is undefined
                values, scores = additions(X, response.components(X), rng)
            rows = Rows(X, values, scores, weights / n / state.admitted_share, np.full(len(X), k))
            rows = rows[response.admitted(X)] if response.outside == "redraw" else rows
            hits = within.holds(rows.values)
            inside.append(rows[hits])
            rest = rows[~hits]
            outside.append(rest.thinned(_keys(within, rest.values), size * len(X) / n, rng))
    return Rows.join(inside), Rows.join(outside)


def _where_it_occurs(
    probe: Probe, within: Within, rng: np.random.Generator
) -> tuple[Probe, list[TrustWarning]]:
    """A draw in which the event never occurs has no figure given it, so another takes its place."""
    if probe.errors is None:
        return probe, []
    rows = np.flatnonzero(probe.weights > 0)
    size = len(probe.errors) * len(rows) * within.whole(probe.components[:1], within.read).size
    parts = np.array_split(rows, size // CHUNK_VALUES + 1)
    hits = [within.holds(probe.components[part], probe.errors[:, part]) for part in parts]
    occurs = np.asarray(np.hstack(hits).any(1))
    if not occurs.any():
        text = "The event occurs in no draw of the surrogate, so there is no interval. Add runs."
        return replace(probe, errors=None, unknown=True), [TrustWarning(text)]
    draws, alarms = stand_ins(occurs, rng)
    return replace(probe, decoder=replace(within, draws=draws)), alarms


def _too_few(state: LimitState, hits: int, n: int, searched: bool) -> str:
    if searched and not hits:
        return (
            f"No inputs were found for which {in_words(state)}, though the search went far into "
            "their tails. Check the threshold and its units."
        )
    return (
        f"Only {hits} of {n:,} samples have {in_words(state)}, and a distribution needs "
        f"{FEWEST_ROWS}. Give a larger n_samples= to given, or choose a likelier event."
    )
