"""What the analysis of a study found, as text and as JSON."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.engine.outputs import shown_positions
from ...core.estimate import FIELDS, Estimate
from ...core.result import Result, Summary, readable
from ...surrogates.reduction import SEPARATE_OUTPUTS
from .file import Study
from .fitting import Fit

_MOST_DRIVERS = 6
_MOST_NAMED = 100
_NUMBER = re.compile(r"[-+]?\d*\.?\d+(e[-+]?\d+)?")


def is_field(names: list[str]) -> bool:
    """Whether the outputs are many and differ only by a number, as `u1`, `u2` and so on do."""
    return len({_NUMBER.sub("", name) for name in names}) * SEPARATE_OUTPUTS < len(names)


def shown_outputs(names: list[str]) -> list[str]:
    """Every output that has a name of its own, up to a limit; of a field, five along it."""
    if is_field(names):
        return [names[k] for k in shown_positions(len(names))]
    return names[:_MOST_NAMED]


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
    """`main` is the push-forward or the probability box; `further` are results by heading."""

    study: Study
    fit: Fit
    main: Any
    figures: list[Figure]
    indices: list[Figure]
    further: dict[str, Any]
    notes: list[str]
    warnings: list[str]

    @property
    def shown(self) -> list[str]:
        """The outputs that the summary gives; of a field, those with a threshold as well."""
        names = list(self.fit.outputs)
        chosen = set(shown_outputs(names))
        limited = [name for name, output in self.fit.outputs.items() if output.threshold]
        chosen |= set(limited if len(limited) <= SEPARATE_OUTPUTS else ())
        return [name for name in names if name in chosen]

    def drivers(self, output: str) -> list[tuple[str, Estimate]]:
        """The inputs by their total index or Shapley effect, the largest first."""
        own = (f for f in self.indices if f.output == output and f.label != "first")
        known = [(f.key[-1], f.estimate) for f in own if np.isfinite(f.estimate.value)]
        return sorted(known, key=lambda pair: -pair[1].value)

    def __str__(self) -> str:
        """The summary, with the warnings first and each output's leading inputs last."""
        summary = self.summary()
        table = readable(summary.table).to_string()
        alarms = "\n".join(f"WARNING: {text}" for text in self.warnings)
        blocks = [alarms, summary.title, table, self._sensitivity(), "\n".join(summary.notes)]
        return "\n\n".join(filter(None, blocks))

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
        table = pd.DataFrame(rows.values(), index, ["share", "95% low", "95% high"])
        table = table.droplevel("output") if len(self.fit.outputs) == 1 else table
        kind = "total Sobol indices" if self.study.inputs.independent else "Shapley effects"
        some = f", the {most} largest" * (len(self.study.inputs) > most)
        return f"Shares of the variance ({kind}{some})\n{table.to_string(float_format='%.3f')}"

    def to_frame(self) -> pd.DataFrame:
        return _frame(self.figures)

    def summary(self) -> Summary:
        shown, total = self.shown, len(self.fit.outputs)
        what = shown[0] if total == 1 else f"{total} outputs"
        some = f" ({len(shown)} shown; --json gives all)" * (len(shown) < total)
        table = _frame([figure for figure in self.figures if figure.output in shown])
        title = f"{self.study.title}: {what}{some}, from {len(self.fit.runs)} runs"
        return Summary(title, table.droplevel("output") if total == 1 else table, self.notes)

    def to_json(self) -> str:
        """Strict JSON: a figure that is not finite is null."""
        outputs: dict[str, Any] = {}
        for figure in (*self.figures, *self.indices):
            place = outputs.setdefault(figure.output, {})
            for step in figure.key:
                place = place.setdefault(step, {})
            for name in ("value", "low", "high"):
                value = float(getattr(figure.estimate, name))
                place[name] = value if np.isfinite(value) else None
            place.update(figure.facts)
        document = {"outputs": outputs, "warnings": self.warnings}
        return json.dumps(document, indent=2, allow_nan=False)


def _frame(figures: list[Figure]) -> pd.DataFrame:
    measured = any(figure.estimate.input_error for figure in figures)
    fields = [*FIELDS, *["input_error"] * measured]
    rows = [[getattr(figure.estimate, name) for name in fields] for figure in figures]
    labels = [(figure.output, figure.label) for figure in figures]
    index = pd.MultiIndex.from_tuples(labels, names=["output", "statistic"])
    return pd.DataFrame(rows, index, fields)
