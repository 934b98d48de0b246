"""The one way from a sample and the draws to a figure and its errors; see `docs/intervals.md`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic, per_output
from ...core.estimate import Z95
from ...core.outputs.numbered import fields_among, scalars_among
from ...sampling.stream import REPLICATES
from ...sampling.weighted import Weighted, thin_to_prefix
from .importance import EventSampler
from .inferred_sign import SignCheck
from .input_draws import Reweighting
from .interval import Terms, proportional, standard_error
from .replicates import Replicated
from .response import Response
from .sample import Sample
from .shared_diagnostics import NEGLIGIBLE_FAILURES, SharedDiagnostics, read_among
from .statistics import FEW, ExpectedShortfall, Probability, Quantile, Statistic
from .subsample import CHUNK_VALUES, RARE, Subsample, Within
from .support_check import SupportCheck, check_support

_REWEIGHTED_ROWS = 2**14  # for the draws of measured inputs, which cost no run of the model
_FAR_ROWS, _WIDENING = 1024, 3.0  # which reach about nine standard deviations


@dataclass(frozen=True, eq=False)
class MonteCarlo:
    """A `sample` of the model gives each value, and the draws on a `subsample` give its error.

    `sampler` is that of an event, if one drew them. `shared` are the diagnostics of all figures.
    """

    sample: Sample
    subsample: Subsample
    support: SupportCheck
    shared: list[Diagnostic]
    sampler: EventSampler | None = None
    mass: float = 1.0  # the probability of the event that is given, if any
    _latest: dict[tuple[int, int], Replicated] = field(default_factory=dict, repr=False)
    _parts: dict[object, "MonteCarlo"] = field(default_factory=dict, init=False, repr=False)

    @property
    def response(self) -> Response:
        return self.subsample.response

    def chunks(self, columns: slice) -> Iterator[slice]:
        """Columns of the same surrogates, so few at a time that their samples stay small."""
        step = max(CHUNK_VALUES // max(len((self.sample.marginals or self.sample).X), 1), 1)
        changes = columns.start + 1 + np.flatnonzero(np.diff(self._uses[:, columns]).any(0))
        for first, stop in pairwise([columns.start, *changes.tolist(), columns.stop]):
            for start in range(first, stop, step):
                yield slice(start, min(start + step, stop))

    @cached_property
    def _uses(self) -> Array:
        return self.response.uses(self.subsample.X)

    @np.errstate(all="ignore")
    def judging(self, statistic: Statistic, columns: slice) -> "MonteCarlo":
        """With the support and the crashes of only the surrogates that this figure depends on."""
        if self._uses.all() and not self.support.outputs:
            return self
        rows, names = self.subsample, self.response.names
        read = read_among(rows, statistic, columns, names[columns])
        used, support = self._uses[:, np.isin(names, read)].any(1), self.support.concerning(read)
        far = rows.extrapolating and bool(support.faults)
        if isinstance(rows.decoder, Within):  # the event decides which rows count
            used, far = used | self._uses[:, rows.decoder.read].any(1), rows.extrapolating
        unused = tuple(np.flatnonzero(~used).tolist())
        if (key := (unused, bool(support.faults))) not in self._parts:
            own = replace(rows, extrapolating=far, _latest={})  # it shares the evaluated draws
            vars(own)["coverage"] = self.response.coverage(rows.X, unused=unused)
            if far != rows.extrapolating:  # a function may give other values later
                _ = own.errors(), own.errors(crashes=False)
            self._parts[key] = replace(self, subsample=own, support=support)
            vars(self._parts[key])["_uses"] = np.ones_like(self._uses)
        return self._parts[key]

    def _values(
        self, statistic: Statistic, columns: slice, rows: Sample, move: Array | float = 0
    ) -> Array:
        """`(figures, rows)`: what the statistic is taken of, with the outputs moved by so much."""
        values = len(rows.X) * (columns.stop - columns.start)
        blocks = np.array_split(rows.components, values // CHUNK_VALUES + 1)
        decoder = self.subsample.decoder
        return np.hstack([statistic.read(decoder(block, columns) + move).T for block in blocks])

    def outputs(self, columns: slice) -> Replicated:
        """Keeps the last chunk's samples, so that several statistics sort them once."""
        if (found := self._latest.get(key := (columns.start, columns.stop))) is None:
            rows = self.sample.marginals or self.sample
            found = Replicated.of(self.subsample.decoder(rows.components, columns).T, rows)
            self._latest.clear()
            self._latest[key] = found
        return found

    def read(self, statistic: Statistic, columns: slice) -> Replicated:
        """The samples that a statistic is taken of: the outputs, or the marks of a `where=`."""
        if not statistic.joint:
            return self.outputs(columns)
        return Replicated.of(self._values(statistic, columns, self.sample), self.sample)

    def terms(
        self, statistic: Statistic, columns: slice, others: Sequence[Statistic] = ()
    ) -> Terms:
        """A figure for each column, or one in all for a `where=`. A threshold takes one column.

        The `others` are the statistics that will be asked next of the same columns.
        """
        if (part := self.judging(statistic, columns)) is not self:
            return part.terms(statistic, columns, others)
        own, rows = self.read(statistic, columns), self.subsample
        value, error, half_widths = own.measure(statistic)
        limits = rows.limits(statistic, columns)
        far, unreached = rows.extrapolation(statistic, columns)
        far, unreached = (each * np.less(*limits) for each in (far, unreached))
        of_inputs = self.input_deviations(statistic, columns, value)
        outside = (far > 0) | unreached
        deviations = rows.deviations(statistic, columns, bool(outside.all()), others)
        if deviations is not None and outside.any() and not outside.all():
            deviations = np.where(
                outside, np.asarray(rows.deviations(statistic, columns, True, others)), deviations
            )
        unknown = self.unknown(statistic, columns, own, value) + self._bounded(
            statistic, columns, own
        )
        lost = np.zeros(len(value))
        if isinstance(statistic, Probability):
            unknown += statistic.without(own.sample, value, self.response.unseen[columns].min())
            if rows.draws.inputs and value[0] in (0, 1):  # no weight can move an event without rows
                unknown += np.array(half_widths(Z95)) * self._beyond_sample(columns)
            if deviations is not None:
                hits = statistic.holds(rows.read(statistic, columns).values[0])
                weights = rows.weights * rows.ratios
                whole = value + (0 if of_inputs is None else of_inputs)
                deviations = proportional(
                    deviations, whole, (weights @ hits / weights.sum(1))[:, None]
                )
        else:
            lost = self._lost_in_draws(statistic, columns, bool(outside.all())) * (own.failed == 0)
        if lost.any():
            unknown += statistic.without(own.sample, value, lost)
        names = self.names(statistic, columns)
        subject = "the probability" if statistic.joint else statistic.label
        found = self._diagnostics(statistic, columns, own, value)
        if (
            isinstance(statistic, Probability)
            and (sign := self._sign_check)
            and sign.decides(statistic, columns)
        ):
            unknown += sign.undetermined(statistic, columns)
            limits = sign.free.limits(statistic, columns)
            found += per_output("inferred_sign", names, np.ones(1))
        if not isinstance(statistic, Quantile):  # whose interval allows for any value there
            found += per_output("no_value_in_draws", names, lost > 0, 100 * lost)
        if (tied := self._tied(statistic, columns, own, deviations)).any():
            found += per_output("all_tied", names, tied, samples=int(own.n.max()))
        if not self.support.faults:  # which says as much of every figure
            found += per_output("far_outside", names, far > 0, far, subject=subject)
            found += per_output("no_run_near", names, unreached, subject=subject)
        return Terms(
            value, error, deviations, of_inputs, half_widths, limits, unknown, names, found
        )

    def names(self, statistic: Statistic, columns: slice) -> list[str]:
        """Of each figure: the outputs, or the event of a `where=`."""
        if isinstance(statistic, Probability) and statistic.joint:
            return [statistic.describe()]
        return self.response.names[columns]

    def unknown(self, statistic: Statistic, columns: slice, own: Replicated, value: Array) -> Array:
        """`(2, figures)`: how far down and up the rows without an output may move each figure."""
        unknown = np.zeros((2, len(value)))
        if own.failed.any():
            unknown += statistic.without(own.sample, value, own.failed)
        if isinstance(statistic, Probability) and self.response.outside != "redraw":
            rows, crashing = (
                self.subsample.read(statistic, columns),
                self.subsample.coverage.crashing,
            )
            hits = statistic.holds(rows.values)
            unknown += [rows.average(hits * crashing), rows.average(~hits * crashing)]
        return unknown

    def _tied(
        self, statistic: Statistic, columns: slice, own: Replicated, deviations: Array | None
    ) -> Array:
        """Where an average has no error only because its samples and draws are all alike, though
        the output differs far out in the inputs' tails. A point of a curve is exempt.
        """
        averages = statistic.moment in (1, 2) or isinstance(statistic, ExpectedShortfall)
        if not averages or len(own.starts) == 1:
            return np.zeros(1, bool)
        values = own.sample.values
        tied = (np.ptp(values, axis=1) == 0) & (
            deviations is None or standard_error(deviations) == 0
        )
        if tied.any():
            names, fields = self.response.names, self.response.layout.fields
            scalars = scalars_among(len(names), fields_among(names, fields))
            tied &= np.isin(np.arange(columns.start, columns.stop), scalars)
        if tied.any():
            tied &= (abs(self.subsample.decoder(self._far_out, columns) - values[:, 0]) > 0).any(0)
        return np.asarray(tied)

    @cached_property
    @np.errstate(all="ignore")
    def _far_out(self) -> Array:
        """The components on a sample whose normal scores are widened."""
        response, n = self.response, min(self.sample.n // 4, _FAR_ROWS) + 1
        scores = _WIDENING * response.rng(20).standard_normal((n, response.d))
        return response.in_blocks(response.from_normal(scores))

    def _lost_in_draws(self, statistic: Statistic, columns: slice, far: bool) -> Array:
        """The 97.5% quantile, over the draws, of the probability that only they lack a value."""
        rows = self.subsample
        if self.response.surrogate is not None or not self.response.fits or rows.decoder.fields:
            return np.zeros(columns.stop - columns.start)
        weights = np.nan_to_num(rows.read(statistic, columns).weights.T)
        shares = (weights * ~np.isfinite(rows.errors(far)[..., columns])).sum(1)
        return np.asarray(np.quantile(shares, ndtr(Z95), axis=0).clip(max=1 - 1e-9))

    def _bounded(self, statistic: Statistic, columns: slice, own: Replicated) -> Array | float:
        """The same for a `model_error` that is an interval."""
        if (
            self.response.model_error is None
            or not (bound := self.response.additions.bound[columns]).any()
        ):
            return 0.0
        if not statistic.joint:
            return np.array(statistic.within(own.sample, statistic.value(own.sample), bound))
        # A row is undetermined if any shift within the bound changes its mark.
        shifts = np.linspace(-1, 1, 9)
        moved = np.vstack(
            [self._values(statistic, columns, self.sample, s * bound) for s in shifts]
        )
        extremes = Weighted.of(np.array([moved.min(0), moved.max(0)]), self.sample.weights).mean
        return np.asarray(abs(extremes[:, None] - own.sample.mean))

    def _beyond_sample(self, columns: slice) -> float:
        """How much more probability a draw of the inputs may have past the outermost rows."""
        rows = self.subsample
        outermost = np.argsort(rows.decoder(rows.components, columns), axis=0)[[0, -1]]
        return max(float(np.quantile(rows.ratios[:, outermost], ndtr(Z95), axis=0).max()) - 1, 0.0)

    @cached_property
    def _reweighted(self) -> tuple[Sample, Reweighting] | None:
        """The rows that the draws of measured inputs weigh anew; None without any."""
        if (draws := self.subsample.draws.inputs) is None:
            return None
        rows, size = self.sample, min(_REWEIGHTED_ROWS, 4 * len(self.subsample.X))
        if not np.ptp(rows.weights) and len(rows.X) > size:
            parts = []
            for own in np.split(np.arange(len(rows.X)), rows.starts[1:]):
                kept, weights = thin_to_prefix(rows.components[own, :6], size // REPLICATES)
                parts.append(replace(rows[own[kept]], weights=weights))
            rows = Sample.joined(parts)
        return rows, Reweighting(draws, rows.X, rows.weights, self.mass)

    def input_deviations(self, statistic: Statistic, columns: slice, value: Array) -> Array | None:
        if self._reweighted is None:
            return None
        rows, weighting = self._reweighted
        return weighting.deviations(statistic, self._values(statistic, columns, rows), value)

    def input_errors(self, statistic: Statistic, columns: slice) -> dict[str, float]:
        """The standard error of one figure that each measured input gives by itself."""
        if self._reweighted is None:
            return {}
        (rows, weighting), value = (
            self._reweighted,
            statistic.value(self.read(statistic, columns).sample),
        )
        errors = weighting.errors(statistic, self._values(statistic, columns, rows), value)
        return {name: error.item() for name, error in errors.items()}

    @cached_property
    def _sign_check(self) -> SignCheck | None:
        return SignCheck.of(self.subsample)

    def _diagnostics(
        self, statistic: Statistic, columns: slice, own: Replicated, value: Array
    ) -> list[Diagnostic]:
        names, tail, found = self.names(statistic, columns), statistic.tail_probability, []
        failing = own.failed > 0
        if isinstance(statistic, Probability):
            tail = min(value[0], 1 - value[0])
            failing = own.failed > NEGLIGIBLE_FAILURES * tail
        found += per_output(self.response.no_value, names, failing, 100 * own.failed)
        if own.single is not None and (size := own.effective_size(statistic).min()) < FEW:
            found.append(Diagnostic("uneven_weights", size=size))
        if rarest := {
            name: marginal.rarest
            for name, marginal in self.response.inputs.items()
            if tail < marginal.rarest
        }:
            found.append(
                Diagnostic("rarer_than_inputs", names=[*rarest], rarest=max(rarest.values()))
            )
        if tail < RARE and self.support.moved and not self.support.faults:
            found.append(
                Diagnostic("altered_tail", policy=self.support.policy, moved=self.support.moved)
            )
        return [*self._shared.of(statistic, columns, tail), *found]

    @cached_property
    def _shared(self) -> SharedDiagnostics:
        return SharedDiagnostics(self.shared, self.subsample, self.mass)

    def within(self, event: Probability, columns: slice) -> Sample:
        """The rows of the sample that lie in the event."""
        return self.sample[event.holds(self._values(event, columns, self.sample)[0])]

    def event_support(self, event: Probability, columns: slice) -> SupportCheck:
        """The event's rows against the support. Lying at its edge, as they must, is no fault."""
        if not len((rows := self.within(event, columns)).X):
            return self.support
        found = replace(
            check_support(self.response, rows.X, rows.weights), moved=self.support.moved
        )
        if self.judging(event, columns).subsample.extrapolation(event, columns)[0].any():
            return found
        return replace(found, faults=self.support.faults, outputs=self.support.outputs)
