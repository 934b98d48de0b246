"""The units and descriptions of inputs and outputs, and the unit of each figure made from them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from .names import check_known, whole_name, with_named_keys


@dataclass(frozen=True)
class Glossary:
    """Both are by name. In `a | b`, a name in both takes `b`'s text."""

    units: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

    def __or__(self, other: "Glossary") -> "Glossary":
        return Glossary(self.units | other.units, self.descriptions | other.descriptions)

    @staticmethod
    def of(holders: Iterable[Any]) -> "Glossary":
        """Those of `holders` that are or have a `glossary`, joined; the first outranks the rest."""
        found = Glossary()
        for holder in holders:
            own = holder if isinstance(holder, Glossary) else getattr(holder, "glossary", None)
            found = own | found if isinstance(own, Glossary) else found
        return found

    def label(self, name: str) -> str:
        """The name with its unit."""
        return with_unit(name, self.unit(name))

    def about(self, name: str) -> str:
        return self.descriptions.get(name) or self.descriptions.get(whole_name(name), "")

    def unit(self, name: str, power: int = 1) -> str:
        """The unit of `name` to a power from -1 to 2; empty for 0, and where it is not known."""
        unit = self.units.get(name) or self.units.get(whole_name(name), "")
        factor = unit if unit.isalpha() else f"({unit})"
        return unit and {-1: f"1/{factor}", 0: "", 1: unit, 2: f"{factor}²"}[power]


@dataclass(frozen=True)
class Measure:
    """The unit of an input or output to a power, and the glossary that may know that unit.

    For an array of figures, `name` is an array of the same shape.
    """

    name: Any
    power: int
    glossary: Glossary

    def __getitem__(self, index: Any) -> "Measure":
        return replace(self, name=self.name[index])

    def unit(self, given: Glossary) -> str:
        """What is `given` outranks its own glossary."""
        return (self.glossary | given).unit(str(self.name), self.power)


# The glossary of the plot being drawn: `plotting_with` sets it, and the axes' labels read it.
PLOTTED: ContextVar[Glossary] = ContextVar("PLOTTED")


@contextmanager
def plotting_with(holder: Any) -> Iterator[None]:
    """Plots take units from `holder`'s glossary. An enclosing one, as a report's, outranks it."""
    token = PLOTTED.set(Glossary.of([PLOTTED.get(None), holder]))
    try:
        yield
    finally:
        PLOTTED.reset(token)


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def checked_texts(what: str, given: Any, names: Sequence[str], kind: str) -> dict[str, str]:
    """The option `what` as a dict of text by the `names` of inputs or outputs, which is `kind`."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
        raise TypeError(f"{what} must be a dict of text by {kind} name, got {given!r:.80}.")
    check_known(what, given := with_named_keys(given, names), names, kind)
    return given


def of_outputs(
    units: Any, descriptions: Any, names: Sequence[str], others: Sequence[str] | None = None
) -> Glossary:
    """Each is a dict by output, or one text for a single output.

    It may name the `others` too, such as coordinates; by default anything, as a fit has checked it.
    """

    def texts(what: str, given: Any) -> dict[str, str]:
        single = isinstance(given, str) and len(names) == 1
        own = {names[0]: given} if single else given
        more = [*own] if others is None and isinstance(own, Mapping) else others or []
        known = [*names, *(name for name in more if isinstance(name, str))]
        return checked_texts(what, own, known, "output")

    return Glossary(texts("units", units), texts("descriptions", descriptions))
