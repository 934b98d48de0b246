"""What speaks against the answers, each once, with what to do about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

# A warning names its cause and then its remedy, which starts a clause with one of these words.
_REMEDY = re.compile(
    r"(?<=[.;] )(?:add|check|declare|give|measure|narrow|pass|prefer|raise|repeat|state|suggest|use"
    r"|widen|a higher|a larger) ",
    re.IGNORECASE,
)
_FAILED = re.compile(r"\bfail(ed|s)\b|NaN|no finite output")
_FOR_FAILED = (
    "Find out why the simulator fails there and mend it, or narrow the laws to where it works."
)
_OTHERWISE = "Remove this cause and repeat the analysis, or show that it cannot alter the decision."
_ALIKE = 0.5  # the share of their words that two wordings of one warning have in common


@dataclass(frozen=True)
class Concern:
    """A warning in two parts."""

    cause: str
    remedy: str

    @staticmethod
    def of(warning: str) -> "Concern":
        if (found := _REMEDY.search(warning)) is None:
            return Concern(warning, _FOR_FAILED if _FAILED.search(warning) else _OTHERWISE)
        cause, remedy = warning[: found.start() - 2], warning[found.start() :]
        remedy = re.sub(r"\b(suggest|refine)\b(?!`)", r"`\1`", remedy)  # names of functions
        return Concern(f"{cause}.", remedy[0].upper() + remedy[1:])


@dataclass
class Concerns:
    """Numbers the warnings from 1, in the order in which they come."""

    listed: list[Concern] = field(default_factory=list)
    _numbers: dict[str, int] = field(default_factory=dict)

    def number(self, warning: str, among: Sequence[str] = ()) -> int:
        """One output's warning takes the number of its like `among` those of all the outputs."""
        if warning not in self._numbers:
            words = warning.split()
            likeness = {w: SequenceMatcher(None, words, w.split()).ratio() for w in among}
            like = max(likeness, key=likeness.__getitem__, default=None)
            if like is not None and like != warning and likeness[like] >= _ALIKE:
                self._numbers[warning] = self.number(like)
            else:
                self.listed.append(Concern.of(warning))
                self._numbers[warning] = len(self.listed)
        return self._numbers[warning]
