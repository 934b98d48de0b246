"""Inputs that are set, by `at` or by a choice, while the others keep their distribution."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...inputs.categorical import Categorical
from ...inputs.joint import Inputs
from ...inputs.tabulated import constant
from ..tables.notes import listing
from .keys.section import near_match


def held(inputs: Inputs, at: Mapping[str, float | str]) -> Inputs:
    laws: dict[str, Any] = {}
    for name, value in at.items():
        if name not in inputs:
            raise ValueError(f"{name!r} is a random field, which cannot be held at one value.")
        if labels := inputs.categories.get(name):
            if value not in labels:
                hint = near_match(str(value), map(str, labels))
                raise ValueError(f"{name!r} has no label {value!r}. {hint}")
            laws[name] = Categorical({label: float(label == value) for label in labels})
        elif isinstance(value, str) or (inputs[name].integer and value % 1):
            kind = "whole number" if inputs[name].integer else "number"
            raise ValueError(f"expected a {kind} for {name!r}, got {value!r}.")
        else:
            laws[name] = constant(value)
    return inputs | laws if laws else inputs


def released(posterior: Inputs, prior: Inputs, names: Iterable[str]) -> Inputs:
    """The `posterior`, with these inputs as in the `prior`.

    A value that is chosen afresh does not share the dependence that a calibration brought in.
    """
    linked = {name for name, dependent in zip(prior.names, prior.dependent) if dependent}
    laws = {name: prior[name] for name in names if posterior[name] is not prior[name]}
    apart = {name: constant(0.0) for name in laws if name not in linked}
    return posterior | apart | laws if laws else posterior


def described(at: Mapping[str, float | str], units: Mapping[str, str]) -> str:
    values = {name: v if isinstance(v, str) else f"{v:.10g}" for name, v in at.items()}
    return ", ".join(f"{name} = {v} {units.get(name, '')}".rstrip() for name, v in values.items())


def needs_laws(names: list[str]) -> str:
    return (
        f"{listing(names)} must have a law or a value here, not an interval. Give a value under "
        f"[analysis], as at = {{ {names[0]} = ... }}."
    )
