"""Shares of each output's variance, or of an event's, with their intervals, by any scheme."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, zip_longest
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from ...core.arrays import Array, count
from ...core.diagnostics import Diagnostic, concerning, per_output
from ...core.estimate import Estimate
from ...core.parallel import meanwhile, serial_blas
from ...sampling.stream import REPLICATES, Stream
from ...sampling.weighted import Weighted
from ..engine.draws import Draws
from ..engine.estimator import SMALL_SHARE, tail_diagnostics, unsettled
from ..engine.interval import Terms, standard_error
from ..engine.models.chaos import chaos_terms
from ..engine.response import Response
from ..engine.sample import MOST_SAMPLES
from ..engine.subsample import stand_ins, uncertain_event
from ..engine.support_check import SupportCheck, check_support
from .accumulator import Accumulator
from .control import ControlVariate
from .importance import Event, search_tail
from .schemes import Scheme
from .sums import Sums

MOST_FIGURES = 2_000_000  # indices times outputs
_LEAST_PAIRS = 4  # in each replicate
_FIRST_ROWS = 2**15
_FIRST_OF_SURROGATE = 2**14  # whose own error often prevails by then
_PILOT_ROWS = 4096
_SEARCHED = 2**16  # the least n_samples that can spare the rows for a search of the tails
_ROUNDING = 1e-10  # a chaos's numerical basis is orthonormal to about this
_CONTROLLED_Q2 = 0.95  # the error of a poorer surrogate hides what a control variate would gain
_FEW = 100
_SMALL = 1e-3  # a sampling error of an index that is enough, however small the other errors

_Chunk: TypeAlias = tuple[slice, Array | None, Array | None]


@dataclass(frozen=True)
class Decomposition:
    """`estimate` is `(rows, figures)`: for each of `names`, each whole curve or map, and all.

    `variance` is each one's own; 0 where it does not vary, and NaN where the model failed. An
    event is one name.
    """

    response: Response
    support: SupportCheck
    names: list[str]
    estimate: Estimate
    variance: Array
    n_samples: int
    from_coefficients: bool
    event: Event | None


@serial_blas()
def measure(
    response: Response, scheme: Scheme, n_samples: int | None, event: Event | None
) -> Decomposition:
    """Run the scheme on the model, and on the surrogate's draws."""
    sums = Sums(response.only(event.columns) if event else response, scheme, event)
    if (m := len(sums.names)) * scheme.figures > MOST_FIGURES:
        raise ValueError(
            f"{scheme.figures:,} indices for each of {m:,} outputs are more than the limit of "
            f"{MOST_FIGURES:,}. Use groups=, fewer outputs, or no second-order indices."
        )
    n, (subsampling, sampling) = _pairs(n_samples, sums), response.rng(10).spawn(2)
    brief = n_samples is None and event is None and bool(response.fits)
    rows = _FIRST_OF_SURROGATE if brief else _FIRST_ROWS
    first = min(n, 2 ** int(np.log2(max(rows / (REPLICATES * scheme.rows), 16))))
    if event is None:
        with meanwhile(partial(check_support, response), response.n_jobs) as check:
            totals, n, tails = _begin(sums, first, n, n_samples, sampling)
            far = bool((support := check()).faults)
    else:
        rows_of, p, tails = event.found.subsample, event.probability.value, np.full(1, np.inf)
        support = event.found.event_support(event.statistic, event.columns)
        far = rows_of.extrapolating or rows_of.is_extrapolated(event.statistic, event.columns)
        totals = Accumulator(replace(sums, biasing=event.biasing), sampling, 1e-3 * p * (1 - p))
        totals.extend(scheme, first)

    draws = Draws.of(response, most=2**23 / np.prod(sums.shape))
    sizes = scheme.by_factor(np.nan_to_num(totals.value).max(1))
    diagnostics: list[Diagnostic] = []
    drawn = None if response.exact else np.full((2, *sums.shape), np.nan)
    if response.fits:
        drawn = totals.sums.of_draws(draws, far, sizes, subsampling)
        if event:
            drawn, diagnostics = _where_it_occurs(drawn, draws.n, subsampling)
    rows = min(_FIRST_ROWS, n_samples or _FIRST_ROWS)
    input_draws = draws.inputs
    measured = (
        None
        if input_draws is None
        else totals.sums.of_input_draws(input_draws, sizes, rows, subsampling)
    )
    if n_samples is None and (response.fits or measured is not None):
        _sample_enough(totals, _all_deviations(totals, drawn, measured), n)
    elif n > totals.n:
        totals.extend(scheme, n)
    if totals.sums.biasing is None and event is None:
        index = response.tail_index(totals.sample, np.full(m, len(totals.weights)))
        tails = np.minimum(tails, index)

    value, error, variance = totals.value, totals.error, totals.variance
    exact = None if event else _exact(sums, variance, value, error)
    if exact is not None:
        (value, variance), error = exact, 0 * error
    # Replicates that all miss a rare effect agree with each other, so the rule of three stands in.
    # Where the variance itself does not settle, its shares may be anything.
    heavy, carrying = unsettled(tails), totals.carrying()
    allowance = np.where(
        heavy, 1.0, np.where((carrying < _FEW) & (exact is None), 3 / carrying, 0.0)
    )
    weights = np.nan_to_num(variance)[:, None] * (groups := sums.groups(variance))
    wholes = np.where(heavy @ groups, 1.0, allowance @ weights / weights.sum(0).clip(1e-300))
    allowance = np.r_[allowance, wholes] + _ROUNDING
    estimates = []
    for columns, deviations, input_deviations in _all_deviations(totals, drawn, measured):
        # Any error raises a minor input's share, so the draws all lie above the fit. The fit is
        # itself the simulator with such an error, and may lie as far above the truth.
        raised = 0.0 if deviations is None else np.median(deviations, axis=0).clip(0)
        unknown = [allowance[columns, None] + raised, allowance[columns, None]]
        terms = value.T[columns].clip(0, 1), error.T[columns], deviations, input_deviations
        estimates.append(Terms(*terms, limits=(0.0, 1.0), undetermined=unknown).estimate())
    found = event.probability.warnings if event else [*response.diagnostics, *support.warnings]
    found += [
        *diagnostics,
        *_undefined(totals, variance, event),
        *tail_diagnostics(sums.names, tails, 2),
    ]
    estimate = Estimate.join(estimates, np.concatenate)
    parts = [estimate[:m].flagged(found, () if event else sums.names)]
    for k, weights in enumerate(groups.T, m):
        own = found if weights.all() else concerning(found, [*compress(sums.names, weights)])
        parts.append(estimate[k : k + 1].flagged(own))
    estimate = Estimate.join(parts, np.concatenate)
    return Decomposition(
        response, support, sums.names, estimate, variance, totals.rows, exact is not None, event
    )


def _where_it_occurs(
    sums: Array, n: int, rng: np.random.Generator
) -> tuple[Array, list[Diagnostic]]:
    """The sums of the model and of its `n` draws, with stand-ins for draws without the event."""
    own, drawn = sums[:-n], sums[-n:]
    kept = stand_ins(occurs := np.asarray(drawn[:, 1].reshape(n, -1).any(1)), rng)
    diagnostics = uncertain_event(1 - occurs.mean()) if occurs.any() else []
    return np.concatenate([own[kept] if len(own) == n else own, drawn[kept]]), diagnostics


def _pairs(n_samples: int | None, sums: Sums) -> int:
    """How many pairs of A and B each replicate takes at most."""
    rows = REPLICATES * sums.scheme.rows
    if n_samples is None:
        values = 2**25 / sums.width if sums.response.surrogate else 2**26 / sums.response.computed
        return 2 ** int(np.clip(np.log2(min(2**20, values) / rows), 5, 11))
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
) -> tuple[Accumulator, int, Array]:
    """The first round, which is biased if an output is skewed; the pairs left; and tail indices."""
    response, scheme, tails = sums.response, sums.scheme, np.full(len(sums.names), np.inf)
    if n_samples is None:
        rows = int(np.clip(2**22 / len(tails), 256, _PILOT_ROWS))
        unit = Stream("sobol", len(scheme.inputs), rng).take(rows)
        components = response.in_blocks(X := scheme.inputs.from_unit(unit))
        totals, pilot = None, Weighted.of(response.decoder(components).T)
        # A function may hold a rare, large term, which only a long sample finds.
        q2 = response.surrogate.validation_.q2 if response.surrogate is not None else 0.0
        if np.any(q2 > _CONTROLLED_Q2) and scheme.inputs.independent:
            sums = replace(sums, control=ControlVariate.of(ndtri(unit), X, sums.values(components)))
    else:
        totals = Accumulator(sums, rng)
        totals.extend(scheme, max(min(first, n // 4), 1) if n_samples >= _SEARCHED else n)
        pilot = totals.sample
    if (n_samples or _SEARCHED) >= _SEARCHED and (tail := search_tail(response, pilot, rng)):
        tails[tail.column] = tail.index
        if totals is not None:
            n -= -(-tail.rows // (REPLICATES * scheme.rows)) + totals.n * (tail.biasing is not None)
        if tail.biasing is not None:
            totals = Accumulator(replace(sums, biasing=tail.biasing), rng, negligible=1e-6)
    totals = totals or Accumulator(sums, rng)
    if not totals.n:
        totals.extend(scheme, max(min(first, n), 1))
    return totals, n, tails


def _sample_enough(totals: Accumulator, chunks: Iterator[_Chunk], most: int) -> None:
    """Double the sample of each index whose sampling error is not yet small beside the rest."""
    others = [
        np.sqrt(
            sum(standard_error(deviations) ** 2 for deviations in both if deviations is not None)
        )
        for _, *both in chunks
    ]
    enough = np.fmax(SMALL_SHARE * np.vstack(others).T, _SMALL)
    scheme = totals.sums.scheme
    while totals.n < most:
        # A far value that turns up late also calls back the factors that had seemed done.
        wide, m = totals.error > enough, len(totals.sums.names)
        wide = wide[:, :m] | wide[:, m:].any(1, keepdims=True) | (totals.carrying() < _FEW)
        if not (active := scheme.by_factor(wide.any(1))).any():
            return
        needed = np.array([*map(scheme.by_factor, wide.T)]).T if totals.sums.separable else None
        totals.extend(scheme.only(active), 2 * totals.n, needed)


def _exact(sums: Sums, variance: Array, sampled: Array, error: Array) -> tuple[Array, Array] | None:
    """The shares and variances from a chaos's coefficients, where they apply.

    A high degree can hold variance so far out in a tail that neither a run nor a sample comes near.
    That is an artefact, which the draws' sample would not see either; the sample then stands.
    """
    response, scheme = sums.response, sums.scheme
    if (found := chaos_terms(response.model, response.inputs)) is None or not variance.any():
        return None
    parts, whole = (
        scheme.of_terms(found[0]) @ found[1] * (variance > 0),
        found[1].sum(0) * (variance > 0),
    )
    wholes = np.r_[whole, whole @ (groups := sums.groups(whole))]
    value = np.hstack([parts, parts @ groups]) / np.where(wholes > 0, wholes, np.nan)
    return None if (abs(value - sampled) > 8 * error + 1e-6).any() else (value, whole)


def _all_deviations(
    totals: Accumulator, drawn: Array | None, measured: Array | None
) -> Iterator[_Chunk]:
    """For a few outputs at a time, the deviations of the surrogate's draws and the inputs'."""
    if drawn is None and measured is None:
        yield slice(None), None, None
        return
    response = totals.sums.response
    foreign = len(Draws(response, 2).resampling(1)) > 1  # the model then comes once for each draw
    both = (
        () if drawn is None else _deviations(totals, drawn, response.model.error_known, foreign),
        () if measured is None else _deviations(totals, measured, True, False),
    )
    for (columns, deviations), (same, input_deviations) in zip_longest(
        *both, fillvalue=(None, None)
    ):
        yield columns or same or slice(None), deviations, input_deviations


def _deviations(
    totals: Accumulator, subsampled: Array, known: bool, paired: bool
) -> Iterator[tuple[slice, Array]]:
    """The draws' shares less the model's, `(draws, outputs, figures)`.

    They may be anything where a function is constant on the subsample.
    """
    start = 0
    for drawn in totals.sums.with_whole(subsampled, totals.variance):
        columns = slice(start, start := start + drawn.shape[-1])
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = (drawn[:, 0] / drawn[:, 1]).swapaxes(1, 2)
        own = len(shares) // 2 if paired else 1
        deviations = shares[own:] - shares[:own]
        blind = ~np.isfinite(deviations) & np.isfinite(totals.value.T[columns]) & known
        yield (
            columns,
            np.where(blind, np.resize([-1.0, 1.0], len(deviations))[:, None, None], deviations),
        )


def _undefined(totals: Accumulator, variance: Array, event: Event | None) -> list[Diagnostic]:
    names, failed = totals.sums.names, totals.failed
    if failed.any():
        return per_output("indices_failed", names, np.isnan(variance), 100 * failed)
    if event and variance[0] == 0:
        which = "Every" if event.probability.value > 0.5 else "No"
        return [Diagnostic("constant_event", which=which, event=names[0])]
    return [] if variance.any() else per_output("no_variance", names, variance == 0)
