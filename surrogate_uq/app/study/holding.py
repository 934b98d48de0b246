"""Inputs that are set, by `at` or by a choice, while the others keep their distribution."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...analysis.engine.variables import intervals, variable, with_values
from ...inputs.categorical import Categorical
from ...inputs.joint import Inputs
from ...inputs.tabulated import constant
from .file import Study
from .keys.section import near_match


def held(inputs: Inputs, at: Mapping[str, float | str]) -> Inputs:
    """With each input, or parameter such as "R.mean", at its value."""
    for name, value in at.items():
        if labels := inputs.categories.get(name):
            if value not in labels:
                hint = near_match(str(value), map(str, labels))
                raise ValueError(f"{name!r} has no label {value!r}. {hint}")
            inputs = inputs | {name: Categorical({each: float(each == value) for each in labels})}
        elif isinstance(value, str):
            raise ValueError(f"expected a number for {name!r}, got {value!r}.")
        elif name in inputs:
            if inputs[name].integer and value % 1:
                raise ValueError(f"expected a whole number for {name!r}, got {value!r}.")
            inputs = inputs | {name: constant(value)}
        elif name in (known := {each.name: each for each in intervals(inputs)}):
            inputs = with_values(inputs, {known[name]: value})
        else:
            raise ValueError(
                f"{name!r} is a random field, or a parameter that is no interval, so it cannot be "
                "held at a value."
            )
    return inputs


def with_priors(posterior: Inputs, prior: Inputs, names: Iterable[str]) -> Inputs:
    """The `posterior`, with these inputs as in the `prior`.

    A value that the user chooses is independent of the others, whatever a calibration found.
    """
    linked = {name for name, dependent in zip(prior.names, prior.dependent) if dependent}
    stated: dict[str, Any] = {n: prior[n] for n in names if posterior[n] is not prior[n]}
    apart = {name: constant(0.0) for name in stated if name not in linked}
    return posterior | apart | stated if stated else posterior


def inputs_for(study: Study, posterior: Inputs, swept: Collection[str] = ()) -> Inputs:
    """The inputs of a question: the `swept` variables as stated, and the others as `at` has them.

    No other interval may be left.
    """
    at, free = study.document.analysis.at, [variable(study.inputs, name) for name in swept]
    owners, names = [study.inputs.names[each.column] for each in free], [each.name for each in free]
    for owner, each in zip(owners, free):
        if each.parameter and owner in at:
            raise ValueError(
                f"[analysis] at holds {owner!r} itself, which removes its scatter. Hold the "
                f'swept parameter, as at = {{ "{each.name}" = ... }}.'
            )
    others = {name: value for name, value in at.items() if name not in names}
    inputs = held(with_priors(posterior, study.inputs, owners), others)
    if loose := [each.name for each in intervals(inputs) if each.name not in names]:
        raise ValueError(
            f"{loose[0]!r} must have a distribution or a value here, not an interval. Give a value "
            f"under [analysis], as at = {{ {loose[0]} = ... }}."
        )
    return inputs


def described(at: Mapping[str, float | str], units: Mapping[str, str]) -> str:
    def one(name: str, value: float | str) -> str:
        unit = units.get(name) or units.get(name.rpartition(".")[0], "")
        return f"{name} = {value if isinstance(value, str) else f'{value:.10g}'} {unit}".rstrip()

    return ", ".join(one(*pair) for pair in at.items())
