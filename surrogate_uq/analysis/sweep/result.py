"""What `sweep` gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Array, unmasked
from ...core.diagnostics import Diagnostic, concerning, merged, sound
from ...core.estimate import Estimate
from ...core.figure import Figure
from ...core.progress import working
from ...core.result import Result, Summary, draws_on_axes, left_out
from ..engine.notes import shared_notes
from ..engine.outputs import OutputRange
from ..engine.response import Response
from ..engine.statistics import Probability
from ..engine.support_check import SupportCheck, check_support
from ..engine.variables import Variable
from .curve import StatisticCurve
from .inversion import Inversion, Trace, check_level, not_one_crossing

_DEPTH = 1e-6  # of a curve's largest probability; `at` and `solve` warn of what lies deeper
_DRAWN = 400


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result, OutputRange):
    """A statistic as a curve over one input, with a pointwise 95% band.

    `result["name"]` or `result[i]` is the curve of one output.

    Attributes
    ----------
    values : array (k,)
        The input's values at which the curve is tabulated.
    """

    curve: StatisticCurve
    values: Array
    warnings: list[Diagnostic]
    columns: range
    single: bool

    @property
    def response(self) -> Response:
        return self.curve.response

    @property
    def over(self) -> str:
        """The input that is swept."""
        return self.curve.over

    @cached_property
    def support(self) -> SupportCheck:
        """The inputs, with the whole range of the swept one, against the runs."""
        held = map(self.curve.held_at, self.values)
        X = np.array([each.points(max(8192 // len(self.values), 16)) for each in held])
        return check_support(self.curve.response, X)

    @property
    def estimate(self) -> Estimate:
        """The statistic at each of `values`: arrays `(k,)`, `(k, m)`, or `(k, *grid)` of a map."""
        return self._along(self.values)

    def _along(self, values: Array) -> Estimate:
        found = map(self._at, values)
        if self._event:
            return Estimate.join(list(found))
        return self._measured(Estimate.join([*map(self._on_grid, found)]), self.curve.statistic)

    @property
    def _event(self) -> bool:
        return isinstance(self.curve.statistic, Probability)

    def _at(self, value: float) -> Estimate:
        found = self.curve.at(value).estimate
        if self._event or self.single:
            return found[self._position("at")]
        first = self.columns.start - self.curve.columns.start
        return found[first : first + len(self)]

    def _position(self, what: str) -> int:
        """The position of its only figure among the curve's."""
        return 0 if self._event else self._one(what) - int(self.curve.columns.start)

    def _part(self, columns: range, single: bool) -> "Sweep":
        if self._event and len(self) > 1:
            raise ValueError("This probability joins all outputs; give sweep an output= for one.")
        return super()._part(columns, single)

    def at(self, value: Any) -> Estimate:
        """The statistic with the input at a value. It is computed there, not interpolated.

        Parameters
        ----------
        value : float or array (k,)

        Returns
        -------
        Estimate
            For several values, arrays along a new first axis.
        """
        values = np.asarray(unmasked(value), dtype=float)
        marginal = self.curve.variable.marginal
        low = min(marginal.support()[0], self.values[0])
        high = max(marginal.support()[1], self.values[-1])
        inside = np.isfinite(values) & (low <= values) & (values <= high)
        if values.ndim > 1 or not values.size or not inside.all():
            raise ValueError(
                f"at takes a value of {self.over!r} from {low:.6g} to {high:.6g}, or a list of "
                f"them; got {value!r}."
            )
        check_counts(self.curve.variable, values)
        found = self._along(values.ravel())
        sound(concerning(located(self.curve, np.sort(values.ravel())), self._subjects))
        return found if values.ndim else found[0]

    @working("Solving")
    def solve(self, level: float, *, between: tuple[float, float] | None = None) -> Estimate:
        """The input's value at which the statistic equals a level.

        Parameters
        ----------
        level : float
        between : (low, high), optional
            Where to look, to choose one of several crossings.

        Returns
        -------
        Estimate
            Its interval is where the band holds the level. An end is infinite, with a warning,
            if the band still holds it at the end of the range.

        Raises
        ------
        ValueError
            If the curve crosses the level nowhere, or more than once. The message says where.
        """
        level = check_level(self.curve.statistic, level)
        trace = self._trace("solve")
        if self.curve.variable.marginal.discrete:
            raise NoSingleCrossingError(
                f"{self.over!r} is discrete, so the curve steps over the level",
                "Read the first value that meets it from to_frame()",
            )
        if between is not None:
            ends = np.clip(np.asarray(unmasked(between), dtype=float), *self.values[[0, -1]])
            if ends.shape != (2,) or not ends[0] < ends[1]:
                raise ValueError(
                    f"between must be (low, high) and overlap the range {self.values[0]:.6g} to "
                    f"{self.values[-1]:.6g}, got {between!r}."
                )
            trace = Trace(
                trace.curve, trace.column, np.unique(np.r_[self.values, ends].clip(*ends))
            )
        if len(found := trace.crossings(level)) != 1:
            advice = "Choose one with between=(low, high)" if found else "Sweep a wider range"
            raise NoSingleCrossingError(not_one_crossing(trace, level), advice)
        solution = Inversion.of(trace, level, found[0])
        nearest = solution.trace.values[[abs(solution.trace.values - solution.value).argmin()]]
        own = concerning(located(trace.curve, nearest), self._subjects)
        warnings = sound([*own, *solution.diagnostics()], known=self.warnings)
        return solution.estimate.flagged(warnings).measured(self.over, 1, self.glossary)

    @property
    def _subjects(self) -> list[str]:
        """What its diagnostics may concern."""
        statistic = self.curve.statistic
        return [
            *self.names,
            *([statistic.describe()] if isinstance(statistic, Probability) else ()),
        ]

    def _trace(self, what: str) -> Trace:
        return Trace(self.curve, self._position(what), self.values)

    @property
    def question(self) -> str:
        """Such as "mean of stress"."""
        statistic = self.curve.statistic
        return statistic.label + f" of {self._subject()}" * (not statistic.joint)

    def _panels(self) -> list["Sweep"]:
        return [self] if self._event else self._shown()

    def figures(self) -> list[Figure]:
        """One for each of `values`, and for each output if there are several."""
        statistic, over, found = self.curve.statistic, self.over, []
        several = not (self.single or self._event)
        names = self.names if several else [", ".join(self.names)]
        for value in self.values:
            estimate = self._at(value)
            warnings = located(self.curve, np.array([value]))
            for k, name in enumerate(names):
                own = concerning(warnings, [name] if several else self._subjects)
                point = replace(estimate[k] if several else estimate, diagnostics=None).flagged(own)
                levels = {over: value, "output": name} if several else {over: value}
                found.append(
                    replace(statistic.figure(name, point), at={over: value}, levels=levels)
                )
        return found

    def summary(self) -> Summary:
        figures = [
            replace(f, levels={"output": f.output, self.over: f"{f.at[self.over]:.6g}"})
            for one in self._panels()
            for f in one.figures()
        ]
        held = self.curve.held_at(self.values[0])
        limits = [left_out(held.inputs.measured)]  # the swept input's own error is not in the band
        notes = shared_notes(self.response, self._slice, self.support.describe(), limits=limits)
        return Summary.of(f"{self.question} against {self.over}", figures, notes)

    @draws_on_axes
    def plot(
        self,
        *,
        level: float | None = None,
        log: bool | None = None,
        label: str | None = None,
        ax: Any = None,
    ) -> Any:
        """The curve with its band; a panel for each of a few outputs.

        Parameters
        ----------
        level : float, optional
            A requirement to mark, with the interval of each crossing.
        log : bool, optional
            A logarithmic axis. By default for a probability, unless it is a fragility curve that
            passes a half and no small `level` is marked.
        label : str, optional
            The curve's name in the legend, so that results can share axes.
        """
        from ...plotting import style
        from ...plotting.analyses.sweep import plot_sweep

        statistic, discrete = self.curve.statistic, self.curve.variable.marginal.discrete
        level = None if level is None else check_level(statistic, level)
        if log is None:
            log = self._event and (level or self.estimate.value.max() / 10) < 0.05
        grid = style.panels(ax, len(self._panels()))
        for one, panel in zip(self._panels(), grid):
            trace, places = one._trace("plot"), []
            if level is not None and not discrete:
                solutions = [Inversion.of(trace, level, k) for k in trace.crossings(level)]
                places = [each.estimate for each in solutions]
                trace = trace.adding([x for each in solutions for x in each.trace.values])
            x = trace.values
            x = x if discrete else np.union1d(x, np.linspace(x[0], x[-1], _DRAWN))
            band = trace.estimate
            lines = [trace.between(each, x) for each in (band.value, band.low, band.high)]
            names = self.over, statistic.figure(one.names[0], band)
            plot_sweep(x, lines, names, level, places, panel, log=log, label=label, dots=discrete)
        return style.unwrapped(grid)


class NoSingleCrossingError(ValueError):
    """The curve meets a level nowhere, or more than once."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason, self.advice = reason, advice

    def __str__(self) -> str:
        return f"{self.reason}. {self.advice}."


def check_counts(variable: Variable, values: Array) -> None:
    """A function gets a count as an `int`, which would silently drop a fraction."""
    if variable.marginal.integer and (values != values.round()).any():
        raise ValueError(
            f"{variable.name!r} is a count, so its values must be whole; got {values}."
        )


def located(curve: StatisticCurve, values: Array) -> list[Diagnostic]:
    """The diagnostics at sorted values, each with its place unless it is of the model itself."""
    everywhere = {each.key for each in curve.held_at(values[0]).diagnostics}
    return merged(
        each if each.key in everywhere else each.at(f"At {curve.over} =", f"{value:.4g}")
        for value in values
        for each in curve.at(value).estimate.warnings
    )


def curve_diagnostics(curve: StatisticCurve, values: Array) -> list[Diagnostic]:
    """Those of a whole curve, without its smallest probabilities unless outputs are NaN there."""
    if isinstance(curve.statistic, Probability):
        points = [curve.at(value).estimate[0] for value in values]
        tails = np.array([min(point.value, 1 - point.value) for point in points])
        lost = [any(each.kind == "no_output" for each in point.warnings) for point in points]
        values = values[(tails >= _DEPTH * tails.max()) | lost]
    return located(curve, values)
