"""One estimate and what it is of. Frames, text, JSON and reports are made from lists of these."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .diagnostics import Diagnostic
from .estimate import FIELDS, Estimate
from .glossary import Glossary


@dataclass(frozen=True)
class Figure:
    """One number of a result.

    Attributes
    ----------
    output : str
        The output that it is of; for a posterior or a crossing, the input.
    label : str
        What it is, as a table names it: "mean", "P(> 300)".
    estimate : Estimate
    words : str
        What it is, as a sentence names it: "mean of stress", "chance that stress > 300".
    power : int
        Its unit is the output's to this power: 1 for a mean, 2 for a variance, 0 for a share.
    probability, threshold : bool
        Whether it is a probability, and whether its words end in a value of the output.
    at : dict
        For a point of a curve, the value at which an input is held.
    levels : dict
        Its row in a frame, by the index's levels. By default the output and the label.
    key, facts
        Its place under the output in JSON, and what stands beside it there.
    """

    output: str
    label: str
    estimate: Estimate
    words: str
    power: int = 0
    probability: bool = False
    threshold: bool = False
    at: Mapping[str, Any] = field(default_factory=dict)
    levels: Mapping[Any, Hashable] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def row(self) -> Mapping[Any, Hashable]:
        return self.levels or {"output": self.output, "statistic": self.label}

    def named(self, name: str) -> "Figure":
        """For a frame whose rows have one name each."""
        return replace(self, levels={None: name})

    def part(self, label: str, key: str) -> "Figure":
        """As one of several that share a statistic, such as its two bounds."""
        return replace(self, label=f"{self.label}, {label}", key=(*self.key, key), levels={})

    def flagged(self, diagnostics: Sequence[Diagnostic]) -> "Figure":
        """With more warnings on its estimate."""
        more = self.estimate.flagged(diagnostics).diagnostics
        return replace(self, estimate=replace(self.estimate, diagnostics=more))

    def unit(self, glossary: Glossary) -> str:
        return glossary.unit(self.output, self.power)

    def question(self, glossary: Glossary) -> str:
        """Its words with units, as in "chance that stress > 300 MPa, at depth = 95 mm"."""
        parts = [f"{self.words} {glossary.unit(self.output) * self.threshold}"]
        for name, value in self.at.items():
            shown = f"{value:.6g}" if isinstance(value, float) else value
            parts.append(f"at {name} = {shown} {glossary.unit(name)}")
        return ", ".join(part.rstrip() for part in parts)


def frame(figures: Sequence[Figure], measured: bool = False) -> pd.DataFrame:
    """A row for each. `input_error` is a column if any has one, or if inputs are `measured`."""
    measured = measured or any(figure.estimate.input_error for figure in figures)
    fields = [*FIELDS, *["input_error"] * measured]
    values = [[getattr(figure.estimate, name) for name in fields] for figure in figures]
    rows = [tuple(figure.row.values()) for figure in figures]
    if not rows:
        return pd.DataFrame(columns=fields, dtype=float)
    index = pd.MultiIndex.from_tuples(rows, names=list(figures[0].row))
    return pd.DataFrame(values, index if index.nlevels > 1 else index.get_level_values(0), fields)


def record(estimate: Estimate, errors: bool = True) -> dict[str, Any]:
    """For strict JSON: null for what is not finite, and `input_error` only where there is one."""
    names = ["value", "low", "high", *["input_error"] * bool(errors and estimate.input_error)]
    values = {name: float(getattr(estimate, name)) for name in names}
    return {name: value if np.isfinite(value) else None for name, value in values.items()}


def nested(figures: Iterable[Figure]) -> dict[str, Any]:
    """Each figure's record, by its output and its key."""
    outputs: dict[str, Any] = {}
    for figure in figures:
        place = outputs.setdefault(figure.output, {})
        for step in figure.key:
            place = place.setdefault(step, {})
        place.update(record(figure.estimate), **figure.facts)
    return outputs
