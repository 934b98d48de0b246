"""What speaks against the answers, each once, with what to do about it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ...core.diagnostics import Diagnostic, merged

_OTHERWISE = "Remove this cause and repeat the analysis, or show that it cannot alter the decision."


@dataclass(frozen=True)
class Concern:
    cause: str
    remedy: str

    @staticmethod
    def of(warning: Diagnostic) -> "Concern":
        remedy = re.sub(r"\b(suggest|refine)\b", r"`\1`", warning.remedy)  # names of functions
        return Concern(warning.cause, remedy or _OTHERWISE)


def numbered(warnings: Iterable[Diagnostic]) -> tuple[list[Concern], dict[object, int]]:
    """Each fault, and its number from 1 by its diagnostics' `key`."""
    found = merged(warnings)
    return list(map(Concern.of, found)), {each.key: k for k, each in enumerate(found, 1)}
