"""[optimize]: the best design, at which the study's other figures are then given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....analysis.engine.statistics import Probability, Requirement
from ....analysis.engine.variables import variable
from ....analysis.optimization.optimize import optimize
from ....analysis.optimization.problem import DesignSpace, Problem
from ....analysis.optimization.result import OptimalDesign
from ....core.figure import record
from ....core.labels import is_numeric
from ....inputs.joint import Inputs
from ..file import Study
from ..fitting import StudyFit
from ..holding import inputs_for
from ..keys.expression import Expression
from ..keys.operations import Category, number
from ..keys.questions import Quantity
from ..keys.section import near_match
from ..quantities import Quantities
from .sweeps import stated_output, stated_statistic


@dataclass(frozen=True)
class DesignFunction:
    """An expression of the design variables. Results name it by its text."""

    expression: Expression
    categories: Mapping[str, Any]

    @property
    def __name__(self) -> str:
        return self.expression.text

    def __call__(self, design: dict[str, Any]) -> float:
        values: dict[str, Any] = {"pi": np.pi}
        for name, value in design.items():
            labels = list(self.categories.get(name, ()))
            if is_numeric(labels):
                values[name] = np.array([value], dtype=float)
            else:
                values[name] = Category(np.array([labels.index(value)]), [*map(str, labels)])
        return float(np.ravel(number(self.expression.evaluate(values, {})))[0])


@dataclass(frozen=True)
class PlannedOptimization:
    """The `keywords` of `optimize`, and the `outputs` that they read."""

    study: Study
    keywords: dict[str, Any]
    outputs: list[str]

    def answer(self, fit: StudyFit, posterior: Inputs) -> OptimalDesign:
        with self.study.about("[optimize]"):
            inputs = inputs_for(self.study, posterior, self.keywords["over"])
            options = self.keywords | fit.options(self.outputs)
            return optimize(fit.giving(self.outputs), inputs, **options)


def planned_optimum(quantities: Quantities) -> PlannedOptimization | None:
    study, outputs = quantities.study, []
    if (stated := study.document.optimize) is None:
        return None

    def quantity(own: Quantity) -> Any:
        if own.expression is None:
            outputs.append(name := stated_output(own, quantities))
            return replace(stated_statistic(own, name, quantities), output=name)
        for word, node in own.expression.names.items():
            if word not in (*stated.over, "pi"):
                hint = near_match(word, stated.over)
                raise own.expression.error(node, f"no design variable has this name. {hint}")
        return DesignFunction(own.expression, study.inputs.categories)

    keywords = stated.stated("over", "choices", "confidence")
    keywords["subject_to"] = []
    for key, own in stated.stated("minimize", "maximize").items():
        with study.about(f"[optimize] {key}"):
            keywords[key] = quantity(own)
    for k, each in enumerate(stated.subject_to, 1):
        with study.about(f"[optimize] subject_to number {k}"):
            for key, level in each.stated("at_least", "at_most").items():
                if isinstance(own := quantity(each), Probability) and not 0 < level < 1:
                    raise ValueError(
                        f"{key} limits the probability {own.label}, so it must lie strictly "
                        f"between 0 and 1, got {level:g}. To limit the output itself, add "
                        'statistic = "mean", or "quantile" with p.'
                    )
                keywords["subject_to"].append(Requirement(own, **{key: level}))
    with study.about("[optimize]"):
        inputs = inputs_for(study, study.inputs, stated.over)
        if not outputs:
            raise ValueError(
                'no objective or requirement uses an output. Name one, as output = "...".'
            )
        DesignSpace(inputs, Problem(**keywords))
    return PlannedOptimization(study, keywords, list(dict.fromkeys(outputs)))


def at_design(study: Study, design: Mapping[str, Any] | None = None) -> Study:
    """With `at` holding the design variables that it does not hold already.

    Without a `design` it takes the lower ends, so that the other questions can be checked early.
    """
    if (stated := study.document.optimize) is None:
        return study
    with study.about("[optimize]"):
        if design is None:
            problem = Problem(over=stated.over, minimize=len)
            space = DesignSpace(inputs_for(study, study.inputs, stated.over), problem)
            design = space.design(np.zeros(len(stated.over)))
        at = {variable(study.inputs, name).name: value for name, value in design.items()}
    analysis = study.document.analysis.model_copy(update={"at": at | study.document.analysis.at})
    return replace(study, document=study.document.model_copy(update={"analysis": analysis}))


def optimum_record(best: OptimalDesign) -> dict[str, Any]:
    """For the JSON."""
    facts = "label", "level", "bound", "met", "binding", "relaxed", "gain"
    return {
        "design": best.design,
        "feasible": best.feasible,
        "objective": record(best.objective),
        "requirements": [
            record(each) | {name: _finite(getattr(each, name)) for name in facts}
            for each in best.requirements
        ],
        "margin_cost": _finite(best.margin_cost),
    }


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not np.isfinite(value) else value
