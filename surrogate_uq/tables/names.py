"""Columns found by the names that a user gives, however the file spells them."""

import difflib
import fnmatch
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from ..core.export import FORMULA_STARTS
from ..core.warnings import TrustWarning
from .notes import listing

IDENTIFIER = re.compile(
    r"(run|sample|case|eval|evaluation|sim|simulation|job|row|trial|design|experiment|iteration)"
    r"[ .-]?(id|no\.?|nr\.?|num|number|index|#)?"
    r"|id|idx|index|no\.?|nr\.?|unnamed(1|: 0)|index level \d+|row\.names|"
)


def unquoted(cell: str) -> str:
    """Undo `core.export.as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def as_list(names: str | Sequence[str]) -> list[str]:
    """One name or several, as a list."""
    listed = list(names) if not isinstance(names, str | int) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise TypeError(f"Columns are chosen by name, such as 'column3'; got {listing(listed)}.")
    return listed


def folded(name: str) -> str:
    """A name without its letter case, its spacing and a leading comment sign."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\u200b", "")
    return re.sub(r"[\s_]+", " ", plain.lstrip("#%")).strip()


def without_unit(name: str) -> str:
    """`folded`, less a unit in brackets at its end."""
    return re.sub(r"(?<=.)\s?(\[[^\[\]]*\]|\([^()]*\))$", "", folded(name))


def _has_unit(header: str, unit: str) -> bool:
    """Letter case counts, as in mPa and MPa; spacing and superscripts do not."""
    header, unit = ("".join(unicodedata.normalize("NFKC", text).split()) for text in (header, unit))
    return header.endswith((f"({unit})", f"[{unit}]"))


def shape(label: str) -> str:
    """What the labels of a series, such as run_9 and run_10, have in common."""
    return re.sub(r"\d+", "0", label)


def is_identifier(name: str) -> bool:
    """Whether a name is one that people give to a column of run numbers."""
    return bool(IDENTIFIER.fullmatch(folded(name)))


class Names:
    """The names of a table's columns, indexed so that each look-up takes constant time."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._exact = self._index(str)

    def _index(self, key: Callable[[str], str]) -> dict[str, list[int]]:
        index = defaultdict(list)
        for position, name in enumerate(self.names):
            index[key(name)].append(position)
        return index

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return self._index(folded)

    @cached_property
    def _bare(self) -> dict[str, list[int]]:
        return self._index(without_unit)

    def named(self, name: str) -> list[int]:
        """The columns that bear this name, by the strictest comparison that finds any."""
        key = folded(name)
        return self._exact.get(name) or self._folded.get(key) or self._bare.get(key) or []

    def matching(self, pattern: str) -> list[int]:
        """The columns that fit a pattern with `*` or `?`. Brackets stand for themselves."""
        if "*" not in pattern and "?" not in pattern:
            return []
        for index, key in ((self._exact, pattern), (self._folded, folded(pattern))):
            fits = re.compile(fnmatch.translate(key.replace("[", "[[]"))).match
            if found := sorted(i for name, places in index.items() if fits(name) for i in places):
                return found
        return []

    def has(self, name: str) -> bool:
        """Whether any column fits this name or pattern."""
        return bool(self.named(name) or self.matching(name))

    def check_units(self, units: Mapping[str, str] | None) -> list[str]:
        """Warn of each header whose unit is not that which is expected, and give those texts."""
        notes = [
            f"The column {header!r} is taken as {name!r}, which is stated in {unit}. Units are not "
            "converted: convert the column, or correct either unit."
            for name, unit in (units or {}).items()
            for header in (self.names[i] for i in self.named(name))
            if folded(header) != folded(name) and not _has_unit(header, unit)
        ]
        for note in notes:
            warnings.warn(note, TrustWarning, stacklevel=3)
        return notes

    def select(self, wanted: Sequence[str]) -> dict[int, str]:
        """Each wanted column's position and its name: as asked for, or the file's for a pattern."""
        chosen: dict[int, str] = {}
        asked: dict[int, str] = {}
        for name in wanted:
            found = self.named(name)
            if len(found) > 1:
                differ = len({self.names[i] for i in found}) > 1
                advice = f"Name one in full, or all as {name + '*'!r}."
                raise ValueError(
                    f"{name!r} fits the columns {listing([i + 1 for i in found])} "
                    f"({listing([self.names[i] for i in found])}). "
                    + (advice if differ else "Give them different names.")
                )
            if found:
                if asked.setdefault(found[0], name) != name:
                    raise ValueError(f"{asked[found[0]]!r} and {name!r} name the same column.")
                chosen[found[0]] = name
            elif found := self.matching(name):
                chosen.update({i: self.names[i] for i in found if i not in chosen})
            else:
                near = difflib.get_close_matches(name, self.names[:2000], n=1)
                hint = f" Did you mean {near[0]!r}?" if near else ""
                raise ValueError(f"no column {name!r} among {listing(self.names, 40)}.{hint}")
        return chosen
