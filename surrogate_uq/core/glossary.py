"""The units and descriptions of inputs and outputs, and the unit of each figure made from them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .names import with_named_keys

# The labels of statistics that are in the output's own unit.
_IN_OWN_UNIT = re.compile(
    r"(mean (above|below) )?(mean|std|median|mode|q[\d.e-]+|[\d.]+% quantile)"
)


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
        return self.descriptions.get(name, "")

    def unit(self, name: str, statistic: str = "mean") -> str:
        """The unit of a statistic of `name`; empty for a pure number, and where it is not known."""
        unit = self.units.get(name, "")
        if unit and statistic == "variance":
            return f"{_factor(unit)}²"
        if unit and statistic == "density":
            return f"1/{_factor(unit)}"
        return unit if _IN_OWN_UNIT.fullmatch(statistic.partition(",")[0]) else ""

    def unit_in(self, label: str) -> str:
        """The unit of a name, or of a label such as "mean of" one."""
        statistic, _, name = label.partition(" of ")
        return self.unit(label) or self.unit(name, statistic)

    def axis(self, label: str) -> tuple[str, str]:
        """Such a label with its unit; and a name's description."""
        return with_unit(label, self.unit_in(label)), self.about(label)

    def by_row(self, rows: pd.Index, output: str = "", statistic: str = "") -> list[str]:
        """The unit of each row, by its levels "output" and "statistic" or else by those given."""
        outputs, statistics = (
            rows.get_level_values(level) if level in rows.names else [given] * len(rows)
            for level, given in (("output", output), ("statistic", statistic))
        )
        return list(map(self.unit, outputs, statistics))


# That of the result which is being plotted: `draws_on_axes` sets it, and the figure's end reads it.
PLOTTED: ContextVar[Glossary] = ContextVar("PLOTTED")


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def _factor(unit: str) -> str:
    return unit if unit.isalpha() else f"({unit})"


def checked_texts(what: str, given: Any, names: Sequence[str], kind: str) -> dict[str, str]:
    """The option `what` as a dict of text by the `names` of inputs or outputs, which is `kind`."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
        raise TypeError(f"{what} must be a dict of text by {kind} name, got {given!r:.80}.")
    given, known = with_named_keys(given, names), set(names)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{what} names {unknown[:20]}, but the {kind}s are {names[:20]}.")
    return given


def of_outputs(units: Any, descriptions: Any, names: Sequence[str]) -> Glossary:
    """Each is a dict by output, or one text for a single output."""

    def texts(what: str, given: Any) -> dict[str, str]:
        single = isinstance(given, str) and len(names) == 1
        return checked_texts(what, {names[0]: given} if single else given, names, "output")

    return Glossary(texts("units", units), texts("descriptions", descriptions))
