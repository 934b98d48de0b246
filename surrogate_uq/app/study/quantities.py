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
from ...designs.plan import design
from .file import Study
from .keys.expression import Expression
from .keys.operations import Category, Curve, margin, number
from .keys.schema import Output
from .keys.section import near_match

_COORDINATE = r"[_ ]?([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)"
_SCALING_ROWS = 256


class Quantities:
    """For the simulator's `columns`. Making it checks every expression.

    Attributes
    ----------
    simulated, outputs : dict
        The settings of the outputs that are fitted; and of those and the derived ones.
    events : dict
        The `Probability` of each output's threshold, and of each entry of [events].
    names : list of str
        The entries of [events], and then the outputs.
    """

    def __init__(self, study: Study, columns: list[str]) -> None:
        self.study, document = study, study.document
        self.simulated = study.outputs_among(columns)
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
        about = {name: output.description for name, output in own.items() if output.description}
        self.glossary = Glossary(
            {name: output.unit for name, output in own.items() if output.unit},
            {name: each.text for name, each in document.derived.items()} | about,
        )
        self._curves: dict[str, tuple[Array, list[int]]] = {}
        reads = {name: self._resolve(name) for name in self.expressions}
        try:
            self._order = [name for name in TopologicalSorter(reads).static_order() if name in own]
        except CycleError as error:
            cycle = " -> ".join(reversed(error.args[1]))
            raise ValueError(f"{study.path}: the expressions form a cycle: {cycle}.") from None
        self._inputs = [n for n in study.inputs if any(n in each for each in reads.values())]
        self.evaluate(np.ones((1, len(study.inputs))), np.ones((1, len(self.simulated))), {})

    def _about(self, name: str) -> Any:
        table = "events" if name in self.study.document.events else "derived"
        return self.study.about(f"[{table}] {name}")

    def _resolve(self, name: str) -> list[str]:
        """The names that an expression reads. Finds its curves."""
        expression, known = self.expressions[name], [*self.study.inputs, *self.names]
        with self._about(name):
            if name in self.simulated:
                raise ValueError("a pattern under [outputs] takes a column of that name too.")
            for word, node in expression.names.items():
                points = {} if word in known else _points(word, list(self.simulated))
                if len(set(points.values())) == len(points) > 1:
                    columns = [list(self.simulated).index(each) for each in points]
                    self._curves[word] = np.array(list(points.values())), columns
                elif word not in (*known, "pi"):
                    hint = near_match(word, known)
                    raise expression.error(node, f"no input, output or curve has this name. {hint}")
                if any(self.outputs.get(each, Output()).model_error for each in (word, *points)):
                    raise expression.error(
                        node,
                        "its model_error would not reach this expression. State the error under "
                        "[inputs] with simulated = false, and add it here",
                    )
        return list(expression.names)

    def evaluate(self, X: Array, Y: Array, scales: dict[Any, float]) -> dict[str, Array]:
        """Every output by name, and each event's margin, from the inputs and simulated outputs."""
        inputs, found = self.study.inputs, dict(zip(self.simulated, Y.T))
        values: dict[str, Any] = {"pi": np.pi, **found}
        for name in self._inputs:
            x, labels = X[:, inputs.names.index(name)], inputs.categories.get(name, ())
            values[name] = x if is_numeric(labels) else Category(x, [*map(str, labels)])
        values |= {name: Curve(x, Y.T[columns]) for name, (x, columns) in self._curves.items()}
        for name in self._order:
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
        return self.study.simulated is self.study.inputs and set(names) <= set(self.simulated)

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

    def __call__(self, X: Array) -> pd.DataFrame:
        Y = self.surrogate.predict(X[:, self._taken]).reshape(len(X), -1)
        fitted = pd.Index(self.surrogate.validation_.names).get_indexer(self.quantities.simulated)
        found = self.quantities.evaluate(X, Y[:, fitted], self._scales)
        return pd.DataFrame(np.transpose([found[name] for name in self.names]), columns=self.names)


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
