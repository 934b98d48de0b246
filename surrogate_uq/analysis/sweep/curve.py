"""A statistic with one variable held at a value, for any value."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.signal import find_peaks
from scipy.special import ndtr

from ...core.arrays import Array
from ...core.estimate import Estimate
from ...inputs.categorical import Categorical
from ...inputs.joint import Inputs
from ...sampling.weighted import Weighted
from ..engine.estimator import Estimator
from ..engine.interval import Terms
from ..engine.limit_state import Margin
from ..engine.response import Response
from ..engine.sample import streams
from ..engine.statistics import Probability, Statistic
from ..engine.variables import Variable, variable, with_values

_TAIL = 0.01  # of an unbounded distribution, left out at each end of the range
_SUBSAMPLE = 1024
_SCAN_VALUES, _SCAN_ROWS = 65, 512
_BISECTIONS, _BISECTED = 12, 8  # rounds of the scan, and the most values that each looks around
_MOST_VALUES = 33
# Of the curve's height: how far it may lie from the lines between the values, and the scan's.
_BEND, _SCAN_BEND = 0.03, 0.005


def swept_variable(inputs: Inputs, over: Any, what: str) -> Variable:
    """Refuses an input that cannot be set to a value while the others keep their distribution."""
    found = variable(inputs, over)
    if isinstance(found.marginal, Categorical):
        raise ValueError(
            f"{over!r} is a category, and its labels have no order to sweep along. Compare them "
            "with difference."
        )
    if found.parameter is None and inputs.dependent[found.column]:
        raise ValueError(
            f"{over!r} depends on other inputs, so choosing its value and observing it would give "
            "different curves. To choose it, give inputs | {name: Interval(low, high)}."
        )
    with_values(inputs, {found: float(found.marginal.ppf(0.5))}).require_aleatory(
        f"Apart from {over!r}, {what}"
    )
    return replace(found, name=over)


def range_of(swept: Variable) -> tuple[float, float]:
    """All that the variable can be, or its central 98% where that has no end."""
    low, high = swept.marginal.support()
    if not np.isfinite(high - low):
        low, high = swept.marginal.ppf(np.array([_TAIL, 1 - _TAIL]))
    if not low < high:
        raise ValueError(
            f"{swept.name!r} has one value only. Give it a range: Interval(low, high)."
        )
    return float(low), float(high)


@dataclass(frozen=True)
class Point:
    """The `estimate` has an entry for each output, or one in all for a probability.

    `searched` is the same, but for an event that the search did not find. That is then taken to be
    rarer than the last level of subset simulation: the binomial bound would rule no small level
    out.
    """

    estimate: Estimate
    searched: Estimate


@dataclass(frozen=True)
class StatisticCurve:
    """Of the outputs in `columns`, from `n` samples. Every value gets the same random numbers."""

    response: Response
    statistic: Statistic
    variable: Variable
    columns: slice
    n: int
    _points: dict[float, Point] = field(default_factory=dict, repr=False)

    @property
    def over(self) -> str:
        return self.variable.name

    def held_at(self, value: float) -> Response:
        return self.response.under(with_values(self.response.inputs, {self.variable: value}))

    def at(self, value: float) -> Point:
        if value not in self._points:
            try:
                self._points[value] = self._evaluate(value)
            except ValueError as error:
                error.add_note(f"This happened with {self.over} = {value:.6g}.")
                raise
        return self._points[value]

    def _evaluate(self, value: float) -> Point:
        own = Estimator(self.held_at(value), self.n, self.n, size=_SUBSAMPLE, focus=self.columns)
        return searched_point(own, self.statistic, self.columns)

    def values(self, low: float, high: float, least: int) -> Array:
        """`least` even values, each local extreme, and more where a quick scan bends."""
        scan, marginal = np.linspace(low, high, _SCAN_VALUES), self.variable.marginal
        if marginal.discrete:
            scan = np.unique(marginal.ppf(np.clip(marginal.cdf(scan), 1e-12, 1 - 1e-12)))
            if len(scan) <= _MOST_VALUES:
                return scan
        even = scan[np.linspace(0, len(scan) - 1, least).astype(int)]
        scan, heights = self._scanned(scan, 0 if marginal.discrete else _BISECTIONS)
        peaks = [find_peaks(s * h, prominence=_BEND)[0] for h in heights.T for s in (-1, 1)]
        extremes = np.concatenate(peaks)[:_MOST_VALUES].astype(int)
        kept = np.union1d(np.searchsorted(scan, even), extremes)
        for _ in range(_MOST_VALUES - least):
            lines = np.transpose([np.interp(scan, scan[kept], h[kept]) for h in heights.T])
            if (gaps := abs(heights - lines).max(1)).max() <= _BEND:
                break
            kept = np.union1d(kept, gaps.argmax())
        return np.asarray(scan[kept])

    def _scanned(self, scan: Array, rounds: int) -> tuple[Array, Array]:
        """The values and the curve at them, as shares of each one's range.

        A value that lies off the line through its neighbours gets a new one on each side, so a
        narrow peak is climbed from its flank.
        """
        known: dict[float, Array] = {}
        for left in range(rounds, -1, -1):
            known |= {value: self._rough_value(value) for value in scan if value not in known}
            heights = np.nan_to_num([known[value] for value in scan], posinf=0, neginf=0)
            spans = np.maximum(np.ptp(heights, axis=0), 1e-9 * abs(heights).max(0))
            heights = heights / np.where(spans > 0, spans, 1)
            share = ((scan[1:-1] - scan[:-2]) / (scan[2:] - scan[:-2]))[:, None]
            gaps = abs(heights[1:-1] - (1 - share) * heights[:-2] - share * heights[2:]).max(1)
            worst = 1 + np.argsort(-gaps)[: min((gaps > _SCAN_BEND).sum(), _BISECTED)]
            if not left or not len(worst):
                break
            scan = np.union1d(scan, (scan[worst] + scan[[worst - 1, worst + 1]]) / 2)
        return scan, heights

    @cached_property
    def _unit(self) -> Array:
        return streams(self.response)[0].take(_SCAN_ROWS)

    @np.errstate(all="ignore")
    def _rough_value(self, value: float) -> Array:
        """The curve's shape from a few rows. Cornell's index shows that of a threshold's event."""
        held = self.held_at(value)
        outputs = held.decoder(held.components(held.from_unit(self._unit)), self.columns)
        if not isinstance(self.statistic, Probability) or self.statistic.joint:
            read = self.statistic.read(outputs)
            return self.statistic.value(Weighted.of(read[:, :: -(-read.shape[1] // 12)].T))
        margins = Weighted.of(Margin(self.statistic)(outputs)[None])
        return np.r_[ndtr(-margins.mean / margins.std), np.arcsinh(margins.mean / margins.std)]


def searched_point(own: Estimator, statistic: Statistic, columns: slice) -> Point:
    if not isinstance(statistic, Probability):
        own.screen(columns)  # which refuses an output that has no value at all
        (found,) = own.estimates([statistic], columns)
        return Point(found, found)
    sample, terms = own.choose(statistic, columns)
    if not (sample.sampler and terms.value[0] in (0, 1)) or own.response.inputs.measured:
        return Point(found := terms.estimate(), found)
    levels = sample.sampler.found.descent
    return Point(terms.estimate(), _rarer_than(terms, levels.probability or levels.reached))


def _rarer_than(terms: Terms, bound: float) -> Estimate:
    if bound > 1e-4:
        return terms.estimate()
    own = {"sampling_error": 0.0, "half_widths": None, "undetermined": terms.undetermined + bound}
    return replace(terms, **own).estimate()
