"""The units and descriptions of a study's inputs and outputs."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..study.section import near_match

# The labels of statistics that are in the output's own unit.
_IN_OWN_UNIT = re.compile(r"(mean (above|below) )?(mean|std|median|mode|q[\d.]+|[\d.]+% quantile)")


@dataclass(frozen=True)
class Glossary:
    """Both are by name, and hold only the names that have one."""

    units: dict[str, str]
    descriptions: dict[str, str]

    @staticmethod
    def of(holders: Iterable[Any], names: Collection[str], **given: Any) -> "Glossary":
        """What `holders`, such as inputs and surrogates, declare; what is `given` outranks it.

        `names` are all the inputs and outputs, or empty where some result does not tell its own.
        """
        found: dict[str, dict[str, str]] = {"units": {}, "descriptions": {}}
        for holder in holders:
            for key, texts in found.items():
                texts |= getattr(holder, key, None) or {}
        for key, texts in found.items():
            texts |= _checked(key, given.get(key), names)
        return Glossary(*({k: v for k, v in texts.items() if v} for texts in found.values()))

    def label(self, name: str) -> str:
        """The name with its unit."""
        return f"{name} ({self.units[name]})" if name in self.units else name

    def about(self, name: str) -> str:
        return self.descriptions.get(name, "")

    def unit(self, name: str, statistic: str = "mean") -> str:
        """The unit of a statistic of `name`; empty for a pure number, and where it is not known."""
        unit = self.units.get(name, "")
        if unit and statistic == "variance":
            return f"{unit}²" if unit.isalpha() else f"({unit})²"
        return unit if _IN_OWN_UNIT.fullmatch(statistic.partition(",")[0]) else ""

    def axis(self, label: str) -> tuple[str, str]:
        """An axis that shows a name, or "mean of" one, with its unit; and the description."""
        if label in self.units or label in self.descriptions:
            return self.label(label), self.about(label)
        statistic, _, name = label.partition(" of ")
        unit = self.unit(name, statistic)
        return f"{label} ({unit})" if unit else label, ""


def _checked(key: str, texts: Any, names: Collection[str]) -> dict[str, str]:
    if texts is None:
        return {}
    if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
        raise TypeError(f"{key}= must be a dict of text by input or output name, got {texts!r}.")
    for name in texts:
        if names and name not in names:
            hint = near_match(str(name), names)
            raise ValueError(f"{key}= names {name!r}, which is no input or output here. {hint}")
    return dict(texts)
