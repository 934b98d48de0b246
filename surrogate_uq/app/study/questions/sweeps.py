"""[[sweep]]: a statistic against one input, and the value that meets a level."""

from dataclasses import dataclass, replace
from typing import Any

from ....analysis.engine.statistics import (
    ExpectedShortfall,
    Mean,
    Quantile,
    Statistic,
    Std,
)
from ....analysis.engine.variables import variable
from ....analysis.sweep.inversion import check_level
from ....analysis.sweep.result import NoSingleCrossingError, Sweep
from ....analysis.sweep.sweep import sweep
from ....core.diagnostics import Diagnostic, merged
from ....core.estimate import Estimate
from ....core.figure import Figure, record
from ....core.result import Result, Summary, draws_on_axes
from ....inputs.joint import Inputs
from ....tables.notes import listing
from ..file import Study
from ..fitting import StudyFit
from ..holding import inputs_for
from ..keys.questions import StatedStatistic, StatedSweep
from ..keys.section import near_match
from ..quantities import Quantities


@dataclass(frozen=True, eq=False, repr=False)
class Sizing(Result):
    """A `curve`, and its `solution` for a `level`; None unless it crosses that level just once.

    `at_solution` are the warnings that were raised there.
    """

    curve: Sweep
    level: float | None
    solution: Estimate | None
    at_solution: list[Diagnostic]

    @property
    def warnings(self) -> list[Diagnostic]:
        return merged([*self.at_solution, *self.curve.warnings])

    @property
    def question(self) -> str:
        return f"{self.curve.over} at which {self.curve.question} is {self.level:.10g}"

    def figures(self) -> list[Figure]:
        return self.curve.figures()

    def summary(self) -> Summary:
        whole = self.curve.summary()
        if self.level is None:
            return whole
        unit = self.curve.curve.response.inputs.units.get(self.curve.over)
        found = (
            "not found"
            if self.solution is None
            else f"{self.solution}{f', in {unit}' * bool(unit)}"
        )
        return replace(whole, notes=[f"{self.question}: {found}.", *whole.notes])

    @draws_on_axes
    def plot(self, *, ax: Any = None) -> Any:
        """The curve, with the level and its crossings."""
        return self.curve.plot(level=self.level, ax=ax)

    def record(self) -> dict[str, Any]:
        """For the JSON."""
        curve, found = self.curve, self.curve.estimate
        points = [{"at": float(x), **record(found[k])} for k, x in enumerate(curve.values)]
        solution = None if self.solution is None else record(self.solution)
        solved = {} if self.level is None else {"level": self.level, "solution": solution}
        label = curve.curve.statistic.label
        return {
            "over": curve.over,
            "output": curve.names[0],
            "statistic": label,
            **solved,
            "curve": points,
        }


@dataclass(frozen=True)
class PlannedSweep:
    """One entry, checked against the outputs."""

    place: str
    stated: StatedSweep
    output: str
    statistic: Statistic

    def answer(self, study: Study, fit: StudyFit, posterior: Inputs) -> Sizing:
        stated = self.stated
        with study.about(self.place):
            curve = sweep(
                fit.giving([self.output]),
                inputs_for(study, posterior, [stated.over]),
                self.statistic,
                over=stated.over,
                values=stated.values,
                output=self.output,
                **fit.options([self.output]),
            )
        if stated.level is None:
            return Sizing(curve, None, None, [])
        try:
            solution = curve.solve(stated.level, **stated.stated("between"))
        except NoSingleCrossingError as error:  # the curve is reported all the same
            advice = error.advice.replace("between=(low, high)", "between = [low, high]")
            missed = Diagnostic("no_single_crossing", reason=error.reason, advice=advice)
            return Sizing(curve, stated.level, None, [missed])
        return Sizing(curve, stated.level, solution, solution.warnings)


def planned_sweeps(quantities: Quantities) -> list[PlannedSweep]:
    study, plans = quantities.study, []
    for number, stated in enumerate(study.document.sweep, 1):
        with study.about(place := f"[sweep] number {number}"):
            name = stated_output(stated, quantities)
            statistic = stated_statistic(stated, name, quantities)
            _check_variable(study, stated)
            if stated.level is not None:
                check_level(statistic, stated.level)
        plans.append(PlannedSweep(place, stated, name, statistic))
    return plans


def stated_output(stated: StatedStatistic, quantities: Quantities) -> str:
    """By default the only output, or the only event or output with a threshold."""
    names = list(quantities.outputs)
    if stated.statistic in (None, "probability"):
        names = list(quantities.events) or names
    if stated.output is None and len(names) > 1:
        raise ValueError(f'choose one of {listing(names)} with output = "...".')
    if stated.output not in (None, *(known := quantities.names)):
        raise ValueError(f"no output {stated.output!r}. {near_match(str(stated.output), known)}")
    return stated.output or names[0]


def stated_statistic(stated: StatedStatistic, name: str, quantities: Quantities) -> Statistic:
    if stated.statistic in (None, "probability"):
        if name not in quantities.events:
            raise ValueError(
                f"a probability needs above or below for {name!r} under [outputs]. For another "
                'figure, state statistic = "mean", "std", "quantile" or "shortfall".'
            )
        return quantities.events[name]
    if name not in quantities.outputs:
        raise ValueError(f"{name!r} is an event, and has only a probability.")
    if stated.p is not None:
        return (Quantile if stated.statistic == "quantile" else ExpectedShortfall)(stated.p)
    return Mean() if stated.statistic == "mean" else Std()


def _check_variable(study: Study, stated: StatedSweep) -> None:
    """As `sweep` will, but before the fit and in the study file's terms."""
    over = stated.over
    if over in study.inputs.categories or over in study.fields:
        raise ValueError(
            f"{over!r} has no numeric range to sweep. Compare labels under [alternatives]."
        )
    swept = variable(inputs := inputs_for(study, study.inputs, [over]), over)
    if swept.parameter is None and inputs.dependent[swept.column]:
        raise ValueError(f"{over!r} depends on other inputs, so it cannot be set alone.")
    low, high = swept.marginal.support()
    if stated.values is None and low == high:
        raise ValueError(f"{over!r} has one value only. State it as {{ interval = [low, high] }}.")
