"""The figures that a study is after, and how precisely."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ...analysis.engine.outputs import output_column
from ...analysis.engine.statistics import Probability, Statistic
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.names import OutputKey
from ...inputs.joint import Inputs
from .crossing import Crossing

_RTOL, _RTOL_OF_PROBABILITY = 0.01, 0.05
_LEAST_TAIL = 0.99e-5


@dataclass(frozen=True)
class Goal:
    """A statistic of one output, or of each where `output` is None.

    With a `crossing` of that statistic, the figure and its tolerance are those of the swept input.
    """

    statistic: Statistic
    output: OutputKey | None
    rtol: float
    atol: Array | float
    suffix: str = ""  # tells apart goals that would have the same label
    crossing: Crossing | None = None

    @property
    def label(self) -> str:
        output = "" if self.output is None else f" of {self.output}"
        return (self.crossing or self.statistic).label + output + self.suffix

    def check(self, inputs: Inputs, outputs: Sequence[str], what: str) -> None:
        """Refuse a goal that does not fit. Only the input of a crossing may be an `Interval`."""
        if self.crossing:
            self.crossing.check(inputs, what)
        else:
            inputs.require_aleatory(what)
        one = self.crossing is not None
        if isinstance(self.statistic, Probability):
            one = self.statistic.where is None
        if outputs and (one or self.output is not None):
            output_column(outputs, self.output, (self.crossing or self.statistic).label)

    def tolerance(self, estimate: Estimate) -> Array:
        """The greatest half-width that meets the goal."""
        return np.asarray(np.maximum(self.atol, self.rtol * np.abs(estimate.value)))

    def ratios(self, estimate: Estimate, distance: Any = None) -> Array:
        """A distance, by default the half-width, in tolerances."""
        distance = (estimate.high - estimate.low) / 2 if distance is None else distance
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(distance == 0, 0.0, distance / self.tolerance(estimate))
        return np.atleast_1d(np.where(np.isnan(ratios), np.inf, ratios))

    def figures(self, estimate: Estimate, outputs: list[str]) -> list[Figure]:
        """Each in a row under the target's name in the `history`."""
        statistic = self.statistic
        if np.ndim(estimate.value):
            each = [statistic.figure(name, estimate[k]) for k, name in enumerate(outputs)]
            return [figure.named(f"{self.label} of {figure.output}") for figure in each]
        if self.crossing:
            name = self.crossing.over  # an input, or a parameter of one such as "R.mean"
            figure = Figure(name.rpartition(".")[0] or name, self.label, estimate, self.label, 1)
        elif isinstance(self.output, str):  # which may be a derived one
            figure = statistic.named([self.output]).figure(self.output, estimate)
        elif statistic.joint:
            figure = statistic.named(outputs).figure(", ".join(outputs), estimate)
        else:
            figure = statistic.figure(outputs[output_column(outputs, self.output, "")], estimate)
        return [figure.named(self.label)]


def tolerances(rtol: Any, atol: Any, usual: float) -> tuple[float, float]:
    """The user's, checked; with neither, the `usual` relative one."""
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) < np.inf):
            raise ValueError(f"{name} must be a number of at least 0, got {value!r}.")
    if rtol is not None and rtol >= 1:
        raise ValueError(f"rtol is a fraction below 1, such as 0.05 for 5%; got {rtol!r}.")
    stated = rtol is not None or atol is not None
    if stated and not (rtol or atol):
        raise ValueError("A tolerance of 0 cannot be met. Give a positive rtol or atol.")
    return (rtol or 0.0) if stated else usual, atol or 0.0


def goals_of(target: Any, output: Any, rtol: Any = None, atol: Any = None) -> list[Goal]:
    """From a statistic, a list of them, or a dict of either by output."""
    if isinstance(target, Mapping) and output is not None:
        raise ValueError("Name the outputs in target= or in output=, not in both.")
    goals = []
    for name, some in target.items() if isinstance(target, Mapping) else [(output, target)]:
        several = isinstance(some, Sequence) and not isinstance(some, str)
        for each in some if several else [some]:
            crossing, statistic = (
                (each, each.statistic) if isinstance(each, Crossing) else (None, each)
            )
            if not isinstance(statistic, Statistic):
                raise TypeError(
                    "target must be a statistic such as Mean(), Quantile(0.99) or "
                    "Probability(below=0), a Crossing, or a list of them; or else a single Optimum "
                    f"or Posterior. Got {statistic!r}."
                )
            if (tail := statistic.tail_probability) < _LEAST_TAIL:
                raise ValueError(
                    f"A target's quantile needs a tail of 1e-5 or more, got {tail:.2g}. "
                    "Target the Probability of passing a threshold."
                )
            usual = _RTOL_OF_PROBABILITY if isinstance(each, Probability) else _RTOL
            column = statistic.output if name is None else name
            goals.append(Goal(statistic, column, *tolerances(rtol, atol, usual), crossing=crossing))
    if not goals:
        raise ValueError("target is empty. Name a statistic, such as Mean().")
    goals = list(dict.fromkeys(goals))
    labels = [goal.label for goal in goals]
    for k, label in enumerate(labels):
        if labels.count(label) > 1:
            goals[k] = replace(goals[k], suffix=f" #{labels[: k + 1].count(label)}")
    return goals
