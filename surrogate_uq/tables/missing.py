"""The option `missing=`: words and numbers that the user lists as marks of no value."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ..core.arrays import Array
from .columns import Table
from .names import Names
from .notes import listing
from .numbers import is_number, parse

Missing: TypeAlias = str | float | Sequence[str | float] | None
_FORMS = "missing= takes a list of numbers, words and entries for one column, such as 'stress=0'"


def marks_of(missing: Missing) -> list[str]:
    """The entries of `missing`, as text."""
    if missing is None:
        return []
    marks = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    if isinstance(marks, Mapping) or not all(map(np.isscalar, marks := list(marks))):
        raise ValueError(f"{_FORMS}; got {missing!r:.80}.")
    return [str(mark).strip() for mark in marks]


def check_marks(table: Table, used: Collection[int] | None = None) -> None:
    """Refuse an entry for one column that would mark nothing. It may name any of those `used`."""
    names, index = table.names, Names(table.names)
    used = range(len(names)) if used is None else used
    cells = (cell.casefold() for own in table.cells.values() for cell in own)
    for mark in sorted(set(table.missing).difference(cells)) if table.missing else ():
        if re.match(r"\w.*?([<>]|[!=]=)", mark):
            raise ValueError(f"{_FORMS}, but no comparison; got {mark!r}.")
        name = mark.rpartition("=")[0].strip()
        if name and not any(i in used for i in index.named(name) or index.matching(name)):
            raise ValueError(
                f"missing= lists {mark!r}, but {name!r} is none of the columns that it can apply "
                f"to: {listing([names[i] for i in sorted(used)], 40)}."
            )


def check_named_marks(missing: Missing, names: Sequence[str]) -> None:
    """`check_marks` for columns of which only the names are known."""
    check_marks(marked_table([*names], [], np.empty((0, len(names))), missing))


def mark_missing(table: Table, missing: Missing) -> Table:
    """Blank the numbers that the user lists for all columns, and keep the other entries."""
    marks = marks_of(missing)
    table.missing = {mark.casefold() for mark in marks}
    sentinels = parse(marks, ".")
    if missing is not None and (np.isfinite(sentinels).any() or not marks):
        table.stated_marks = tuple(sentinels[np.isfinite(sentinels)])
    table.numbers[np.isin(table.numbers, sentinels) | np.isinf(table.numbers)] = np.nan
    table.missing |= {
        cell.casefold()
        for cells in (table.cells.values() if marks else ())
        for cell in cells
        if is_number(cell) and parse([cell.replace(",", ".")], ".")[0] in sentinels
    }
    return table


def marked_table(names: list[str], lines: list[int], numbers: Array, missing: Missing) -> Table:
    """A copy of the array `(lines, names)` as a table, in which to look for fill values."""
    return mark_missing(Table(names, lines, numbers.astype(float), {}), missing)
