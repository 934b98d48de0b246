"""What speaks against a figure, as data. `wording.py` puts each kind into words."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np

from .arrays import Array
from .names import whole_name
from .wording import WORDING

_OURS = ("surrogate_uq.", "contextlib")  # the modules that a warning does not point to
_LISTED = 4


class Diagnostic(str):
    """A warning's text, which keeps what it was made from. Match on these, never on the text.

    Attributes
    ----------
    kind : str
        A key of `WORDING`, which gives its `category`, `cause` and `remedy`.
    outputs : dict
        A figure, such as Q², for each output that it concerns. Empty where it concerns them all.
    place : tuple of str
        Where it holds, such as `("At t =", "7", "8")`; empty for everywhere.
    figures : dict
        The other values in its text. Those of one kind with another `subject` are different faults.
    """

    kind: str
    outputs: dict[str, float]
    place: tuple[str, ...]
    figures: dict[str, Any]
    category: type[Warning]
    cause: str
    remedy: str

    def __new__(
        cls,
        kind: str,
        outputs: Mapping[str, float] | None = None,
        place: tuple[str, ...] = (),
        /,
        **figures: Any,
    ) -> Self:
        category, *templates = WORDING[kind]
        words = {
            key: _listing(map(repr, x)) if type(x) is list else x for key, x in figures.items()
        }
        if outputs:
            each = _listing(_figures(outputs))
            words |= {"outputs": _listing(map(repr, outputs)), "each": each}
            words |= {"least": min(outputs.values()), "most": max(outputs.values())}
        cause, remedy = (template.format(**words) for template in templates)
        cause = f"{place[0]} {_listing(place[1:])}: {cause}" if place else cause
        self = super().__new__(cls, f"{cause} {remedy}".rstrip())
        self.kind, self.outputs, self.place = kind, dict(outputs or {}), place
        self.figures, self.category, self.cause, self.remedy = figures, category, cause, remedy
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Diagnostic, **self.figures), (self.kind, self.outputs, self.place)

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for the same fault of other outputs, at other values, or on another sample."""
        return self.kind, str(self.figures.get("subject")), self.place[:1]

    def at(self, *place: str) -> "Diagnostic":
        """With a place, unless it has one: a surrogate's own fault holds wherever it is used."""
        return Diagnostic(self.kind, self.outputs, self.place or place, **self.figures)

    def for_all(self) -> "Diagnostic":
        """In the same words, but concerning every output, as the fault of a condition does."""
        return Diagnostic(self.kind, self.outputs, self.place, **self.figures | {"shared": True})

    def about(self, outputs: Mapping[str, float]) -> "Diagnostic":
        return Diagnostic(self.kind, outputs, self.place, **self.figures)


def _figures(outputs: Mapping[str, float]) -> Iterator[str]:
    """The many points of a curve that share a figure are named together."""
    for figure, group in groupby(outputs, outputs.__getitem__):
        names = [*map(repr, own := list(group))]
        whole, *others = {*map(whole_name, own)}
        whole = f"{names[0]} to {names[-1]}" if others else repr(whole)
        for name in names if len(names) <= _LISTED else [f"{whole} as a whole"]:
            yield f"{figure:.2f} for {name}"


def _listing(texts: Iterable[str]) -> str:
    listed = list(texts)
    rest = len(listed) - _LISTED
    return ", ".join(listed[:_LISTED]) + f" and {rest} more" if rest > 1 else ", ".join(listed)


def per_output(
    kind: str, names: Sequence[str], where: Array, figure: Any = 0.0, **figures: Any
) -> list[Diagnostic]:
    """One diagnostic, with the `figure` of each output `where` it holds; none if there is none."""
    values = np.broadcast_to(figure, len(names))
    outputs = {names[j]: float(values[j]) for j in np.flatnonzero(where).tolist()}
    return [Diagnostic(kind, outputs, **figures)] if outputs else []


def some_of(names: Sequence[str], where: Array) -> dict[str, float]:
    """The `outputs` of a fault that holds `where` marked. With all or none marked, it is of all."""
    return {} if where.all() else {names[j]: 0.0 for j in np.flatnonzero(where).tolist()}


def concerning(diagnostics: Iterable[Diagnostic], names: Sequence[str]) -> list[Diagnostic]:
    """Those about these outputs, and those about all."""
    found = []
    for each in diagnostics:
        own = {name: each.outputs[name] for name in names if name in each.outputs}
        if len(own) == len(each.outputs) or "shared" in each.figures:
            found.append(each)
        elif own:
            found.append(each.about(own))
    return found


def merged(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each fault once, with all of its outputs and places."""
    groups: dict[tuple[Any, ...], dict[Diagnostic, None]] = {}
    for each in diagnostics:
        groups.setdefault(each.key, {})[each] = None
    found = []
    for first, *others in groups.values():
        outputs = {name: x for each in (first, *others) for name, x in each.outputs.items()}
        outputs = outputs if all(each.outputs for each in (first, *others)) else {}
        place = tuple(dict.fromkeys(part for each in (first, *others) for part in each.place))
        found.append(Diagnostic(first.kind, outputs, place, **first.figures) if others else first)
    return found


def sound(diagnostics: Iterable[Diagnostic], known: Iterable[Diagnostic] = ()) -> list[Diagnostic]:
    """Issue each fault once as a warning, at the user's line, unless it is `known`. Gives all."""
    found, said, level = merged(diagnostics), {each.key for each in known}, 1
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith(_OURS):
        level += 1
    for each in found:
        if each.key not in said:
            warnings.warn(str(each), each.category, stacklevel=level)
    return found
