"""What a study asks about: the simulator's outputs, the derived ones, and events."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.engine.statistics import Probability
from ...core.arrays import Array
from ...core.glossary import Glossary
from ...core.labels import is_numeric
from ...core.outputs.features import Curve
from ...core.outputs.flatten import flatten
from ...core.outputs.layout import GriddedOutput, OutputLayout, OutputTable
from ...designs.plan import design
from .file import Study
from .keys.expression import Expression
from .keys.operations import Category, margin, number
from .keys.schema import Output
from .keys.section import near_match

_COORDINATE = r"[_ ]?([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)"
_SCALING_ROWS = 256


class Quantities:
    """For the simulator's `columns`, whose runs are `y`. Making it checks every expression.

    Attributes
    ----------
    simulated, outputs : dict
        The settings of the scalars that are fitted; and of those and the derived ones.
    fields, fitted : dict
        Those of the curves and maps; and of all that is fitted, in the simulator's order.
    table : OutputTable or None
        The runs of all that is fitted, if there is a curve or a map.
    events : dict
        The `Probability` of each output's threshold, and of each entry of [events].
    names : list of str
        The entries of [events], and then the outputs.
    """

    def __init__(self, study: Study, columns: list[str], y: pd.DataFrame | None = None) -> None:
        self.study, document = study, study.document
        self.fitted = study.outputs_among(columns)
        with study.about("the runs"):
            self.table = None if y is None else flatten(y[list(self.fitted)])
        layout = self.table.layout if self.table else OutputLayout()
        axes = [axis.name for each in layout.fields for axis in each.axes]
        for name in sorted(document.coordinates.keys() - {*axes}) if y is not None else ():
            hint = near_match(name, axes) if axes else "No output is a curve or a map."
            raise ValueError(f"{study.path}: [coordinates]: no coordinate {name!r}. {hint}")
        self.fields = {each.name: self.fitted[each.name] for each in layout.fields}
        self.simulated = {name: o for name, o in self.fitted.items() if name not in self.fields}
        for each in layout.fields:  # where the runs decide a curve's end, that is an output too
            self.simulated |= dict.fromkeys(each.end_names, Output())
        self.expressions: dict[str, Expression] = document.derived | document.events
        own = {name: document.outputs.get(name, Output()) for name in self.expressions}
        self.outputs = self.simulated | {name: own[name] for name in document.derived}
        self.events = {
            name: Probability(above=output.above, below=output.below, output=name)
            for name, output in self.outputs.items()
            if output.threshold
        }
        for name, expression in document.events.items():
            self.events[name] = Probability(where=_predicate(expression), output=name)
        self.names = [*document.events, *self.outputs]
        self._curves: dict[str, tuple[Array, list[str]]] = {}
        self._reads = reads = {name: self._resolve(name) for name in self.expressions}
        try:
            self._order = [name for name in TopologicalSorter(reads).static_order() if name in own]
        except CycleError as error:
            cycle = " -> ".join(reversed(error.args[1]))
            raise ValueError(f"{study.path}: the expressions form a cycle: {cycle}.") from None
        about = {name: output.description for name, output in own.items() if output.description}
        self.glossary = Glossary(
            self._units(own, layout),
            {name: each.text for name, each in document.derived.items()} | about,
        )
        self._inputs = [n for n in study.inputs if any(n in each for each in reads.values())]
        trial = self.table or OutputTable(np.ones((2, len(self.fitted))), [*self.fitted], layout)
        self.evaluate(np.ones((len(trial.values), len(study.inputs))), trial, {})

    def _units(self, own: Mapping[str, Output], layout: OutputLayout) -> dict[str, str]:
        """Of the expressions: as stated, or else as follows from what they read."""
        settings = self.study.document.coordinates | self.fitted
        stated = {name: each.unit for name, each in settings.items() if each.unit}
        layout = layout.with_units(stated)
        units = self.study.inputs.glossary.units | layout.units | stated
        for name, (_, points) in self._curves.items():
            found = {units.get(point, "") for point in points}
            units[name] = found.pop() if len(found) == 1 else ""
        along = {each.name: [axis.unit for axis in each.axes] for each in layout.fields}
        for name in self._order:
            units[name] = own[name].unit or self.expressions[name].unit(units, along)
        return {name: units[name] for name in own if units[name]}

    def _about(self, name: str) -> Any:
        table = "events" if name in self.study.document.events else "derived"
        return self.study.about(f"[{table}] {name}")

    def _resolve(self, name: str) -> list[str]:
        """The names that an expression reads. Finds its curves."""
        expression, known = self.expressions[name], [*self.study.inputs, *self.names, *self.fields]
        with self._about(name):
            if name in self.fitted:
                raise ValueError("a pattern under [outputs] takes a column of that name too.")
            for word, node in expression.names.items():
                points = {} if word in known else _points(word, list(self.simulated))
                if len(set(points.values())) == len(points) > 1:
                    self._curves[word] = np.array(list(points.values())), list(points)
                elif word not in (*known, "pi"):
                    hint = near_match(word, known)
                    raise expression.error(node, f"no input, output or curve has this name. {hint}")
                stated = self.outputs | self.fields
                if any(stated.get(each, Output()).model_error for each in (word, *points)):
                    raise expression.error(
                        node,
                        "its model_error would not reach this expression. State the error under "
                        "[inputs] with simulated = false, and add it here",
                    )
        return list(expression.names)

    def _needed(self, names: Collection[str]) -> list[str]:
        """The expressions that these names rest on, in an order in which they can be evaluated."""
        needed = set(names)
        for name in reversed(self._order):
            needed.update(self._reads[name] if name in needed else ())
        return [name for name in self._order if name in needed]

    def evaluate(
        self, X: Array, fitted: OutputTable, scales: dict[Any, float], names: Collection[str] = ()
    ) -> dict[str, Array]:
        """Scalars and events' margins by name: at least those of `names`, and by default all."""
        inputs, Y, places = self.study.inputs, fitted.values, fitted.layout.outputs(fitted.names)
        gridded = {name: own for name, own in places.items() if isinstance(own, GriddedOutput)}
        found = {name: Y[:, j] for name, j in places.items() if isinstance(j, int)}
        for own in gridded.values():
            found |= dict(zip(own.end_names, Y[:, own.columns.stop :].T))
        values: dict[str, Any] = {"pi": np.pi, **found}
        for name in self._inputs:
            x, labels = X[:, inputs.names.index(name)], inputs.categories.get(name, ())
            values[name] = x if is_numeric(labels) else Category(x, [*map(str, labels)])
        for name, (x, points) in self._curves.items():
            values[name] = Curve(x[:, None], np.array([found[point] for point in points]))
        values |= {name: Curve.of(own, Y[:, own.span]) for name, own in gridded.items()}
        for name in self._needed(names or self._order):
            with self._about(name):
                value = self.expressions[name].evaluate(values, scales)
                column = np.full(len(X), (number if name in self.outputs else margin)(value))
            if name in self.outputs:
                bounds = self.outputs[name].bounds
                value = column = np.clip(column, bounds.low, bounds.high) if bounds else column
            values[name], found[name] = value, column
        return found

    def direct(self, names: Collection[str]) -> bool:
        """Whether the surrogate gives these outputs by itself, from all the inputs."""
        own = self.fields or self.simulated
        return self.study.simulated is self.study.inputs and set(names) <= set(own)

    def model(self, surrogate: Any, names: Collection[str]) -> Any:
        """A model that has these outputs: the surrogate itself where that will do."""
        return surrogate if self.direct(names) else Composed(self, surrogate, list(names))


@dataclass
class Composed:
    """A function of the surrogate, so analyses carry its error. It calls `predict` once."""

    quantities: Quantities
    surrogate: Any
    names: list[str]

    def __post_init__(self) -> None:
        study, self.glossary = self.quantities.study, self.quantities.glossary
        self._taken = [study.inputs.names.index(name) for name in study.simulated]
        self._scales: dict[Any, float] = {}
        # The first rows fix the scale of each margin, so they must be typical of the inputs.
        self(design(study.inputs, _SCALING_ROWS, method="sobol", random_state=0))

    def __call__(self, X: Array) -> pd.DataFrame | OutputTable:
        """For the names of curves and maps, it gives all that is fitted."""
        fitted = fitted_table(self.surrogate, self.surrogate.predict_columns(X[:, self._taken]))
        if self.quantities.fields.keys() & self.names:
            return fitted
        found = self.quantities.evaluate(X, fitted, self._scales, self.names)
        return pd.DataFrame(np.transpose([found[name] for name in self.names]), columns=self.names)


def fitted_table(surrogate: Any, Y: Array) -> OutputTable:
    """Values `(rows, m)` of the surrogate's columns."""
    return OutputTable(Y, surrogate.validation_.names, surrogate.validation_.layout)


def _predicate(expression: Expression) -> Any:
    """Of the event's margin. Results name an event after its function."""

    def holds(margins: Array) -> Array:
        return np.asarray(margins[:, 0] > 0)

    holds.__name__ = expression.text
    return holds


def _points(word: str, names: list[str]) -> Mapping[str, float]:
    """The outputs that have a number for the word's `*`, or after the word, in increasing order."""
    before, _, after = word.partition("*")
    pattern = re.compile(re.escape(before) + _COORDINATE + re.escape(after))
    found = {name: float(match[1]) for name in names if (match := pattern.fullmatch(name))}
    return dict(sorted(found.items(), key=lambda pair: pair[1]))
