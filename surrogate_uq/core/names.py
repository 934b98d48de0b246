"""Columns labelled by numbers, such as days, and the choice of an output by name or number.

Every name is text: the label 12 is the name "12". Where an output's name is a number, a number
selects by label, as in pandas. Otherwise it selects by position.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

OutputKey: TypeAlias = str | float

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def is_number(label: Any) -> bool:
    return isinstance(label, int | float | np.integer | np.floating) and not isinstance(label, bool)


def name_of(label: Any) -> str:
    """A label as text. With 15 digits, 12.0 is "12" and 0.1 + 0.2 is "0.3"."""
    if not is_number(label) or isinstance(label, Integral):
        return str(label)
    return f"{float(str(label)):.15g}"  # through text, so that a float32 0.1 stays 0.1


def whole_name(name: str) -> str:
    """The curve or map of a point such as "velocity[0.82]"; any other name as it is."""
    return name.rpartition("[")[0] or name if name.endswith("]") else name


def numbers_in(names: Sequence[str]) -> dict[str, float]:
    """The value of each name that is a number."""
    return {name: float(name) for name in names if _NUMBER.fullmatch(name)}


def _by_number(names: Sequence[str]) -> dict[str, str]:
    return {name_of(value): name for name, value in numbers_in(names).items()}


def with_named_keys(given: Mapping[Any, Any], names: Sequence[str]) -> dict[Any, Any]:
    """`given`, with each key that is the numeric label of one of `names` replaced by that name."""
    known = _by_number(names)
    return {known.get(name_of(k), k) if is_number(k) else k: value for k, value in given.items()}


def check_known(option: str, given: Iterable[Any], names: Sequence[str], kind: str) -> None:
    """Refuse an `option` whose keys are not among the `names` of inputs or outputs: the `kind`."""
    known = set(names)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{option} names {unknown[:20]}, but the {kind}s are {names[:20]}.")


def output_position(names: Sequence[str], output: OutputKey) -> int:
    """Where an output stands, given its name, its numeric label, or its position."""
    if isinstance(output, str):
        if output not in names:
            for point in (name for name in names if whole_name(name) == output):
                raise KeyError(
                    f"{output!r} is a curve or a map. Select one point, as {point!r}; or let a "
                    "function of the surrogate give a number, such as its peak."
                )
            raise KeyError(f"There is no output {output!r}; the outputs are {names[:20]}.")
        return names.index(output)
    if is_number(output) and (known := _by_number(names)):
        if name_of(output) in known:
            return names.index(known[name_of(output)])
        # Where no label is negative, a negative integer can only count from the end.
        if not (isinstance(output, Integral) and output < 0 <= min(map(float, known))):
            raise KeyError(
                f"There is no output labelled {output}; the outputs are {names[:20]}. Where "
                f"outputs are labelled by numbers, select one by its label, as {names[0]!r}."
            )
    if not isinstance(output, Integral):
        raise TypeError(f"Select one output, by its name or its position; got {output!r}.")
    if not -len(names) <= int(output) < len(names):
        raise IndexError(f"There is no output {output}; positions end at {len(names) - 1}.")
    return int(output) % len(names)
