"""A statistic with one input held at a value, for any value."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.alarms import Alarms, ExtrapolationWarning, TrustWarning, whichever_outputs
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...inputs.categorical import Categorical
from ...inputs.joint import Inputs
from ...inputs.law import Law
from ...inputs.tabulated import constant
from ...sampling.stream import REPLICATES, Stream
from ...sampling.weighted import Weighted, thin_rows
from ..engine.estimator import Estimator, Terms, effort
from ..engine.input_draws import law_alarms
from ..engine.response import Response
from ..engine.statistics import Probability, Statistic
from ..engine.support_check import SupportCheck
from ..engine.tails import may_not_exist, tail_alarms
from ..propagation.additions import Additions
from ..propagation.evidence import Evidence
from ..propagation.request import RARE
from ..propagation.screening import failure_alarms, screen, unbounded
from ..reliability.failure import Assessment, Effort, assess
from ..reliability.limit_state import LimitState

_TAIL = 0.01  # of an unbounded distribution, left out at each end of the range
_PROBE = 1024
_FAR = 0.25  # of `Support.excess`; the ends of a range always lie a little outside a design
_SCAN_VALUES, _SCAN_ROWS = 65, 1024
_MOST_VALUES = 33
_BEND = 0.03  # of the curve's height: how far it may lie from the lines between the values


def with_law(inputs: Inputs, name: str, law: Law) -> Inputs:
    """The inputs with another law for one that depends on no other."""
    other = copy(inputs)
    other.laws = [law if own == name else kept for own, kept in zip(inputs.names, inputs.laws)]
    return other


def check_swept(inputs: Inputs, over: Any, what: str) -> None:
    """Refuse an input that cannot be set to a value while the others keep their distribution."""
    if over not in inputs.names:
        raise ValueError(f"over={over!r} is not an input; the inputs are {inputs.names[:20]}.")
    if isinstance(inputs[over], Categorical):
        raise ValueError(
            f"{over!r} is a category, and its labels lie on no axis. Compare them with difference."
        )
    if inputs.dependent[inputs.names.index(over)]:
        raise ValueError(
            f"{over!r} depends on other inputs, so choosing its value and observing it would give "
            "different curves. To choose it, give inputs | {name: Interval(low, high)}."
        )
    with_law(inputs, over, constant(0.0)).require_aleatory(f"Apart from {over!r}, {what}")


def range_of(inputs: Inputs, over: str) -> tuple[float, float]:
    """All that the input can be, or its central 98% where that has no end."""
    low, high = inputs[over].support()
    if not np.isfinite(high - low):
        low, high = inputs[over].ppf(np.array([_TAIL, 1 - _TAIL]))
    if not low < high:
        raise ValueError(f"{over!r} has one value only. Give it a range: Interval(low, high).")
    return float(low), float(high)


@dataclass(frozen=True)
class Point:
    """The `estimate` has an entry for each output, or one in all for a probability."""

    estimate: Estimate
    alarms: Alarms


@dataclass(frozen=True)
class Curve:
    """Every value gets the same random numbers, and the same result whenever it is asked for.

    `n` is the size of each value's sample, and `support` the check of the whole range. A
    probability `near_one` gets importance sampling only on request, as few questions turn on it.
    """

    response: Response
    statistic: Statistic
    over: str
    output: str | int | None
    support: SupportCheck
    n: int
    seed: int
    include_noise: bool = False
    near_one: bool = False
    _points: dict[float, Point] = field(default_factory=dict, repr=False)

    def for_level(self, level: float) -> "Curve":
        """The curve, as accurate as finding this level needs."""
        likely = isinstance(self.statistic, Probability) and level > 1 - RARE
        return self._near_one if likely else self

    @cached_property
    def _near_one(self) -> "Curve":
        return replace(self, near_one=True, _points={})

    def held_at(self, value: float) -> Response:
        """The model, with the swept input a constant."""
        other = copy(self.response)
        other.inputs = with_law(self.response.inputs, self.over, constant(float(value)))
        return other

    def alarms(self, columns: slice) -> list[TrustWarning]:
        """What speaks against the curve at any value."""
        estimator = Estimator.of(self.response, self.support, self._rng(3))
        return [*estimator.alarms(columns), *self._additions.alarms()]

    @cached_property
    def _additions(self) -> Additions:
        return Additions.of(self.response, self.include_noise, None)

    def too_rare(self, figure: float) -> list[str]:
        """A caution, if this point of the curve is a rarer event than the inputs can give."""
        rarest = max(law.rarest for law in self.response.inputs.laws)
        if not isinstance(self.statistic, Probability) or figure >= rarest:
            return []
        return [
            "A posterior among the inputs gives probabilities only down to "
            f"{rarest:.0e}. Use the curve only above that."
        ]

    def at(self, value: float) -> Point:
        if value not in self._points:
            try:
                self._points[value] = self._evaluate(value)
            except ValueError as error:
                error.add_note(f"This happened with {self.over} = {value:.6g}.")
                raise
        return self._points[value]

    def values(self, low: float, high: float, least: int) -> Array:
        """`least` even values, and more where a quick scan of the model bends between them."""
        scan = np.linspace(low, high, _SCAN_VALUES)
        if (law := self.response.inputs[self.over]).discrete:
            scan = np.unique(law.ppf(np.clip(law.cdf(scan), 1e-12, 1 - 1e-12)))
            if len(scan) <= _MOST_VALUES:
                return scan
        heights = np.nan_to_num([self._sketch(value) for value in scan], posinf=0, neginf=0)
        spans = np.maximum(np.ptp(heights, axis=0), 1e-9 * abs(heights).max(0))
        heights = heights / np.where(spans > 0, spans, 1)
        kept = np.linspace(0, len(scan) - 1, least).astype(int)
        while len(kept) < _MOST_VALUES:
            lines = np.transpose([np.interp(scan, scan[kept], h[kept]) for h in heights.T])
            if (gaps := abs(heights - lines).max(1)).max() <= _BEND:
                break
            kept = np.union1d(kept, gaps.argmax())
        return np.asarray(scan[kept])

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    @cached_property
    def _sample(self) -> Array:
        inputs, size = self.response.inputs, -(-self.n // REPLICATES)
        streams = (Stream("sobol", len(inputs), rng) for rng in self._rng(0).spawn(REPLICATES))
        return inputs.from_unit(np.vstack([stream.take(size) for stream in streams]))

    def rows(self, value: Array | float, n: int | None = None) -> Array:
        """The first `n` rows of the sample, with the swept input at this value."""
        X = self._sample[:n].copy()
        X[:, self.response.inputs.names.index(self.over)] = value
        return X

    def _state(self, response: Response) -> LimitState:
        assert isinstance(self.statistic, Probability)
        return LimitState(response, self.statistic, self.output, self._rng(1))

    @cached_property
    def _columns(self) -> slice:
        """The outputs that the statistic reads."""
        if isinstance(self.statistic, Probability):
            return self._state(self.response).columns
        return slice(None)

    @np.errstate(all="ignore")
    def _sketch(self, value: float) -> Array:
        """The curve's shape from a few rows. Cornell's index shows that of a rare event."""
        outputs = self.response(self.rows(value, _SCAN_ROWS))
        if not isinstance(self.statistic, Probability):
            return self.statistic.value(Weighted.of(outputs[:, :: -(-outputs.shape[1] // 12)].T))
        state = self._state(self.response)
        if self.statistic.where is not None:
            return np.array([state.fails(outputs).mean()])
        margins = Weighted.of(state.of_outputs(outputs)[None])
        return np.r_[margins.average(margins.values < 0), np.arcsinh(margins.mean / margins.std)]

    def _evaluate(self, value: float) -> Point:
        response, X = self.held_at(value), self.rows(value)
        # Importance sampling moves the inputs only, and noise may cause failure by itself.
        if isinstance(self.statistic, Probability) and not self.include_noise:
            state = self._state(response)
            share = state.fails(response(X[:_SCAN_ROWS])).mean()
            if share < RARE:
                return self._rare(state, opposite=False)
            if share > 1 - RARE and self.near_one:
                state = LimitState(response, self.statistic.opposite(), self.output, state.rng)
                return self._rare(state, opposite=True)
        return self._plain(response, X)

    def _plain(self, response: Response, X: Array) -> Point:
        m, additions = len(response.names), self._additions
        components, scores = additions(X, response.in_blocks(X), self._rng(4))
        columns = range(m)[self._columns]
        leading = (
            components if response.decoder.matrix is not None else components[:, self._columns]
        )
        rows, weights = thin_rows(leading[:, :6], max(int(_PROBE * effort(m)), 256), self._rng(2))
        far = self._far(X[:256])
        estimator = Estimator.of(response, self.support, self._rng(3))
        estimator = replace(estimator, extrapolating=estimator.extrapolating or far)
        evidence = Evidence.of(estimator, X, components, rows, weights)
        part = replace(evidence.part, probe_scores=scores[rows])
        evidence = replace(evidence, probe=additions.probed(evidence.probe, part, self._rng(5)))
        failed, tails = screen(evidence, response.names)
        chunks = (
            [self._columns] if isinstance(self.statistic, Probability) else evidence.chunks(columns)
        )
        parts = [evidence.estimate(self.statistic, slice(*c.indices(m)[:2])) for c in chunks]
        figure = Estimate.join(parts, np.concatenate)
        if self.statistic.moment:
            figure = unbounded(figure, may_not_exist(tails, self.statistic.moment), self.statistic)
        else:
            tails = np.full(m, np.inf)
        text = "Most samples lie far outside the runs, so the model extrapolates. Add runs there."
        shared = [*[ExtrapolationWarning(text)] * far, *evidence.probe.alarms()]
        return Point(figure, partial(_plain_alarms, shared, response.names, failed, tails))

    def _far(self, X: Array) -> bool:
        """Whether most of the rows lie well outside the runs."""
        support = self.response.support
        return support is not None and bool(np.median(support.excess(self.response.view(X))) > _FAR)

    def _rare(self, state: LimitState, *, opposite: bool) -> Point:
        found = assess(state, self._rng(2), Effort(self.n, 256 if state.d < 12 else 1024, 2, 512))
        assert found.terms
        terms = found.terms if state.inputs.measured else _bounded_by_descent(found, found.terms)
        figure = (terms.complement() if opposite else terms).estimate()
        general = set(map(str, law_alarms(state.inputs)))  # the curve sounds these once
        own = [alarm for alarm in found.alarms if str(alarm) not in general]
        return Point(Estimate.join([figure]), partial(whichever_outputs, own))


def _bounded_by_descent(found: Assessment, terms: Terms) -> Terms:
    """Where no failure is found, it is rarer than the last level of subset simulation.

    The binomial bound of the plain sample is far higher, and would rule no small level out.
    """
    if terms.value or not found.found or np.isnan(found.estimate.high):
        return terms
    if (reached := found.found.descent.probability or found.found.descent.reached) > 1e-4:
        return terms
    shifts = found.disagreement.shifts if found.disagreement else None
    room = (0, reached + found.blind[1])
    return Terms(0.0, 0.0, shifts, None, lambda z: (0.0, 0.0), (0, 1), room)


def _plain_alarms(
    shared: list[TrustWarning], names: list[str], failed: Array, tails: Array, columns: slice
) -> list[TrustWarning]:
    return [
        *shared,
        *failure_alarms(failed[columns]),
        *tail_alarms(names[columns], tails[columns]),
    ]
