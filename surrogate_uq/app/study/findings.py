"""What the analysis of a study found, as text and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ...analysis.engine.statistics import (
    ExpectedShortfall,
    Mean,
    Probability,
    Quantile,
    Statistic,
    Std,
)
from ...analysis.sensitivity.result import Sensitivity
from ...core.diagnostics import Diagnostic
from ...core.estimate import Estimate, marked
from ...core.figure import Figure, frame, nested
from ...core.outputs.layout import GriddedOutput
from ...core.outputs.numbered import FEW_OUTPUTS, fields_among, scalars_among, shown_positions
from ...core.result import Result, Summary
from .file import Study
from .fitting import StudyFit
from .holding import described
from .keys.schema import Output
from .quantities import Quantities

_MOST_DRIVERS = 6
_MOST_NAMED = 100
LEVELS = (0.05, 0.5, 0.95)


def shown_outputs(names: list[str]) -> list[str]:
    """Every scalar, up to a limit, and five points along each curve."""
    fields = fields_among(names)
    beyond = set(scalars_among(len(names), fields)[_MOST_NAMED:])
    return [names[k] for k in shown_positions(len(names), fields, len(names)) if k not in beyond]


def shown_among(quantities: Quantities) -> list[str]:
    """The events and outputs that a summary gives; of a field, those with a threshold as well."""
    chosen = {*shown_outputs(list(quantities.simulated)), *quantities.expressions}
    limited = [name for name in quantities.simulated if name in quantities.events]
    chosen |= set(limited if len(limited) <= FEW_OUTPUTS else ())
    return [name for name in quantities.names if name in chosen]


def tails(output: Output) -> list[Statistic]:
    """The quantiles and shortfalls that an output asks for."""
    quantiles, shortfalls = sorted(set(output.quantiles)), sorted(set(output.shortfalls))
    return [*map(Quantile, quantiles), *map(ExpectedShortfall, shortfalls)]


def json_key(statistic: Statistic) -> tuple[str, ...]:
    if isinstance(statistic, ExpectedShortfall):
        return "shortfalls", f"{statistic.p}"
    if isinstance(statistic, Quantile) and statistic.p != 0.5:
        return "quantiles", f"{statistic.p}"
    return ("probability" if isinstance(statistic, Probability) else statistic.label,)


def study_figure(name: str, statistic: Statistic, estimate: Estimate, **facts: Any) -> Figure:
    """With its label in a study's table, and its place in the JSON."""
    figure = statistic.figure(name, estimate)
    label = "probability" if statistic.joint else statistic.title  # an expression may be long
    return replace(figure, label=label, key=json_key(statistic), facts=facts)


def _asked_along(output: Output) -> list[Statistic]:
    chance = [Probability(above=output.above, below=output.below)] if output.threshold else []
    return [*tails(output), *chance]


def curve_estimates(result: Any, output: Output) -> dict[Statistic, Estimate]:
    """The figures that a study gives along a curve or a map."""
    asked = [Mean(), Std(), *map(Quantile, LEVELS), *_asked_along(output)]
    return dict(zip(asked, map(result._on_grid, result._compute(asked))))


def curve_extremes(name: str, result: Any, output: Output) -> list[Figure]:
    """Each tail and chance that a curve asks for, at the point where it is most extreme.

    That choice rests on every point, so it has the warnings of them all.
    """
    figures = []
    for statistic, along in zip(asked := _asked_along(output), result._compute(asked)):
        lower = isinstance(statistic, Quantile) and statistic.p < 0.5
        lower |= isinstance(statistic, ExpectedShortfall) and statistic.tail == "lower"
        sign, word = (-1, "least") if lower else (1, "greatest")
        k = np.lexsort(np.nan_to_num(sign * np.array([along.high, along.value]), nan=-np.inf))[-1]
        own = study_figure(result.names[k], statistic, along[k]).flagged(along.warnings)
        label, words = f"{word} {own.label}, at {own.output}", f"{word} along {name}: {own.words}"
        figures.append(replace(own, output=name, label=label, words=words))
    return figures


def curve_record(own: GriddedOutput, estimates: dict[Statistic, Estimate]) -> dict[str, Any]:
    """A curve's or a map's coordinates, and its figures as lists on them, for the JSON."""
    places = {a.name: a.index.astype(str) if a.labels else a.values for a in own.shown_axes}
    found: dict[str, Any] = {"coordinates": {name: x.tolist() for name, x in places.items()}}
    for statistic, estimate in estimates.items():
        place = reduce(lambda at, key: at.setdefault(key, {}), json_key(statistic), found)
        for key in ("value", "low", "high"):
            values = getattr(estimate, key)
            place[key] = np.ma.masked_invalid(values).tolist()
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Result):
    """`main` is the push-forward or the probability box; `further` are results by heading.

    `statistics` make the table, and `indices` are figures for the JSON alone, which `records` join.
    The further results named in `printed` stand in the text too. `gridded` has the distribution of
    each curve and map, and `extremes` their rows of the table.
    """

    study: Study
    fit: StudyFit
    main: Any
    statistics: list[Figure]
    indices: list[Figure]
    further: dict[str, Any]
    notes: list[str]
    warnings: list[Diagnostic]
    printed: list[str] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)
    gridded: dict[str, Any] = field(default_factory=dict)
    extremes: list[Figure] = field(default_factory=list)

    @property
    def shown(self) -> list[str]:
        return [name for name in shown_among(self.fit.quantities) if name in self.fit.outputs]

    @property
    def premises(self) -> list[Diagnostic]:
        """The warnings about the inputs, on which every answer rests."""
        calibration = self.further.get("Calibration")
        return [*self.study.assumed, *(calibration.warnings if calibration else ())]

    @cached_property
    def constant(self) -> list[str]:
        return nearly_constant(self.statistics) if self.study.document.analysis.at else []

    def drivers(self, one: Sensitivity) -> list[Figure]:
        """One output's `ranked` inputs, without those that are held or whose share is undefined."""
        if one.outputs[0] in self.constant:
            return []
        held = self.study.document.analysis.at
        return [f for f in one.ranked() if f.label not in held and np.isfinite(f.estimate.value)]

    def __str__(self) -> str:
        """The warnings, the summary with each output's leading inputs, and further results."""
        summary = self._readable()
        warnings = "\n".join(f"WARNING: {text}" for text in self.warnings)
        blocks = [warnings, summary.title, summary.table.to_string() * len(summary.figures[:1])]
        if shares := self.further.get("Sensitivity"):
            blocks.append(self._shares("Shares of the variance", [shares[n] for n in self.shown]))
        blocks.append("\n".join(summary.notes))
        for band in (result.band()._readable() for result in self.gridded.values()):
            blocks.append(f"{band.title}\n{band.table.to_string()}")
        blocks += [self._block(heading, summary.notes) for heading in self.printed]
        return "\n\n".join(filter(None, blocks))

    def _block(self, heading: str, said: Sequence[str]) -> str:
        result = self.further[heading]
        if isinstance(result, Sensitivity):
            return self._shares(heading, [part.aggregated for part in result.parts()])
        summary = result._readable()
        table = summary.table
        if heading == "Calibration" and (settings := self.study.document.calibration):
            table = table.drop(list(settings.at), errors="ignore")
        own = result._cautions(summary.figures)
        notes = [note for note in (*own, *summary.notes) if note not in said]
        return "\n".join([summary.title, table.to_string(float_format="{:.4g}".format), *notes])

    def _shares(self, heading: str, parts: list[Sensitivity]) -> str:
        """The leading inputs of each part, which is of one output or event."""
        most = _MOST_DRIVERS if len(parts) <= FEW_OUTPUTS else _MOST_DRIVERS // 2
        figures = [figure for part in parts for figure in self.drivers(part)[:most]]
        if not figures:
            return ""
        table = frame(figures)[["value", "low", "high"]]
        table = marked(table, [figure.estimate.warnings for figure in figures])
        table = table.droplevel(["index", *["output"] * (len(parts) == 1)])
        table = table.rename(columns={"value": "share", "low": "95% low", "high": "95% high"})
        some = f", the {most} largest" * (len(self.study.inputs) > most)
        return f"{heading} ({parts[0].ranking}{some})\n{table.to_string(float_format='%.3f')}"

    def figures(self) -> list[Figure]:
        return [*self.statistics, *self.extremes]

    def summary(self) -> Summary:
        shown, total = self.shown, len(self.fit.outputs)
        what = ", ".join([*([f"{total} outputs"] if total > 1 else shown), *self.gridded])
        if at := self.study.document.analysis.at:
            what += f" at {described(at, self.study.inputs.units)}"
        some = f" ({len(shown)} shown; --json gives all)" * (len(shown) < total)
        title = f"{self.study.title}: {what}{some}, from {len(self.fit.runs)} runs"
        listed = {*shown_among(self.fit.quantities), *self.gridded}
        figures = [f.flagged(self.premises) for f in self.figures() if f.output in listed]
        return Summary.of(title, figures, self.notes)

    def to_json(self) -> str:
        """Strict JSON: a figure that is not finite is null."""
        outputs = nested([*self.statistics, *self.indices])
        document = {"outputs": outputs, **self.records}
        document |= {"units": units} if (units := self.glossary.units) else {}
        return json.dumps(document | {"warnings": self.warnings}, indent=2, allow_nan=False)


def nearly_constant(figures: list[Figure]) -> list[str]:
    """The outputs whose standard deviation is below the surrogate's error, as under `at`."""
    spreads = [(f.output, f.estimate) for f in figures if f.key == ("std",)]
    return [name for name, std in spreads if std.value < std.surrogate_error]
