"""Shares of each output's variance, or of an event's, with their intervals, by any scheme."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import TypeAlias

import numpy as np

from ...core.alarms import (
    Alarms,
    ExtrapolationWarning,
    FailedRunsWarning,
    TrustWarning,
    whichever_outputs,
)
from ...core.arrays import Array, count
from ...core.estimate import Estimate
from ...core.parallel import meanwhile, serial_blas
from ...sampling.stream import REPLICATES, Stream
from ...sampling.weighted import Weighted
from ..engine.estimator import Estimator, estimate, standard_error
from ..engine.input_draws import law_alarms
from ..engine.response import Response
from ..engine.sampling import MOST_SAMPLES, admitted_rows
from ..engine.support_check import SupportCheck, check_support
from ..engine.tails import tail_alarms, tail_index, unsettled
from ..reliability.failure import Assessment
from ..reliability.limit_state import LimitState
from ..reliability.reliance import stand_ins
from .coefficients import partial_variances
from .focus import search_event, search_tail
from .schemes import Scheme
from .sums import Sums, Tally

MOST_FIGURES = 2_000_000  # indices times outputs
_LEAST_PAIRS = 4  # in each replicate
_FIRST_ROWS = 2**15
_FIRST_OF_SURROGATE = 2**14  # whose own error often prevails by then
_PILOT_ROWS = 4096
_SEARCHED = 2**16  # the least n_samples that can spare the rows for a search of the tails
_ROUNDING = 1e-10  # a chaos's numerical basis is orthonormal to about this
_FEW = 100
# Sampling error is enough at this share of the others, adding 2% to an interval, or at this size.
_SMALL_SHARE, _SMALL = 0.2, 1e-3

_Chunk: TypeAlias = tuple[slice, Array | None, Array | None]


@dataclass(frozen=True)
class Shares:
    """`estimate` is `(m + 1, figures)`: a row for each of `names`, and last for all together.

    `variance` is each one's own; 0 where it does not vary, and NaN where the model failed. An
    event is one name, and has a `probability`.
    """

    estimator: Estimator
    names: list[str]
    estimate: Estimate
    variance: Array
    n_samples: int
    from_coefficients: bool
    alarms: Alarms
    event: LimitState | None
    probability: Estimate | None

    @property
    def response(self) -> Response:
        return self.estimator.response

    @property
    def checked(self) -> SupportCheck:
        return self.estimator.support


def count_outputs(response: Response) -> int:
    """How many outputs there are. Unless the model is ours, this costs one run."""
    if not response.names:
        response.components(response.inputs.from_unit(np.full((1, len(response.inputs)), 0.5)))
    return len(response.names)


@serial_blas()
def measure(
    response: Response,
    scheme: Scheme,
    n_samples: int | None,
    rng: np.random.Generator,
    event: LimitState | None = None,
) -> Shares:
    """Run the scheme on the model, and on the surrogate's draws."""
    count_outputs(response)
    sums = Sums(response, scheme, event)
    if (m := len(sums.names)) * scheme.figures > MOST_FIGURES:
        raise ValueError(
            f"{scheme.figures:,} indices for each of {m:,} outputs are more than the limit of "
            f"{MOST_FIGURES:,}. Use groups=, fewer outputs, or no second-order indices."
        )
    n, (drawing, probing, sampling) = _pairs(n_samples, sums), rng.spawn(3)
    brief = n_samples is None and event is None and response.surrogate is not None
    rows = _FIRST_OF_SURROGATE if brief else _FIRST_ROWS
    first = min(n, 2 ** int(np.log2(max(rows / (REPLICATES * scheme.rows), 16))))
    if event is None:
        with meanwhile(partial(_support, response, probing), response.n_jobs) as check:
            tally, n, tails = _begin(sums, first, n, n_samples, sampling)
            assessed, estimator = None, Estimator.of(response, check(), drawing)
    else:
        assessed, biasing = search_event(event, probing)
        far = any(isinstance(alarm, ExtrapolationWarning) for alarm in assessed.alarms)
        estimator = replace(Estimator.of(response, assessed.support, drawing), extrapolating=far)
        p, tails = assessed.estimate.value, np.full(1, np.inf)
        tally = Tally(replace(sums, biasing=biasing), sampling, 1e-3 * p * (1 - p))
        tally.extend(scheme, first)

    estimator = replace(estimator, n=int(np.clip(2**23 / np.prod(sums.shape), 32, estimator.n)))
    sizes = scheme.by_factor(np.nan_to_num(tally.value).max(1))
    drawn = None if response.kind == "exact" else np.full((2, *sums.shape), np.nan)
    doubts: list[TrustWarning] = []
    if response.surrogate is not None:
        drawn = tally.sums.of_draws(estimator, sizes, probing)
        if event:
            drawn, doubts = _where_it_occurs(drawn, estimator.n, probing)
    rows = min(_FIRST_ROWS, n_samples or _FIRST_ROWS)
    laws = estimator.laws
    measured = None if laws is None else tally.sums.of_laws(laws, sizes, rows, probing)
    if n_samples is None and (response.surrogate is not None or measured is not None):
        _sample_enough(tally, _all_shifts(tally, drawn, measured), n)
    elif n > tally.n:
        tally.extend(scheme, n)
    if tally.sums.biasing is None and event is None:
        tails = np.minimum(tails, tail_index(tally.sample, np.full(m, len(tally.weights))))

    value, error, variance = tally.value, tally.error, tally.variance
    exact = None if event else _exact(response, scheme, variance, value, error)
    if exact is not None:
        (value, variance), error = exact, 0 * error
    # Replicates that all miss a rare effect agree with each other, so the rule of three stands in.
    # Where the variance itself does not settle, its shares may be anything.
    heavy, carrying = unsettled(tails, 2), tally.carrying()
    slack = np.where(heavy, 1.0, np.where((carrying < _FEW) & (exact is None), 3 / carrying, 0.0))
    weights = np.nan_to_num(variance) / max(np.nansum(variance), 1e-300)
    slack = np.r_[slack, 1.0 if heavy.any() else slack @ weights] + _ROUNDING
    estimates = []
    for columns, shifts, input_shifts in _all_shifts(tally, drawn, measured):
        # Any error raises a minor input's share, so the draws all lie above the fit. The fit is
        # itself the simulator with such an error, and may lie as far above the truth.
        raised = 0.0 if shifts is None else np.median(shifts, axis=0).clip(0)
        estimates.append(
            estimate(
                value.T[columns].clip(0, 1),
                error.T[columns],
                shifts,
                input_shifts=input_shifts,
                limits=(0.0, 1.0),
                undetermined=[slack[columns, None] + raised, slack[columns, None]],
            )
        )
    alarms: Alarms = partial(_alarms, estimator, variance, tally.failed, tails)
    if event and assessed:
        alarms = partial(whichever_outputs, [*_event_alarms(event, assessed, tally), *doubts])
    return Shares(
        estimator,
        sums.names,
        Estimate.join(estimates, np.concatenate),
        variance,
        tally.rows,
        exact is not None,
        alarms,
        event,
        None if assessed is None else assessed.estimate,
    )


def _where_it_occurs(
    sums: Array, n: int, rng: np.random.Generator
) -> tuple[Array, list[TrustWarning]]:
    """The sums of the model and of its `n` draws, with stand-ins for draws without the event."""
    own, drawn = sums[:-n], sums[-n:]
    if not (occurs := np.asarray(drawn[:, 1].reshape(n, -1).any(1))).any():
        return sums, []
    kept, alarms = stand_ins(occurs, rng)
    return np.concatenate([own[kept] if len(own) == n else own, drawn[kept]]), alarms


def _pairs(n_samples: int | None, sums: Sums) -> int:
    """How many pairs of A and B each replicate takes at most."""
    rows = REPLICATES * sums.scheme.rows
    if n_samples is None:
        return 2 ** int(np.clip(np.log2(min(2**20, 2**26 / sums.width) / rows), 5, 11))
    n = count("n_samples", n_samples)
    if not _LEAST_PAIRS * rows <= n <= MOST_SAMPLES:
        raise ValueError(
            f"n_samples counts rows of the model, and for these inputs must lie between "
            f"{_LEAST_PAIRS * rows:,} and {MOST_SAMPLES:.0e}; got {n:,}. For a costly model, "
            "fit a surrogate first."
        )
    return n // rows


def _begin(
    sums: Sums, first: int, n: int, n_samples: int | None, rng: np.random.Generator
) -> tuple[Tally, int, Array]:
    """The first round, which is biased if an output is skewed; the pairs left; and tail indices."""
    response, scheme, tails = sums.response, sums.scheme, np.full(len(sums.names), np.inf)
    if n_samples is None:
        rows = int(np.clip(2**22 / len(tails), 256, _PILOT_ROWS))
        X = scheme.inputs.from_unit(Stream("sobol", len(scheme.inputs), rng).take(rows))
        tally, pilot = None, Weighted.of(response(X).T)
    else:
        tally = Tally(sums, rng)
        tally.extend(scheme, max(min(first, n // 4), 1) if n_samples >= _SEARCHED else n)
        pilot = tally.sample
    if (n_samples or _SEARCHED) >= _SEARCHED and (tail := search_tail(response, pilot, rng)):
        tails[tail.column] = tail.index
        if tally is not None:
            n -= -(-tail.rows // (REPLICATES * scheme.rows)) + tally.n * (tail.biasing is not None)
        if tail.biasing is not None:
            tally = Tally(replace(sums, biasing=tail.biasing), rng, negligible=1e-6)
    tally = tally or Tally(sums, rng)
    if not tally.n:
        tally.extend(scheme, max(min(first, n), 1))
    return tally, n, tails


def _sample_enough(tally: Tally, chunks: Iterator[_Chunk], most: int) -> None:
    """Double the sample of each factor whose sampling error is not yet small beside the rest."""
    others = [
        np.sqrt(sum(standard_error(shifts) ** 2 for shifts in both if shifts is not None))
        for _, *both in chunks
    ]
    enough = np.fmax(_SMALL_SHARE * np.vstack(others).T, _SMALL)
    scheme = tally.sums.scheme
    while tally.n < most:
        # A far value that turns up late also calls back the factors that had seemed done.
        active = scheme.by_factor((tally.error > enough).any(1)) | (tally.carrying() < _FEW).any()
        if not active.any():
            return
        tally.extend(scheme.only(active), 2 * tally.n)


def _support(response: Response, rng: np.random.Generator) -> SupportCheck:
    checked = check_support(response)
    if response.outside != "clip":
        return checked
    stream = Stream("sobol", len(response.inputs), rng)
    _, moved, seen = admitted_rows(
        response, lambda n: response.inputs.from_unit(stream.take(n)), 8192
    )
    return replace(checked, moved=moved / seen)


def _exact(
    response: Response, scheme: Scheme, variance: Array, sampled: Array, error: Array
) -> tuple[Array, Array] | None:
    """The shares and variances from a chaos's coefficients, where they apply.

    A high degree can hold variance so far out in a tail that neither a run nor a sample comes near.
    That is an artefact, which the draws' sample would not see either; the sample then stands.
    """
    if (found := partial_variances(response, scheme)) is None or not variance.any():
        return None
    parts, whole = found[0] * (variance > 0), found[1] * (variance > 0)
    wholes = np.r_[np.where(whole > 0, whole, np.nan), whole.sum()]
    value = np.column_stack([parts, parts.sum(1)]) / wholes
    return None if (abs(value - sampled) > 8 * error + 1e-6).any() else (value, whole)


def _all_shifts(tally: Tally, drawn: Array | None, measured: Array | None) -> Iterator[_Chunk]:
    """For a few outputs at a time, the shifts of the surrogate's draws and of the laws' draws."""
    if drawn is None and measured is None:
        yield slice(None), None, None
        return
    kind = tally.sums.response.kind
    both = (
        () if sums is None else _shifts(tally, sums, own)
        for sums, own in ((drawn, kind), (measured, "exact"))
    )
    for (columns, shifts), (same, input_shifts) in zip_longest(*both, fillvalue=(None, None)):
        yield columns or same, shifts, input_shifts


def _shifts(tally: Tally, probed: Array, kind: str) -> Iterator[tuple[slice, Array]]:
    """The draws' shares less the model's, `(draws, outputs, figures)`.

    They may be anything where a function is constant on the probe.
    """
    start = 0
    for drawn in tally.sums.with_whole(probed, tally.variance):
        columns = slice(start, start := start + drawn.shape[-1])
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = (drawn[:, 0] / drawn[:, 1]).swapaxes(1, 2)
        own = len(shares) // 2 if kind == "regressor" else 1
        shifts = shares[own:] - shares[:own]
        blind = ~np.isfinite(shifts) & np.isfinite(tally.value.T[columns]) & (kind != "unknown")
        yield columns, np.where(blind, np.resize([-1.0, 1.0], len(shifts))[:, None, None], shifts)


def _alarms(
    estimator: Estimator, variance: Array, failed: Array, tails: Array, columns: slice
) -> list[TrustWarning]:
    names = estimator.response.names[columns]
    return [
        *estimator.alarms(columns),
        *_undefined_alarms(names, variance[columns], failed[columns]),
        *tail_alarms(names, tails[columns]),
    ]


def _event_alarms(event: LimitState, assessed: Assessment, tally: Tally) -> list[TrustWarning]:
    names, variance, failed = tally.sums.names, tally.variance, tally.failed
    every = [*event.response.alarms(event.columns), *assessed.alarms, *law_alarms(event.inputs)]
    alarms = list({str(alarm): alarm for alarm in every}.values())
    if variance[0] != 0:
        return [*alarms, *_undefined_alarms(names, variance, failed)]
    text = (
        f"{'Every' if assessed.estimate.value > 0.5 else 'No'} sample has {names[0]}, even far out "
        "in the tails, so nothing drives it and the indices are undefined. Check the threshold."
    )
    return [*alarms, TrustWarning(text)]


def _undefined_alarms(names: list[str], variance: Array, failed: Array) -> list[TrustWarning]:
    if failed.any():
        lost = [name for name, own in zip(names, variance) if np.isnan(own)]
        text = (
            f"The model gave NaN or infinity for {100 * failed.max():.3g}% of the samples, so the "
            f"indices of {lost[:4]} are undefined. Narrow the laws to where it works, or fit a "
            "surrogate with failed=."
        )
        return [FailedRunsWarning(text)]
    if not variance.any():
        which = "No output varies" if len(names) > 1 else f"{names[0]!r} does not vary"
        return [TrustWarning(f"{which} beyond rounding, so the indices are undefined.")]
    return []
