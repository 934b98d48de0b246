"""The one estimator: it chooses the sample that a statistic needs, and gives its `Estimate`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.arrays import Array, count
from ...core.diagnostics import Diagnostic, concerning, merged, per_output
from ...core.estimate import Estimate
from ...core.outputs.numbered import FEW_OUTPUTS
from ...core.parallel import meanwhile, serial_blas
from ...sampling.weighted import thin_rows
from .draws import Draws, affordable
from .importance import EventSampler
from .interval import Terms
from .limit_state import LimitState, Margin
from .monte_carlo import MonteCarlo
from .read_off import ReadOff
from .repeatability import is_unchanged, require_unchanged
from .response import Response
from .sample import KEPT_INPUTS, MOST_SAMPLES, Sample, draw_sample
from .statistics import Mean, Probability, Statistic
from .subsample import RARE, Subsample
from .support_check import SupportCheck, check_support

SAMPLES, FIRST_SAMPLES = 2**17, 2**14
SUBSAMPLE = 4096
_FIELD_SAMPLES = 2**15  # each cell is decoded and sorted, and a field is seldom known more closely
SMALL_SHARE = 0.3  # of the other errors: a sampling error this large widens the interval by 5%
_RATE = 0.7  # a sampling error is taken to fall as n to this power
_TAIL_POINTS = 160  # that a plain sample needs in a tail, for the subsample to resolve it
_LEAST_TAIL_POINTS = 5
_SEEN_POINTS = 16  # of the first plain sample in an event, from which a brief search will do
_SHARED_SAMPLE = 2  # up to this many outputs are all predicted where one needs a larger sample
_MOST_VALUES = 2**25
_UNSETTLED = {1: 1.25, 2: 2.3}  # the tail index below which a sample's moment of this order wanders


@dataclass(eq=False)
class Estimator:
    """Every sample is made when first needed, from the response's seed. So no figure depends on
    what was asked before it, or on which analysis asks.

    Attributes
    ----------
    n, least : int
        The most and the fewest samples that a figure rests on. It gets more than `least` only while
        its sampling error matters.
    searching : bool
        Whether a rare event gets importance sampling, and so further calls of the model.
    size : int
        The rows of the subsample, which keeps the tails of the first few outputs in `focus`.
    checked : SupportCheck or None
        Stands in for the check of the inputs against the support.
    nearby : Estimator or None
        Of nearly the same inputs. Its importance densities serve, and are not searched for again.
    """

    response: Response
    n: int
    least: int
    method: str = "sobol"
    searching: bool = True
    size: int = SUBSAMPLE
    focus: slice = field(default_factory=lambda: slice(None))
    checked: SupportCheck | None = None
    paired: "Estimator | None" = None
    nearby: "Estimator | None" = None
    _samples: dict[int, Sample] = field(default_factory=dict, repr=False)
    _partial: dict[int, tuple[Sample, set[int]]] = field(default_factory=dict, repr=False)
    _plain: dict[tuple[int, int], MonteCarlo] = field(default_factory=dict, repr=False)
    _events: dict[tuple[Any, ...], EventSampler] = field(default_factory=dict, repr=False)
    _by_output: dict[int, "Estimator"] = field(default_factory=dict, repr=False)
    _tails: dict[tuple[int, int], Array] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(response: Response, n_samples: Any, fewest: int = 2, **options: Any) -> "Estimator":
        """For the user's `n_samples`, or by default for as many as each figure needs."""
        if n_samples is not None:
            if (n := count("n_samples", n_samples, fewest)) > MOST_SAMPLES:
                raise ValueError(f"n_samples is limited to {MOST_SAMPLES:.0e}, got {n:.3g}.")
            return Estimator(response, n, n, **options)
        n = int(np.clip(2 ** int(np.log2(2**26 / response.computed)), 1024, SAMPLES))
        if response.decoder.fields:
            n = min(n, _FIELD_SAMPLES)
            return Estimator(response, n, n, size=SUBSAMPLE // 2, **options)
        # A later sample calls the model again, and only our surrogate is sure to be the same.
        staged = response.model.fixed and response.outside == "use" and len(response.names) <= 32
        return Estimator(response, n, FIRST_SAMPLES if staged else n, **options)

    def reading(self, response: ReadOff) -> "Estimator":
        """For what is read off its outputs. It keeps its sample, so that no run is made again."""
        own = Estimator(response, self.n, self.n, self.method, self.searching)
        read = self.response.names[response.columns]
        own.checked, known = self.support.concerning(read), self.sample(self.n)
        if known.marginals is None:
            own._samples[self.n] = replace(known, components=response.read(known.components))
        return own

    @property
    def support(self) -> SupportCheck:
        if self.checked is None:
            self.checked = check_support(self.response)
        return self.checked

    @cached_property
    def draws(self) -> Draws:
        return Draws.of(self.response, self.paired.draws if self.paired else None)

    @property
    def evaluations(self) -> int:
        """The rows that the model was called on."""
        searched = sum(each.state.evaluations for each in self._events.values())
        return sum(self._samples) + searched + sum(e.evaluations for e in self._by_output.values())

    def for_event(self, columns: slice) -> "Estimator":
        """For the events of one among several outputs, which need no sample or draw of the rest."""
        response = self.response.only(columns)
        if response is self.response or len(response.names) <= _SHARED_SAMPLE:
            return self
        if columns.start not in self._by_output:
            own = Estimator(response, self.n, self.least, self.method, self.searching, self.size)
            own.focus, own.checked = columns, self.support
            self._by_output[columns.start] = own
        return self._by_output[columns.start]

    def sample(self, n: int) -> Sample:
        """A plain one. Meanwhile, the inputs are checked against the support, if it is known."""
        if n not in self._samples:
            known = self.checked is None and self.response.surrogate is not None
            with meanwhile(
                lambda: known and self.support, self.response.n_jobs if known else 1
            ) as done:
                self._samples[n] = draw_sample(self.response, n, self.method)
                done()
        return self._samples[n]

    def keys(self, sample: Sample) -> Array:
        """The components whose tails the subsample keeps."""
        return sample.components[:, self.response.decoder.read_by(self.focus)][:, :6]

    def rows(self, keys: Array, size: int) -> tuple[Array, Array]:
        """About `size` rows for a subsample, and how many each stands for."""
        size = max(int(size * affordable(self.response.computed)), min(size, 256))
        return thin_rows(keys, size, self.response.rng(7))

    def of_sample(self, sample: Sample, rows: Array, factors: Array | float = 1.0) -> MonteCarlo:
        """With the draws on these rows of it."""
        weights = sample.weights[rows] * factors
        own = sample.X[rows], sample.components[rows], weights / weights.sum()
        extrapolating = bool(self.support.faults)
        return self._joined(
            sample, Subsample(self.draws, *own, self.response.decoder, extrapolating)
        )

    def _joined(
        self, sample: Sample, rows: Subsample, sampler: EventSampler | None = None
    ) -> MonteCarlo:
        shared = [*self.response.diagnostics, *self.support.warnings, *rows.diagnostics()]
        if sampler and self.response.fits:  # the event may lie in a branch that plain rows miss
            shared = merged([*self.response.diagnostics_at(rows.X), *shared])
        return MonteCarlo(sample, rows, self.support, shared, sampler)

    def plain(self, n: int, base: int | None = None) -> MonteCarlo:
        """From `n` samples, with the subsample of `base` of them."""
        base, sample = base or n, self.sample(n)
        if (n, base) not in self._plain and base < n:
            self._plain[n, base] = self._joined(sample, self.plain(base).subsample)
        elif (n, base) not in self._plain:
            size = self.size // (1 + (n < self.n and not self.response.inputs.measured))
            self._plain[n, base] = self.of_sample(sample, *self.rows(self.keys(sample), size))
        return self._plain[n, base]

    def of_output(self, n: int, base: int, columns: slice) -> MonteCarlo:
        """As `plain`, but of a larger sample only this one output is predicted."""
        if n == base or n * self.response.d > KEPT_INPUTS or self.response.inputs.measured:
            return self.plain(n, base)
        response = self.response.only(columns)
        if n not in self._partial:
            self._partial[n] = draw_sample(response, n, self.method), {columns.start}
        sample, known = self._partial[n]
        if columns.start not in known:
            sample.components[:, columns] = response.in_blocks(sample.X)[:, columns]
            known.add(columns.start)
        return self._joined(sample, self.plain(base).subsample)

    @property
    def whole(self) -> MonteCarlo:
        """All the samples, with a subsample that reaches their extremes."""
        return self.plain(self.n)

    def _first_size(self, statistic: Statistic, columns: slice) -> int:
        """A few extremes decide a far tail, a higher moment, and any moment of a heavy tail."""
        if self.least == self.n or not statistic.quick:
            return self.n
        if statistic.moment and np.isfinite(self._index(self.least, columns)).any():
            return self.n
        return self.least if statistic.tail_probability * self.least >= _TAIL_POINTS else self.n

    def first(self, statistic: Statistic, columns: slice) -> MonteCarlo:
        """The least plain sample that a statistic is read from."""
        return self.plain(self._first_size(statistic, columns))

    def require_unchanged(self) -> None:
        require_unchanged(self.response, self._samples)

    def pilot_share(self, event: Probability, columns: slice) -> float:
        """The event's probability on a small plain sample."""
        pilot = self.plain(min(self.least, FIRST_SAMPLES))
        return float(np.nan_to_num(event.value(pilot.read(event, columns).sample)[0]))

    def is_rare(self, event: Probability, columns: slice) -> bool:
        """Whether the event or its opposite needs importance sampling."""
        pilot, p = self.plain(min(self.least, FIRST_SAMPLES)), self.pilot_share(event, columns)
        bounds, tail = self.response.decoder.bounds, min(p, 1 - p)
        if tail >= RARE or not np.less(
            *event.limits_within(bounds if bounds is None else bounds[:, columns])
        ):
            return False
        return tail * pilot.sample.n < _TAIL_POINTS or _excess(pilot.terms(event, columns)) > 1

    def event_sampler(
        self, event: Probability, columns: slice, opposite: bool = False
    ) -> EventSampler:
        """Of the event, or of its `opposite`. A predicate may change, so it is searched anew."""
        key = event, columns.start, opposite, len(self._events) * event.joint
        if key not in self._events:
            state = LimitState(self.response, Margin(event, opposite), columns)
            size = max(int(self.size * affordable(self.response.computed)), 256)
            admitted = 1 - self.support.moved * (self.response.outside == "redraw")
            own = size, bool(self.support.faults), admitted
            if self.nearby and (known := self.nearby._events.get(key)):
                self._events[key] = EventSampler(
                    state, self.draws, known.found, *own, known.mixture
                )
            else:
                n = self.least if self._often_seen(event, columns, opposite) else self.n
                self._events[key] = EventSampler.of(state, self.draws, n, *own)
        return self._events[key]

    def _often_seen(self, event: Probability, columns: slice, opposite: bool) -> bool:
        """Whether plain points find the event, so that the search for it may be brief.

        The importance density holds a share of plain points, which reach any region that it misses.
        """
        if self.least == self.n:
            return False
        return abs(self.pilot_share(event, columns) - opposite) * self.least >= _SEEN_POINTS

    def importance(self, sampler: EventSampler, n: int, **options: Any) -> MonteCarlo:
        """From `n` samples of an event, with the options of `EventSampler.sample`."""
        n = n if sampler.found.failures else max(n, self.n)
        return self._joined(sampler.sample(n, **options), sampler.subsample, sampler)

    @serial_blas()
    def choose(
        self, statistic: Statistic, columns: slice, asked: Sequence[Statistic] = ()
    ) -> tuple[MonteCarlo, Terms]:
        """The sample that suits a statistic of one chunk of outputs, and its figures there.

        The sample of an event may lack the other outputs. So may any where only figures are
        wanted, of the statistics in `asked`.
        """
        event = statistic if isinstance(statistic, Probability) and self.searching else None
        if event and (own := self.for_event(columns)) is not self:
            return own.choose(event, columns)
        n = self._first_size(statistic, columns)
        make: Callable[[int], MonteCarlo] = partial(self.plain, base=n)
        if asked and _count(columns) == 1 and len(self.response.names) > _SHARED_SAMPLE:
            make = partial(self.of_output, base=n, columns=columns)
        if event and is_unchanged(self.response, self._samples) and self.is_rare(event, columns):
            sampler = self.event_sampler(event, columns, self.pilot_share(event, columns) > 0.5)
            make = partial(self.importance, sampler)
        terms = self.terms(found := make(n), statistic, columns, asked)
        if found.sample.n < self.n and n < self.n and (excess := _excess(terms)) > 1:
            n = int(min(n * 2 ** np.ceil(np.log2(min(excess, self.n)) / _RATE), self.n))
            terms = self.terms(found := make(n), statistic, columns, asked)
        return found.judging(statistic, columns), terms

    def terms(
        self,
        found: MonteCarlo,
        statistic: Statistic,
        columns: slice,
        others: Sequence[Statistic] = (),
    ) -> Terms:
        """Its `terms`. A moment that may not exist has no finite interval."""
        terms, order = found.terms(statistic, columns, others), statistic.moment
        if not order or found.sampler or np.ptp(found.sample.weights):
            return terms
        index = self.tails(columns)
        far = np.where(index < min(order, _UNSETTLED[min(order, 2)]), np.inf, 0.0)
        return replace(
            terms,
            undetermined=terms.undetermined
            + np.array([far if order % 2 else 0 * terms.value, far]),
            diagnostics=[*terms.diagnostics, *tail_diagnostics(terms.names, index, order)],
        )

    def _index(self, n: int, columns: slice) -> Array:
        if (key := (n, columns.start)) not in self._tails or len(self._tails[key]) != _count(
            columns
        ):
            found, parts = self.plain(n), []
            for chunk in found.chunks(columns):
                own = found.outputs(chunk)
                parts.append(self.response.tail_index(own.sample, own.n, chunk))
            self._tails[key] = np.concatenate(parts)
        return self._tails[key]

    def tails(self, columns: slice) -> Array:
        """Each output's tail index. A low one of our surrogate is confirmed on a large sample."""
        index = self._index(self.least, columns)
        if np.isfinite(index).any():
            cheap = self.response.model.fixed and not self.response.decoder.fields
            n = max(self.n, SAMPLES) if cheap and self.searching else self.n
            index = np.where(np.isfinite(index), self._index(n, columns), index)
        return index

    def chunks(self, statistic: Statistic, columns: slice) -> list[slice]:
        """The outputs whose figures are found together."""
        if statistic.joint:
            return [columns]
        if isinstance(statistic, Probability) or self.least < self.n:
            return [slice(j, j + 1) for j in range(columns.start, columns.stop)]
        return list(self.whole.chunks(columns))

    def estimates(self, statistics: Sequence[Statistic], columns: slice) -> list[Estimate]:
        """For each statistic, an entry for each output, or one in all for a `where=`."""
        own = self if _count(columns) <= FEW_OUTPUTS else replace(self, searching=False)
        tasks = [(chunk, k) for k, s in enumerate(statistics) for chunk in self.chunks(s, columns)]
        parts: list[list[Estimate]] = [[] for _ in statistics]
        for chunk, k in sorted(tasks, key=lambda task: task[0].start):
            chosen = self if statistics[k].joint else own
            parts[k].append(chosen.choose(statistics[k], chunk, statistics)[1].estimate())
        return [Estimate.join(each, np.concatenate) for each in parts]

    @serial_blas()
    def screen(self, columns: slice) -> tuple[Array, list[Diagnostic]]:
        """Each output's share of failed samples, and what speaks against its usual figures."""
        first, names = self.plain(self.least), self.response.names[columns]
        failed, tails, far = [], [], []
        for chunk in first.chunks(columns):
            if ((own := first.outputs(chunk)).n == 0).any():
                name = self.response.names[chunk][int(np.argmin(own.n))]
                raise ValueError(self.response.all_missing.format(name=name))
            failed.append(own.failed)
            tails.append(self.tails(chunk))
            part = first.judging(Mean(), chunk)
            far.append(
                np.array(part.subsample.extrapolation(Mean(), chunk)) * (not part.support.faults)
            )
        lost = np.concatenate(failed)
        share, unreached = np.hstack(far)
        return lost, [
            *concerning(first.shared, names),
            *per_output(self.response.no_value, names, lost > 0, 100 * lost),
            *per_output("far_outside", names, share > 0, share, subject="mean"),
            *per_output("no_run_near", names, unreached > 0, subject="mean"),
            *tail_diagnostics(names, np.concatenate(tails), 2),
        ]


def _count(columns: slice) -> int:
    return int(columns.stop - columns.start)


def _excess(terms: Terms) -> float:
    """How many times too large the sampling error is, beside the other errors."""
    found = terms.estimate()
    others = SMALL_SHARE * np.hypot(found.surrogate_error, found.input_error)
    return float(
        np.nan_to_num(np.max(found.sampling_error / np.maximum(others, 1e-300)), nan=np.inf)
    )


def tail_diagnostics(names: Sequence[str], index: Array, order: int) -> list[Diagnostic]:
    """Where a sample's moment of this order does not settle."""
    first = index < _UNSETTLED[1]
    second = (index < _UNSETTLED[2]) & ~first & (order > 1)
    return [
        *per_output("heavy_tails", names, first, index, subject="mean and variance do"),
        *per_output("heavy_tails", names, second, index, subject="variance does"),
    ]


def unsettled(index: Array) -> Array:
    """Where a sample's variance does not settle."""
    return np.asarray(index < _UNSETTLED[2])


def tail_size(statistic: Statistic, n: int) -> int:
    """`n`, or as many more samples as the statistic's tail needs."""
    return int(max(n, 2 ** np.ceil(np.log2(100 / statistic.tail_probability))))


def checked_size(statistic: Statistic, n_samples: Any, usual: int, response: Response) -> int:
    """The user's `n_samples` or the default, for an analysis that keeps all of its rows."""
    most = max(_MOST_VALUES // max(response.width, response.d), 256)
    if statistic.tail_probability * most < _LEAST_TAIL_POINTS:
        raise ValueError(
            f"{statistic.label} lies too far out to sample. Ask for the Probability of passing a "
            "threshold, which gets importance sampling."
        )
    if n_samples is None:
        return min(tail_size(statistic, usual), most)
    if (n := count("n_samples", n_samples, 256)) > most:
        raise ValueError(f"For this model n_samples is limited to {most:,}, got {n:,}.")
    return n
