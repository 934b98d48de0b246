"""What the analysis of a study found, as text and as JSON."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.engine.outputs import shown_positions
from ...analysis.engine.statistics import ExpectedShortfall, Quantile, Statistic
from ...analysis.sensitivity.result import Sensitivity
from ...core.diagnostics import Diagnostic
from ...core.estimate import FIELDS, Estimate
from ...core.result import Result, Summary
from ...surrogates.reduction import SEPARATE_OUTPUTS
from .file import Study
from .fitting import Fit
from .holding import described
from .keys.schema import Output

_MOST_DRIVERS = 6
_MOST_NAMED = 100
_SHARES = ["share", "95% low", "95% high"]
_NUMBER = re.compile(r"[-+]?\d*\.?\d+(e[-+]?\d+)?")


def is_field(names: list[str]) -> bool:
    """Whether the outputs are many and differ only by a number, as `u1`, `u2` and so on do."""
    return len({_NUMBER.sub("", name) for name in names}) * SEPARATE_OUTPUTS < len(names)


def shown_outputs(names: list[str]) -> list[str]:
    """Every output that has a name of its own, up to a limit; of a field, five along it."""
    if is_field(names):
        return [names[k] for k in shown_positions(len(names))]
    return names[:_MOST_NAMED]


def shown_among(outputs: dict[str, Output]) -> list[str]:
    """The outputs that a summary gives; of a field, those with a threshold as well."""
    chosen = set(shown_outputs(list(outputs)))
    limited = [name for name, output in outputs.items() if output.threshold]
    chosen |= set(limited if len(limited) <= SEPARATE_OUTPUTS else ())
    return [name for name in outputs if name in chosen]


def quantile_names(level: float) -> tuple[str, tuple[str, ...]]:
    """A quantile's label, and its place in the JSON."""
    if level == 0.5:
        return "median", ("median",)
    return f"{100 * level:.10g}% quantile", ("quantiles", f"{level}")


def tail_figures(output: Output) -> list[tuple[str, tuple[str, ...], Statistic]]:
    """The quantiles and shortfalls that an output asks for, each with its label and place."""
    quantiles = [(*quantile_names(p), Quantile(p)) for p in sorted(set(output.quantiles))]
    shortfalls = map(ExpectedShortfall, sorted(set(output.shortfalls)))
    return [*quantiles, *((s.label, ("shortfalls", f"{s.p}"), s) for s in shortfalls)]


@dataclass(frozen=True)
class Figure:
    """One statistic of one output. `key` is its place in the JSON, and `facts` go beside it."""

    output: str
    label: str
    key: tuple[str, ...]
    estimate: Estimate
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Result):
    """`main` is the push-forward or the probability box; `further` are results by heading.

    Those named in `printed` stand in the text too, and `records` join the outputs in the JSON.
    """

    study: Study
    fit: Fit
    main: Any
    figures: list[Figure]
    indices: list[Figure]
    further: dict[str, Any]
    notes: list[str]
    warnings: list[Diagnostic]
    printed: list[str] = field(default_factory=list)
    records: dict[str, Any] = field(default_factory=dict)

    @property
    def shown(self) -> list[str]:
        return shown_among(self.fit.outputs)

    @property
    def premises(self) -> list[Diagnostic]:
        """The warnings about the inputs, on which every answer rests."""
        calibration = self.further.get("Calibration")
        return [*self.study.assumed, *(calibration.warnings if calibration else ())]

    @property
    def _held(self) -> list[str]:
        return list(self.study.document.analysis.at)

    @cached_property
    def steady(self) -> list[str]:
        return steady_outputs(self.figures) if self._held else []

    def drivers(self, output: str) -> list[tuple[str, Estimate]]:
        """The inputs by their total index or Shapley effect, the largest first."""
        if output in self.steady:
            return []
        own = (f for f in self.indices if f.output == output and f.key[0] == "sensitivity")
        own = (f for f in own if f.label != "first" and f.key[-1] not in self._held)
        known = [(f.key[-1], f.estimate) for f in own if np.isfinite(f.estimate.value)]
        return sorted(known, key=lambda pair: -pair[1].value)

    def __str__(self) -> str:
        """The warnings, the summary with each output's leading inputs, and further results."""
        summary = self._readable()
        alarms = "\n".join(f"WARNING: {text}" for text in self.warnings)
        table, notes = summary.table.to_string(), "\n".join(summary.notes)
        blocks = [alarms, summary.title, table, self._sensitivity(), notes]
        blocks += [self._block(heading, summary.notes) for heading in self.printed]
        return "\n\n".join(filter(None, blocks))

    def _block(self, heading: str, said: Sequence[str]) -> str:
        result = self.further[heading]
        if isinstance(result, Sensitivity):
            table = result.summary().table
            kind = "total" if hasattr(result, "total") else table.index[0][0]
            shares = table.loc[kind, ["value", "low", "high"]].drop(self._held)
            shares = shares.nlargest(_MOST_DRIVERS, "value")
            text = shares.set_axis(_SHARES, axis=1).to_string(float_format="%.3f")
            return f"{heading} ({_kind(result)})\n{text}"
        summary = result._readable()
        table = summary.table
        if heading == "Calibration" and (settings := self.study.document.calibration):
            table = table.drop(list(settings.at), errors="ignore")
        notes = [note for note in summary.notes if note not in said]
        return "\n".join([summary.title, table.to_string(float_format="{:.4g}".format), *notes])

    def _sensitivity(self) -> str:
        most = _MOST_DRIVERS if len(self.shown) <= SEPARATE_OUTPUTS else _MOST_DRIVERS // 2
        leading = {name: self.drivers(name)[:most] for name in self.shown}
        rows = {
            (output, name): [share.value, share.low, share.high]
            for output, ranked in leading.items()
            for name, share in ranked
        }
        if not rows:
            return ""
        index = pd.MultiIndex.from_tuples(rows, names=["output", "input"])
        table = pd.DataFrame(rows.values(), index, _SHARES)
        table = table.droplevel("output") if len(self.fit.outputs) == 1 else table
        kind = _kind(self.further["Sensitivity"])
        some = f", the {most} largest" * (len(self.study.inputs) > most)
        return f"Shares of the variance ({kind}{some})\n{table.to_string(float_format='%.3f')}"

    def to_frame(self) -> pd.DataFrame:
        return figure_frame(self.figures)

    def summary(self) -> Summary:
        shown, total = self.shown, len(self.fit.outputs)
        what = shown[0] if total == 1 else f"{total} outputs"
        if at := self.study.document.analysis.at:
            what += f" at {described(at, self.study.inputs.units)}"
        some = f" ({len(shown)} shown; --json gives all)" * (len(shown) < total)
        table = figure_frame([figure for figure in self.figures if figure.output in shown])
        title = f"{self.study.title}: {what}{some}, from {len(self.fit.runs)} runs"
        units = self.glossary.by_row(table.index)
        return Summary(title, table.droplevel("output") if total == 1 else table, self.notes, units)

    def to_json(self) -> str:
        """Strict JSON: a figure that is not finite is null."""
        outputs = nested([*self.figures, *self.indices])
        document = {"outputs": outputs, **self.records}
        document |= {"units": units} if (units := self.glossary.units) else {}
        return json.dumps(document | {"warnings": self.warnings}, indent=2, allow_nan=False)


def steady_outputs(figures: list[Figure]) -> list[str]:
    """Those that vary less than the surrogate errs, as do outputs of held inputs alone."""
    spreads = [(f.output, f.estimate) for f in figures if f.key == ("std",)]
    return [name for name, std in spreads if std.value < std.surrogate_error]


def _kind(result: Sensitivity) -> str:
    return "total Sobol indices" if hasattr(result, "total") else "Shapley effects"


def figure_record(estimate: Estimate, errors: bool = True) -> dict[str, Any]:
    """For the JSON. `input_error` is there only where measured inputs give one."""
    names = ["value", "low", "high", *["input_error"] * bool(errors and estimate.input_error)]
    values = {name: float(getattr(estimate, name)) for name in names}
    return {name: value if np.isfinite(value) else None for name, value in values.items()}


def nested(figures: list[Figure]) -> dict[str, Any]:
    """Each figure's record, by its output and its key."""
    outputs: dict[str, Any] = {}
    for figure in figures:
        place = outputs.setdefault(figure.output, {})
        for step in figure.key:
            place = place.setdefault(step, {})
        place.update(figure_record(figure.estimate) | figure.facts)
    return outputs


def figure_frame(figures: list[Figure]) -> pd.DataFrame:
    measured = any(figure.estimate.input_error for figure in figures)
    fields = [*FIELDS, *["input_error"] * measured]
    rows = [[getattr(figure.estimate, name) for name in fields] for figure in figures]
    labels = [(figure.output, figure.label) for figure in figures]
    index = pd.MultiIndex.from_tuples(labels, names=["output", "statistic"])
    return pd.DataFrame(rows, index, fields)
