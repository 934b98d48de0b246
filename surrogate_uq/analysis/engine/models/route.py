"""The way from rows of `Inputs` to the columns that a fitted regressor takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline

from ....core.arrays import Array
from ....core.columns import positions
from ....core.labels import array_values, is_numeric, label_positions, to_positions
from ....inputs.joint import Inputs
from ....surrogates.base import Surrogate


def is_ours(regressor: Any) -> bool:
    """Whether it is our surrogate, perhaps within wrappers that add no error of their own."""
    last = see_through(regressor)[1]
    if isinstance(last, TransformedTargetRegressor):
        return is_ours(getattr(last, "regressor_", last.regressor))
    if isinstance(last, MultiOutputRegressor):
        return all(map(is_ours, getattr(last, "estimators_", [last.estimator])))
    if isinstance(last, VotingRegressor):  # members share a draw only if they get the same columns
        return all(isinstance(each, Surrogate) for each in getattr(last, "estimators_", [None]))
    return isinstance(last, Surrogate)


def see_through(model: Any) -> tuple[tuple[Any, ...], Any]:
    """The transformers of nested pipelines and fitted searches, and the estimator at their end."""
    if hasattr(model, "best_estimator_"):
        return see_through(model.best_estimator_)
    if isinstance(model, Pipeline):
        later, last = see_through(model[-1])
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        return (*steps, *later), last
    return (), model


def as_fitted(model: Any, inputs: Inputs, X: Array) -> Any:
    """Rows as `model` saw them in its fit: a DataFrame in its own order, or an array."""
    names = getattr(model, "feature_names_in_", None)
    if names is None:
        return X
    frame = inputs.to_frame(X)
    return (
        frame.iloc[:, positions(inputs.names, list(names))]
        if inputs.named
        else frame.set_axis(names, axis=1)
    )


@dataclass(frozen=True)
class Route:
    """Gives one of our surrogates its checked array, through any transformers before it."""

    inputs: Inputs
    steps: tuple[Any, ...]
    surrogate: Surrogate
    order: list[int]
    recodes: dict[int, Array]

    @staticmethod
    def of(inputs: Inputs, steps: tuple[Any, ...], surrogate: Surrogate) -> "Route":
        schema = surrogate.schema_
        if steps:
            return Route(inputs, steps, surrogate, [], {})
        order = list(range(len(inputs)))
        if schema.named and inputs.named:
            order = positions(inputs.names, schema.names)
        elif len(schema.names) != len(inputs):
            raise ValueError(
                f"The model takes {len(schema.names)} inputs, but {len(inputs)} are declared."
            )
        recodes = {}
        for j, name in enumerate(inputs.names[k] for k in order):
            known, declared = schema.categories.get(schema.names[j]), inputs.categories.get(name)
            if known and not declared:
                raise ValueError(
                    f"The model takes {name!r} as one of {list(known)}; declare it Categorical."
                )
            if declared and known:
                recodes[j] = label_positions(name, declared, known)
            elif declared:  # fitted as a number
                if schema.named and not is_numeric(declared):
                    raise ValueError(
                        f"Input {name!r} is declared with labels, but was fitted as a number."
                    )
                recodes[j] = array_values(declared)
        return Route(inputs, steps, surrogate, order, recodes)

    def __call__(self, X: Array) -> Array:
        if self.steps:
            rows = as_fitted(self.steps[0], self.inputs, np.array(X))
            for step in self.steps:
                rows = step.transform(rows)
            return self.surrogate.schema_.array(rows, type(self.surrogate).__name__)
        rows = to_positions(X, self.inputs.names, self.inputs.categories)[:, self.order]
        for j, codes in self.recodes.items():
            rows[:, j] = codes[rows[:, j].astype(int)]
        return rows

    @property
    def names(self) -> list[str]:
        """What a user would call the surrogate's columns."""
        if not self.steps:
            return [self.inputs.names[k] for k in self.order]
        names = list(getattr(self.steps[0], "feature_names_in_", self.inputs.names))
        for step in self.steps:
            if not hasattr(step, "get_feature_names_out"):
                return [f"transformed {name}" for name in self.surrogate.schema_.names]
            names = list(step.get_feature_names_out(getattr(step, "feature_names_in_", names)))
        return [f"{name} (transformed)" for name in names]
