"""The surrogate's draws on a few weighted rows, and how far they move a statistic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.parallel import on_threads, serial_blas, slices
from ...core.progress import working
from ...sampling.weighted import Weighted
from ...surrogates.fields.decoder import Decoder
from .draws import Draws
from .limit_state import Margin
from .response import Response
from .statistics import Probability, Statistic
from .support_policy import Coverage

CHUNK_VALUES = 2**21  # that are held at once
RARE = 0.05  # a tail with less probability is checked on its own, and may get importance sampling
_MOST_FAR = 0.3  # of the cases that decide a figure
_NEAR_EVENT = 0.5  # standard deviations of its margin
_MAGNIFICATIONS = (8.0, 64.0, 512.0)
_MOST_EMPTY = 0.025  # of the draws


@dataclass(frozen=True, kw_only=True)
class Within(Decoder):
    """Gives NaN, and so no weight, where the outputs in `read` lie outside the event."""

    whole: Decoder
    event: Probability
    read: slice

    @staticmethod
    def of(decoder: Decoder, event: Probability, read: slice, m: int) -> "Within":
        bounds = np.outer([-np.inf, np.inf], np.ones(m))
        bounds = bounds if decoder.bounds is None else decoder.bounds.copy()
        if event.where is None:
            bounds[:, read] = bounds[:, read].clip(*event.bounds)
        return Within(
            decoder.fields,
            decoder.n_singles,
            decoder.loads,
            bounds=bounds,
            whole=decoder,
            event=event,
            read=read,
        )

    def __call__(
        self,
        components: Array,
        columns: slice = slice(None),
        errors: Array | None = None,
        draws: Array | None = None,
    ) -> Array:
        inside = self.event.marks(self.whole(components, self.read, errors, draws)) == 1
        return np.where(inside[..., None], self.whole(components, columns, errors, draws), np.nan)


@dataclass(frozen=True, eq=False)
class Subsample:
    """Rows `X`, the model's `components` there, and `weights` that sum to 1.

    The draws are evaluated when first needed. If `extrapolating`, the inputs leave the support, and
    every figure's draws spread with the distance outside; else only those of a figure that rests on
    rows out there.
    """

    draws: Draws
    X: Array
    components: Array
    weights: Array
    decoder: Decoder
    extrapolating: bool
    _errors: dict[tuple[bool, bool], Array] = field(default_factory=dict, repr=False)
    _latest: dict[tuple[int, int, bool], list[tuple[Statistic, Array]]] = field(
        default_factory=dict, repr=False
    )

    @property
    def response(self) -> Response:
        return self.draws.response

    @cached_property
    @np.errstate(all="ignore")
    def coverage(self) -> Coverage:
        return self.response.coverage(self.X)

    @cached_property
    def ratios(self) -> Array:
        """`(n, rows)`: the density of each draw of the inputs over their own; else ones."""
        inputs = self.draws.inputs
        return np.ones((1, len(self.X))) if inputs is None else inputs.ratios(self.X, self.weights)

    def errors(self, extrapolating: bool = False, crashes: bool = True) -> Array:
        """`(n, rows, components)`; see `Response.errors`."""
        crashes = crashes or not (self.response.may_crash and self.coverage.crashing.any())
        key = extrapolating or self.extrapolating, crashes
        if key not in self._errors:
            with serial_blas(), working("Surrogate error"), np.errstate(all="ignore"):
                errors = self.response.errors(self.draws.n, extrapolating=key[0], crashes=key[1])
                self._errors[key] = errors(self.X, self.components)
        return self._errors[key]

    def part(self, rows: slice) -> "Subsample":
        """Some of the rows, with the one kind of draws that was evaluated."""
        weights, (known,) = self.weights[rows], self._errors.values()
        errors = {(self.extrapolating, crashes): known[:, rows] for crashes in (False, True)}
        own = self.X[rows], self.components[rows], weights / weights.sum()
        part = Subsample(self.draws, *own, self.decoder, self.extrapolating, errors)
        vars(part)["coverage"] = Coverage(*(each[rows] for each in vars(self.coverage).values()))
        return part

    def read(self, statistic: Statistic, columns: slice) -> Weighted:
        """The model's sample of what the statistic is taken of."""
        return Weighted.of(statistic.read(self.decoder(self.components, columns)).T, self.weights)

    def limits(self, statistic: Statistic, columns: slice) -> Any:
        """What the statistic cannot pass, given the outputs' bounds."""
        bounds = self.decoder.bounds
        return statistic.limits_within(None if bounds is None else bounds[:, columns])

    def share(self, statistic: Statistic, columns: slice, rows: Array) -> Array:
        """The share of the statistic that rests on the marked `rows`."""
        sample = self.read(statistic, columns)
        reliance = statistic.reliance(sample)
        return sample.average(reliance * rows) / np.maximum(sample.average(reliance), 1e-300)

    def extrapolation(self, statistic: Statistic, columns: slice) -> tuple[Array, Array]:
        """For each figure: the share of it that lies far outside the runs, if that is too large,
        and whether no run comes close to the cases that decide it. A moment may rest on a tail
        too, and any figure on far rows that are not rare."""
        sample, event = self.read(statistic, columns), isinstance(statistic, Probability)
        response, nothing = self.response, np.zeros(len(sample.values))
        tail = event or statistic.tail_probability < RARE
        if response.outside != "use" or not (response.fits or response.stated):
            return nothing, nothing > 0
        checked = tail or statistic.moment == 1 or self.weights @ self.coverage.far > RARE
        if not (checked or statistic.moment):
            return nothing, nothing > 0
        far = self.share(statistic, columns, self.coverage.far) if checked else nothing
        deciding = statistic.reliance(sample)
        if isinstance(statistic, Probability) and not deciding.any():  # the nearest rows decide
            outputs = self.decoder(self.components, columns)
            margins = Margin(statistic, opposite=statistic.value(sample)[0] > 0.5)(outputs)
            deciding = margins[None] <= _NEAR_EVENT * Weighted.of(margins[None], self.weights).std
        unreached = ~((deciding > 0) & ~self.coverage.unreached).any(1)
        if not event:  # a tail of tied values, as at a cap, has no rows beyond its quantile
            unreached &= (deciding > 0).any(1)
        unreached &= tail
        if statistic.moment:
            beyond = sample.average(deciding * self._beyond_runs(sample.values))
            unreached = beyond > _MOST_FAR * sample.average(deciding)
        return far * (far > _MOST_FAR), unreached & (far <= _MOST_FAR) & bool(response.fits)

    def _beyond_runs(self, values: Array) -> Array:
        """Which `values` `(figures, rows)` pass those of all rows that a run comes close to."""
        reached = values[:, ~self.coverage.unreached]
        low, high = reached.min(1, initial=np.inf), reached.max(1, initial=-np.inf)
        return np.asarray((values < low[:, None]) | (values > high[:, None]))

    def is_extrapolated(self, statistic: Statistic, columns: slice) -> bool:
        """Whether any figure has either fault of `extrapolation`."""
        return bool(np.any(self.extrapolation(statistic, columns)))

    def outputs(self, columns: slice, errors: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For a few rows at a time: the model's `(1, rows, m)` and the draws' `(n, rows, m)`."""
        m = self.decoder(self.components[:1], columns).shape[1]
        for rows in slices(len(self.X), len(errors) * m):
            own = self.components[rows]
            yield (
                rows,
                self.decoder(own, columns)[None],
                self.decoder(own, columns, errors[:, rows]),
            )

    def _stand_ins(self, errors: Array) -> tuple[Array, float]:
        """The draws to use, and the share in which the event that is given never occurs."""
        if not isinstance(within := self.decoder, Within):
            return np.arange(len(errors)), 0.0
        blocks = self.outputs(slice(within.read.start, within.read.start + 1), errors)
        occurs = np.any([np.isfinite(drawn).any((1, 2)) for _, _, drawn in blocks], axis=0)
        return stand_ins(occurs, self.response.rng(3)), float(1 - occurs.mean())

    def diagnostics(self) -> list[Diagnostic]:
        inputs = self.draws.inputs
        found = inputs.diagnostics(self.X, self.weights, self.ratios) if inputs else []
        if isinstance(self.decoder, Within) and self.response.fits:
            found += uncertain_event(self._stand_ins(self.errors())[1])
        return found

    def deviations(
        self,
        statistic: Statistic,
        columns: slice,
        far: bool = False,
        others: Sequence[Statistic] = (),
    ) -> Array | None:
        """`(n, figures)`: each draw's statistic less the model's, both under that draw of the
        inputs.

        None for an exact model, and NaN where its error is unknown. Those of the quick `others` are
        found too and kept, so that the draws are decoded and sorted once.
        """
        if not self.response.fits:
            return None if self.response.exact else np.full((1, 1), np.nan)
        for known, found in self._latest.get(key := (columns.start, columns.stop, far), ()):
            if known is statistic:
                return found
        weights = self.weights * self.draws.resampling(len(self.X)) * self.ratios
        if isinstance(statistic, Probability):
            return self._event_deviations(statistic, columns, far, weights)[:, None]
        cheap = (each for each in others if each.quick and not isinstance(each, Probability))
        wanted = [statistic, *(each for each in cheap if each is not statistic)]
        found = self._deviations(wanted, columns, far, weights)
        for stale in [each for each in self._latest if each[:2] != key[:2]]:
            del self._latest[stale]
        self._latest.setdefault(key, []).extend(zip(wanted, found))
        return np.asarray(found[0])

    def _deviations(
        self, statistics: list[Statistic], columns: slice, far: bool, weights: Array
    ) -> Array:
        """`(statistics, n, outputs)`. The model is taken under each row of `weights`."""
        own, errors = self.decoder(self.components, columns), self.errors(far)
        used, empty = self._stand_ins(errors)
        errors = errors[used] if empty else errors

        def values(block: tuple[bool, slice]) -> Array:
            drawn, which = block
            if drawn:
                Y = self.decoder(self.components, columns, errors[which], used[which])
            else:
                Y = np.broadcast_to(own, (len(weights[which]), *own.shape))
            each = weights[which].repeat(own.shape[1], axis=0) if len(weights) > 1 else weights
            sample = Weighted.of(Y.swapaxes(1, 2).reshape(-1, len(own)), each)
            return np.array([statistic.value(sample) for statistic in statistics])

        blocks = [(False, which) for which in slices(len(weights), 2 * own.size)]
        blocks += [(True, which) for which in slices(len(errors), 2 * own.size)]
        found = np.hstack(on_threads(values, blocks, self.response.n_jobs))
        found = found.reshape(len(statistics), len(weights) + len(errors), -1)
        return np.asarray(found[:, len(weights) :] - found[:, : len(weights)])

    def marks(self, event: Probability, columns: slice, far: bool) -> tuple[Array, Array]:
        """Whether the event holds for the model `(1, rows)`, and for each draw `(n, rows)`."""
        errors = self.errors(far, crashes=False)
        marks = [(event.marks(own), event.marks(Y)) for _, own, Y in self.outputs(columns, errors)]
        own, drawn = map(np.hstack, zip(*marks))
        return own, drawn[self._stand_ins(errors)[0]]

    def _event_deviations(
        self, event: Probability, columns: slice, far: bool, weights: Array
    ) -> Array:
        """Where the simulator crashes the event is not known at all, and the draws leave that out.

        A draw whose boundary passes between the same rows as the model's seems to change nothing. A
        small change is linear in the error, so the error is magnified until rows change sides.
        """
        (own, drawn), known = self.marks(event, columns, far), 1 - self.coverage.crashing
        weights = np.broadcast_to(weights * known, drawn.shape)
        before, after = (
            Weighted.of(np.broadcast_to(m, drawn.shape), weights).mean for m in (own, drawn)
        )
        deviations = np.nan_to_num(after - before) * (self.weights @ known)
        rarer = self.weights[own[0] == (np.nanmean(before) < 0.5)]
        if not rarer.sum():  # no boundary to move
            return np.asarray(deviations)
        grain = rarer @ rarer / rarer.sum()  # the probability that a typical row stands for
        changed = (np.fmax(drawn, -1) != np.fmax(own, -1)) @ self.weights  # NaN counts as -1
        still = np.flatnonzero(changed < grain)
        for factor in _MAGNIFICATIONS:
            if not len(still):
                break
            net, gross = np.zeros((2, len(still)))
            for rows, model, Y in self.outputs(columns, self.errors(far, crashes=False)[still]):
                flips = event.marks(model + factor * (Y - model)) - own[:, rows]
                flips[np.isnan(flips)] = 0
                net += (flips * weights[still, rows]).sum(1)
                gross += abs(flips) @ self.weights[rows]
            net /= factor * (weights[still] @ np.isfinite(own[0])) / (self.weights @ known)
            seen = gross >= grain
            # By the rule of three, the rows would have shown a larger change.
            deviations[still[seen]] = net[seen].clip(-3 * grain, 3 * grain)
            still = still[~seen]
        return np.asarray(deviations)


def stand_ins(occurs: Array, rng: np.random.Generator) -> Array:
    """For each draw, itself or another in which the event `occurs`.

    A draw without the event has no figure given it, and nothing that drives it.
    """
    own = np.arange(len(occurs))
    return np.where(occurs, own, rng.choice(own[occurs], len(own))) if occurs.any() else own


def uncertain_event(empty: float) -> list[Diagnostic]:
    return [Diagnostic("event_uncertain", share=empty)] * bool(empty > _MOST_EMPTY)
