"""The value of one input at which a statistic meets a level, as a target."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ...analysis.engine.statistics import Probability, Statistic
from ...analysis.sweep.curve import StatisticCurve, range_of, swept_variable
from ...analysis.sweep.inversion import (
    Inversion,
    Trace,
    along_input,
    check_level,
    not_one_crossing,
)
from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate
from ...inputs.joint import Inputs
from .sites import NEAR

_HIGHEST = 0.999  # beyond this, plain samples of the opposite event are too few to place runs by


@dataclass(frozen=True)
class Crossing:
    """A target of `refine` and `suggest`: the value of an input at which a statistic meets a level.

    Parameters
    ----------
    statistic
        `Probability(...)`, `Quantile(p)`, `Mean()` and the like.
    over : str
        The input that is sought. It is an `Interval`, has one as a parameter, or has a
        distribution; see `sweep`.
    level : float

    Examples
    --------
    >>> from surrogate_uq import Probability
    >>> Crossing(Probability(below=0), over="thickness", level=1e-3).label
    'thickness for P(< 0) = 0.001'
    """

    statistic: Statistic
    _: KW_ONLY
    over: str
    level: float

    def __post_init__(self) -> None:
        if not isinstance(self.statistic, Statistic):
            raise TypeError(
                "Crossing needs a statistic such as Mean() or Probability(below=0), "
                f"got {self.statistic!r}."
            )
        level = check_level(self.statistic, self.level)
        if isinstance(self.statistic, Probability) and level > _HIGHEST:
            raise ValueError(
                f"Crossing takes a probability of at most {_HIGHEST}, got {level:.10g}. Give the "
                f"Probability of the opposite event, failure, with level={1 - level:.6g}."
            )

    @property
    def label(self) -> str:
        return f"{self.over} for {self.statistic.label} = {self.level:.10g}"

    def check(self, inputs: Inputs, what: str) -> None:
        """Refuse inputs among which the value cannot be sought.

        Parameters
        ----------
        inputs : Inputs
        what : str
            The name of what seeks it, for the error message.
        """
        range_of(variable := swept_variable(inputs, self.over, what))
        if variable.marginal.discrete:
            raise ValueError(
                f"{self.over!r} is discrete, so the statistic steps over the level. Compare its "
                "values with sweep, or give it an Interval if the simulator takes any number."
            )


@dataclass(frozen=True)
class Root:
    """Where a surrogate's curve meets the level, or else comes nearest to it.

    `obstacle` says why there is no one crossing, once the band leaves no doubt of that.
    """

    trace: Trace
    level: float
    estimate: Estimate
    diagnostics: list[Diagnostic]
    obstacle: str = ""

    @staticmethod
    def of(curve: StatisticCurve, level: float, least: int, close: float) -> "Root":
        """From a curve of `least` even values; `close` as in `Inversion.of`."""
        values = curve.values(*range_of(curve.variable), least)
        trace = Trace(curve, 0, values)
        if len(found := trace.crossings(level)) == 1:
            solution = Inversion.of(trace, level, found[0], close)
            return Root(solution.trace, level, solution.estimate, solution.diagnostics())
        nearest = values[abs(trace.scaled(trace.estimate.value) - trace.scaled(level)).argmin()]
        estimate = along_input(trace, nearest, lambda z: (-np.inf, np.inf))
        text = not_one_crossing(trace, level)
        if not found and trace.holds(level).any():
            doubt = Diagnostic("no_single_crossing", reason=text, advice="Add runs")
            return Root(trace, level, estimate, [doubt])
        advice = "give it a range with only one crossing" if found else "give it a wider range"
        return Root(trace, level, estimate, [], f"{text}; {advice}")

    def clipped(self, values: Any) -> Array:
        """Values moved into the range."""
        return np.clip(values, *self.trace.values[[0, -1]])

    def change(self, distance: float) -> float:
        """The least that the statistic changes over this distance from the crossing."""
        value, trace = self.estimate.value, self.trace
        sides = self.clipped(value + np.array([-distance, distance]))
        heights = trace.between(trace.estimate.value, [value, *sides[sides != value]])
        return float(abs(heights[1:] - heights[0]).min(initial=np.inf if distance else 0.0))

    def widened(self, change: float) -> Estimate:
        """The estimate, widened for a further error in the statistic of up to this `change`."""
        trace, now = self.trace, self.estimate
        if not change or not np.isfinite(now.high - now.low):
            return now
        moved = np.clip(self.level + change, *trace.curve.statistic.limits)
        rise = np.diff(trace.scaled(trace.between(trace.estimate.value, self.clipped(self._ends))))
        slope = float(rise[0] / np.ptp(self.clipped(self._ends)))
        shift = float(trace.scaled(self.level) - trace.scaled(moved)) / (slope or np.inf)
        return now.extended(max(-shift, 0), max(shift, 0), (-np.inf, np.inf))

    @property
    def _ends(self) -> Array:
        return self.estimate.value + NEAR * np.ptp(self.trace.values) * np.array([-1, 1])
