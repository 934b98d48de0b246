"""Numbers such as -9999 and 1e20, which programs write where they have no value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import poisson

from ..core.arrays import Array
from .columns import Table
from .notes import listing
from .numbers import last_place

_HUGE = 1e15  # From here on a fill value may be rounded, or have passed through single precision.
_FAR = 30  # times the largest other value of a column
_CHANCE = 1e-6
_LEAST_VALUES = 8  # distinct ones, whose span says how far the results spread
_NINES = [float(f"{'9' * n}e{power}") for n in range(2, 12) for power in range(2 - n, 1)]
_WRITTEN = np.array([*_NINES, 999.25, 7777, 8888, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31])
_SINGLE = _WRITTEN.astype(np.float32)
_CODES = np.union1d(_WRITTEN, _SINGLE[_SINGLE % 1 > 0])
_POWERS = np.array([float(f"1e{power}") for power in range(6, 15)])
# netCDF's and Surfer's defaults, and the largest numbers of three types.
_LIMITS = [9.96921e36, 1.70141e38, 3.40282e38, 1.797693e308, 2.0**63]
_LARGE = np.sort(
    [*_LIMITS, *(float(f"{m}e{p}") for m in (1, 9.9, 9.99, 9.999, 9.9999) for p in range(15, 308))]
)
_DECLARATION = re.compile(r"miss|fill|no.?data|null|undef|fail", re.I)


class Candidate(NamedTuple):
    """A number that does not belong with the rest of its column."""

    column: int
    value: float
    certain: bool


def blank_fills(
    table: Table,
    chosen: Mapping[int, str],
    failed: np.ndarray | None = None,
    partial: bool = False,
    place: str = "on line(s)",
    presumed: float = -np.inf,
    starts: Sequence[int] = (),
) -> None:
    """Turn the chosen columns' fill values into NaN, or refuse where they may be real.

    Parameters
    ----------
    table : Table
        Of `n` rows; changed in place.
    chosen : dict
        Names, by column.
    failed : array of bool (n,), optional
        The rows that the file calls failed runs, if the columns are their outputs.
    partial : bool
        Whether a run that lacks some of these columns is still used.
    place : str
        What a message puts before the table's `lines`.
    presumed : float
        An unclear number up to this one is taken for a fill value.
    starts : sequence of int
        Where the rows are the points of curves, the first row of each.
    """
    for column in chosen if any("=" in mark for mark in table.missing) else ():
        table.blank(table.listed(column), column)
    searched = replace(table, numbers=table.numbers.copy()) if starts else table
    for column in chosen if starts else ():
        _hide_real_points(np.split(searched.numbers[:, column], starts[1:]))
    found = list(_fill_candidates(searched, list(chosen)))
    if failed is not None and table.stated_marks != ():
        numbers = searched.numbers
        found += [Candidate(i, 0.0, False) for i in chosen if _has_stray_zeros(numbers[:, i])]
    declared = " ".join(text for text in table.remarks if _DECLARATION.search(text))
    marks = {float(word) for word in re.findall(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?", declared)}
    marks |= {suspect.value for suspect in found if suspect.certain or suspect.value <= presumed}
    blanked, ambiguous = [], []
    for suspect in found:
        rows = table.numbers[:, suspect.column] == suspect.value
        if suspect.value in marks or (failed is not None and failed[rows].all()):
            table.blank(rows, suspect.column)
            blanked.append(suspect)
        else:
            ambiguous.append(suspect)
    if blanked:
        table.notes.append(
            f"Took {_named(blanked, chosen)} for a missing value. If it is real, set missing= to "
            "an empty list."
        )
    if failed is not None and not partial:  # a run that lacks another output no longer matters
        complete = ~np.isnan(table.numbers[:, list(chosen)]).any(axis=1)
        ambiguous = [s for s in ambiguous if (table.numbers[complete, s.column] == s.value).any()]
    _refuse(table, ambiguous, chosen, place)


def _hide_real_points(curves: list[Array]) -> None:
    """Set to NaN the points that are round for a reason, and so are no fill values.

    Those are an initial value from which a curve goes on smoothly, and zeros that every run has.
    """
    rests = len(curves) > 1 and all((curve == 0).any() for curve in curves)
    for curve in curves:
        moved = int(np.argmax(curve != curve[0]))
        steps = np.abs(np.diff(curve[moved : moved + 4] / 2))
        if moved and abs(curve[moved] / 2 - curve[0] / 2) / 2 <= steps.max(initial=0):
            curve[:moved] = np.nan
        if rests:
            curve[curve == 0] = np.nan


def refuse_filled_inputs(table: Table, chosen: Mapping[int, str]) -> None:
    """Refuse an input of -9999. One of 1e20 may well be meant, say for a rigid spring."""
    found = _fill_candidates(table, list(chosen))
    _refuse(table, [suspect for suspect in found if suspect.certain and suspect.value < 0], chosen)


def _named(found: list[Candidate], chosen: Mapping[int, str]) -> str:
    values = ", ".join(list(dict.fromkeys(repr(s.value).removesuffix(".0") for s in found))[:12])
    return f"{values} in {listing(list(dict.fromkeys(chosen[s.column] for s in found)), 4)}"


def _refuse(
    table: Table, found: list[Candidate], chosen: Mapping[int, str], place: str = "on line(s)"
) -> None:
    if not found:
        return
    rows = np.flatnonzero(table.numbers[:, found[0].column] == found[0].value)
    lines = list(dict.fromkeys(table.lines[i] for i in rows))
    where = f"{_named(found, chosen)}, {place} {listing(lines, 6)},"
    if table.stated_marks:
        table.notes.append(f"Kept {where} as missing= does not list it.")
    else:
        raise ValueError(
            f"the numbers {where} look like missing values. If they are, list them in missing=, "
            f"as '{chosen[found[0].column]}={found[0].value:.15g}'. If they are real, set "
            "missing= to an empty list."
        )


def is_conventional(numbers: Array) -> np.ndarray:
    """Which numbers are among those that programs use as fill values.

    Parameters
    ----------
    numbers : array of any shape

    Returns
    -------
    array of bool, of that shape
    """
    size = np.abs(numbers)
    found = np.isin(size, _CODES) & ((numbers < 0) | (size >= 999)) | np.isin(size, _POWERS)
    huge = size[size >= _HUGE]
    nearest = _LARGE[np.searchsorted(_LARGE, huge * (1 - 1e-5)).clip(max=len(_LARGE) - 1)]
    found[size >= _HUGE] = np.abs(huge / nearest - 1) < 2e-5
    return found


def _fill_candidates(table: Table, columns: list[int]) -> Iterator[Candidate]:
    if table.stated_marks == ():
        return
    numbers = table.numbers[:, columns]
    conventional = is_conventional(numbers)
    size = np.nan_to_num(np.abs(numbers))
    # A penalty value is any number that repeats exactly, and is 1,000 times the other results.
    top = size == size.max(axis=0)
    second = np.where(top, 0, size).max(axis=0)
    penalty = top & (top.sum(axis=0) > 1) & (second > 0) & (size / 1000 > second)
    # So is a repeated -1, in a column that is otherwise positive.
    minus = numbers == -1
    minus &= (minus.sum(axis=0) > 1) & ~((numbers <= 0) & ~minus & ~conventional).any(axis=0)
    marked = conventional | penalty | minus
    for i in np.flatnonzero(marked.any(axis=0)).tolist():
        values = numbers[:, i]
        rest = values[~marked[:, i] & np.isfinite(values)]
        candidates, counts = np.unique(values[marked[:, i]], return_counts=True)
        if len(candidates) > 3:  # a program has one or two such marks; more are real powers of ten
            continue
        for value, count in zip(candidates.tolist(), counts.tolist()):
            certain = _is_fill(value, count, rest, len(columns))
            if certain is not None:
                yield Candidate(columns[i], value, certain)


def _has_stray_zeros(values: Array) -> bool:
    """Whether exact zeros lie further from an output's other values than those span."""
    if not (values == 0).any():
        return False
    rest = np.unique(values[np.isfinite(values) & (values != 0)])
    return bool(len(rest) >= _LEAST_VALUES and abs(rest).min() / 2 > np.ptp(rest / 2))


def _is_fill(value: float, count: int, rest: Array, n_columns: int) -> bool | None:
    """True for a fill value, None for a result, and False where it may be either."""
    is_code = abs(value) in _CODES
    is_classic = (is_code and value < 0) or abs(value) >= _HUGE
    if not len(rest):
        return False if is_code and value < 0 else None
    distances = np.abs(rest / 2 - value / 2)  # halves, which cannot overflow
    next_decade = not is_code and np.isclose(rest, value / 10, rtol=1e-9, atol=0).any()
    if value != -1 and not next_decade and distances.min() > 3 * np.ptp(rest / 2):
        if not is_code and abs(value) < _HUGE and abs(value) / _FAR < np.abs(rest).max():
            return None  # a round limit, such as the run-out of a fatigue life
        is_far = abs(value) / _FAR > np.abs(rest).max() > 0
        return is_far and is_classic and bool(is_conventional(np.array([value]))[0])
    is_outlier = not rest.min() < value < rest.max() and distances.min() > np.ptp(rest / 2) / 4
    if is_code and (is_outlier or value < 0 <= rest.min()):
        return False
    is_classic |= value == -1 and len(np.unique(rest)) > 5
    if not (is_code or (count > 1 and is_classic)):
        return None
    # Expected exact hits: the local density of the results times their rounding step.
    near = np.argsort(distances)[:10]
    places = [last_place(x) for x in rest[near].tolist()]
    radius = distances[near].max()
    expected = 10.0 ** np.median(np.array(places)) * (distances <= radius).sum() / 4 / radius
    return False if n_columns * poisson.sf(count - 1, expected) < _CHANCE else None
