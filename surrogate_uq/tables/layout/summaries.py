"""Rows under a table that hold statistics of the runs above them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import chain

import numpy as np

from ..fills import is_conventional
from ..names import shape
from ..numbers import SPELLINGS, is_number, is_text, last_place, parse, plain
from ..roles.dependence import is_stratified
from ..source import Row

MOST_ROWS = 20
_MOST_COLUMNS = 200
# These labels mark a summary even if its figures are out of date.
_NAMED = re.compile(
    r"((grand |sub)?totals?|sum(me)?|mean|average|avg|median|std\.? ?(dev)?|count):?", re.I
)
_MEAN = re.compile(r"(mean|average|avg|mittel|moyenne|m[eé]dia|promedio|total).*", re.I)
_NOMINAL = re.compile(r"(nominal|base|ref|cent(er|re)|default|design ?point).*", re.I)
# A row is a summary if a run would match with less probability: with a label or gap, and without.
_CHANCE_MARKED, _CHANCE_PLAIN = 1e-2, 1e-6
# A plain row that holds the mean is a run if any run would match with more probability than the
# first, or a nominal run with more than the second: few tables end in a nominal run.
_CHANCE_RUN, _CHANCE_NOMINAL = 1e-2, 0.5
_CHANCE_MEAN = 1e-3  # a summary if a nominal run would match with less
_ORDER = frozenset({"min", "max", "quartile"})


def count_runs(
    rows: Sequence[Row], size: int, spaced: bool, decimal: str | None
) -> tuple[int, list[str]]:
    """Find where the runs end and their summary starts.

    Parameters
    ----------
    rows : sequence of Row
        The rows below the header.
    size : int
        The number of columns.
    spaced : bool
        Whether white space separates them, so that a label may take several cells.
    decimal : str or None
        The decimal mark, if it is known.

    Returns
    -------
    count : int
        The number of rows before the summary.
    notes : list of str
    """
    tail = _LastRows(rows, size, spaced, decimal)
    starts = range(max(len(rows) - MOST_ROWS, 1), len(rows))
    plain_starts = (start for start in starts if tail.is_statistic(start, start))
    # It may also open with a statistic that is not tried here, such as a skewness.
    labelled = (start for start in reversed(starts) if tail.label(start, start))
    end = next(filter(tail.is_summary, chain(plain_starts, labelled)), len(rows))
    while 1 < end < len(rows) and not any(map(is_number, rows[end - 1].cells)):
        end -= 1  # the summary's own heading
    if (verdict := tail.mean_or_run(end - 1)) == "unclear":
        raise ValueError(
            f"line {rows[end - 1].line} holds the mean of the rows above, and may be a summary or "
            "a nominal run. If it is a summary, remove it. If it is a run, move it further up."
        )
    note = (
        f"Took line {rows[end - 1].line} as a run, though it holds the mean of the rows above. If "
        "it is a summary, remove it."
    )
    return end, [note] * (verdict == "run")


def _statistics(values: np.ndarray) -> list[tuple[str, float]]:
    n = len(values)
    with np.errstate(over="ignore", invalid="ignore"):
        variances = [values.var(), values.var(ddof=1), values.var(ddof=1) / n]
        found = [("mean", values.mean()), ("sum", values.sum()), ("count", n)]
        found += [("min", values.min()), ("max", values.max()), ("range", np.ptp(values))]
        found += [("quartile", value) for value in np.quantile(values, [0.25, 0.5, 0.75])]
    found += [("variance", value) for value in variances[:2]]
    return found + [("deviation", math.sqrt(value)) for value in variances]


class _Column:
    """The numbers that the runs have in one column, and the row of each."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers, self.rows = numbers, np.flatnonzero(np.isfinite(numbers))
        self.values = numbers[self.rows]
        self.is_numeric = len(self.values) > 1
        self.counts_up = len(self.values) > 2 and bool((np.diff(self.values) == 1).all())

    @cached_property
    def statistics(self) -> list[tuple[str, float]]:
        """Those of all values, and of all but fill values: a summary may skip the failed runs."""
        results = self.values[~is_conventional(self.values)]
        further = _statistics(results) if 1 < len(results) < len(self.values) else []
        return _statistics(self.values) + further

    def resolution(self, value: float, step: float) -> float:
        """A figure's `step`, or more if the runs have as many significant digits but are larger.

        The mean of n values that are rounded to steps of h is off by up to about h / √n.
        """
        largest = np.sort(abs(self.values))[-5:].tolist()
        if not value or not largest[-1]:
            return step
        top = Decimal(largest[-1]).adjusted()
        digits = (10.0 ** last_place(x) for x in largest if x and Decimal(x).adjusted() == top)
        own = min(step * 10.0 ** min(top - Decimal(value).adjusted(), 300), *digits)
        return max(step, 2 * own / math.sqrt(len(self.values))) if own > 2 * step else step

    def matches(self, value: float, step: float) -> set[str]:
        """The statistics that round to `value`."""
        # The summary may be of the values before they were rounded.
        tolerance = (0.501 + len(self.values) ** -0.5) * step + 1e-12 * abs(value)
        return {name for name, figure in self.statistics if abs(figure - value) <= tolerance}

    def is_centre(self, value: float, step: float) -> bool:
        """Whether the runs lie symmetrically about `value`, as in a design."""
        ordered = np.sort(self.values)
        tolerance = min(2 * step + 1e-12 * abs(ordered).max(), np.ptp(ordered) / 100)
        return bool(np.ptp(ordered) and abs(ordered + ordered[::-1] - 2 * value).max() <= tolerance)

    def is_rounder(self, step: float) -> bool:
        """Whether a figure has far fewer digits than the runs, as a nominal value of 0.5 has."""
        steps = self.values / step
        return step > self.values.std() / 10 and not np.allclose(steps, steps.round())

    def chance(self, value: float, step: float) -> float:
        """Roughly, how likely a further run is to have this very value, if it may be chosen."""
        spread = max(self.values.std(), abs(value - self.values.mean()))
        if (self.values == value).sum() > 1 or self.is_centre(value, step) or step >= spread:
            return 1.0
        return 1.0 if step > spread / 10 and self.is_rounder(step) else step / spread

    def frequency(self, value: float, step: float) -> float:
        """How likely a run that is drawn like the others is to have this value."""
        share = ((abs(self.values - value) <= step / 2).sum() + 1) / (len(self.values) + 1)
        return float(min(share, self.chance(value, step)))


def _nominal_chance(compared: list[tuple[_Column, float, float]]) -> tuple[float, bool]:
    """P(a nominal run equals the mean in every column); and whether the last column is linear.

    A design's input has its mean at the nominal value. An output there differs from its mean by
    about s, the residual of a fit that is linear in each input, and so matches with probability
    step / s. For a linear model that is 1, and the row is a valid run even if it is a summary.
    So is a row that repeats a run.
    """
    table = np.column_stack([column.numbers for column, _, _ in compared])
    table = table[np.isfinite(table).all(axis=1)]
    if (n := len(table)) < 3 or (table == [value for _, value, _ in compared]).all(axis=1).any():
        return 1.0, False
    sizes = np.abs(table).max(axis=0).clip(1e-300)
    centred = table / sizes - (table / sizes).mean(axis=0)
    symmetric = np.array([column.is_centre(value, step) for column, value, step in compared])
    factors = centred[:, symmetric]
    a, b = np.triu_indices(symmetric.sum(), 1)
    products = [factors[:, a] * factors[:, b]] if len(a) + symmetric.sum() < n - 1 else []
    terms, chance, is_linear = np.hstack([factors, *products]), 1.0, False
    is_even = {
        j: column.is_rounder(step) or (n > 5 and is_stratified(centred[:, j]))
        for j, (column, _, step) in enumerate(compared)
        if not symmetric[j] and centred[:, j].any()
    }
    for j in sorted(is_even, key=lambda j: not is_even[j]):  # the inputs first
        step, own = compared[j][2], centred[:, j]
        coefficients, _, rank, _ = np.linalg.lstsq(terms, own)
        residual = np.linalg.norm(own - terms @ coefficients) / math.sqrt(max(n - 1 - rank, 1))
        is_linear = residual * sizes[j] <= step or residual < 1e-3 * own.std()
        is_input = is_even[j] and residual > 0.7 * own.std()
        chance *= 1.0 if is_linear or is_input else step / (residual * sizes[j])
        terms = np.column_stack([terms, own])
    return chance, is_linear


def _is_centre_point(compared: list[tuple[_Column, float, float]]) -> bool:
    """Whether the row lies at the centre of a factorial design, and agrees with any run there.

    A product of three factors, for one, has the mean of its values at that point.
    """
    columns, values, steps = zip(*compared)
    factors = [
        column.is_centre(value, step) and len(np.unique(column.values)) < len(column.values)
        for column, value, step in compared
    ]
    table = np.column_stack([column.numbers for column in columns])
    table = table[np.isfinite(table).all(axis=1)]
    if not any(factors) or len(np.unique(table[:, factors], axis=0)) < len(
        np.unique(table, axis=0)
    ):
        return False
    same = abs(table - values) <= np.add(steps, 1e-12 * abs(table))
    return bool(same[same[:, factors].all(axis=1)].all())


class _LastRows:
    """The last rows, compared with those above `start`. Columns are parsed only as needed."""

    def __init__(self, rows: Sequence[Row], size: int, spaced: bool, decimal: str | None) -> None:
        self.lines = [row.line for row in rows]
        self.cells = [row.cells for row in rows]
        if spaced:
            self.cells[-MOST_ROWS:] = [_aligned(cells, size) for cells in self.cells[-MOST_ROWS:]]
        sample = [cell for cells in self.cells[-2 * MOST_ROWS :] for cell in cells[:_MOST_COLUMNS]]
        self.decimal = decimal or max(
            ".,", key=lambda mark: sum(bool(SPELLINGS[mark].fullmatch(cell)) for cell in sample)
        )
        self._numbers: dict[int, np.ndarray] = {}
        self._columns: dict[tuple[int, int], _Column] = {}

    def _texts(self, column: int, rows: slice) -> list[str]:
        return [cells[column] if column < len(cells) else "" for cells in self.cells[rows]]

    def _above(self, column: int, start: int) -> list[str]:
        return self._texts(column, slice(max(start - 1000, 0), start))

    def _column(self, column: int, start: int) -> _Column:
        if column not in self._numbers:
            self._numbers[column] = parse(self._texts(column, slice(None)), self.decimal)
        if (column, start) not in self._columns:
            self._columns[column, start] = _Column(self._numbers[column][:start])
        return self._columns[column, start]

    def _figures(self, row: int) -> dict[int, tuple[float, float]]:
        """The row's numbers by column, each with the place value of its last digit."""
        cells = self.cells[row][:_MOST_COLUMNS]
        return {
            i: (
                value,
                10.0 ** min(int(Decimal(plain(cell, self.decimal)).as_tuple().exponent), 300),
            )
            for i, (cell, value) in enumerate(zip(cells, parse(cells, self.decimal).tolist()))
            if math.isfinite(value)
        }

    def _matches(self, row: int, start: int) -> tuple[set[str], list[tuple[_Column, float, float]]]:
        """The statistics that the row holds in all of its columns, and those columns."""
        common: set[str] | None = None
        compared = []
        for i, (value, step) in self._figures(row).items():
            column = self._column(i, start)
            if not column.is_numeric or (column.counts_up and i == 0 and len(self.cells[0]) > 2):
                continue
            found = column.matches(value, step := column.resolution(value, step))
            found |= {"total"} if found & {"mean", "sum"} else set()  # a totals row may mix them
            if not (common := found if common is None else common & found):
                return set(), []
            compared.append((column, value, step))
        return common or set(), compared

    def label(self, row: int, start: int) -> tuple[int, str] | None:
        """The row's first text, with its column, if no run has one like it."""
        for i, cell in enumerate(self.cells[row][:_MOST_COLUMNS]):
            if is_text(cell):
                return None if shape(cell) in map(shape, self._above(i, start)) else (i, cell)
        return None

    def _is_marked(self, row: int, start: int) -> bool:
        opens_blank = not self.cells[row][0] and all(self._above(0, start))
        return opens_blank or self.label(row, start) is not None

    def is_statistic(self, row: int, start: int) -> bool:
        """Whether the row holds one statistic of the runs throughout."""
        return bool(self._matches(row, start)[0])

    def mean_or_run(self, row: int) -> str | None:
        """What a full row that holds the mean of those above is: "mean", "run" or "unclear"."""
        names, compared = self._matches(row, row)
        if "mean" not in names or row < 3:
            return None
        figures, width = self._figures(row), min(len(self.cells[0]), _MOST_COLUMNS)
        if any(i not in figures and self._column(i, row).is_numeric for i in range(1, width)):
            return None
        chance, is_linear = _nominal_chance(compared)
        if label := self.label(row, row):
            if _NOMINAL.fullmatch(label[1]):
                return "run"
            if _MEAN.fullmatch(label[1]) or chance < (
                _CHANCE_PLAIN if is_linear else _CHANCE_MARKED
            ):
                return "mean"
            return "unclear" if self._among_numbers(label[0], row) else "run"
        if self._is_marked(row, row) or self._after_gap(row):
            return "mean" if chance < _CHANCE_MARKED else "unclear"
        ordinary = math.prod(column.frequency(*figure) for column, *figure in compared)
        if ordinary > _CHANCE_RUN or chance > _CHANCE_NOMINAL:
            return "run"
        may_be_run = chance > _CHANCE_MEAN or is_linear or _is_centre_point(compared)
        return "unclear" if may_be_run else "mean"

    def _among_numbers(self, column: int, start: int) -> bool:
        return all(map(is_number, self._above(column, start)))

    def _after_gap(self, start: int) -> bool:
        return self.lines[start] - self.lines[start - 1] > 1 == self.lines[1] - self.lines[0]

    def _is_decisive(self, row: int, start: int) -> bool:
        """Whether no run would look like this row."""
        if row == start and (verdict := self.mean_or_run(row)):
            return verdict == "mean"
        names, compared = self._matches(row, start)
        if label := self.label(row, start):
            i, text = label
            if (names and self._among_numbers(i, start)) or (
                _NAMED.fullmatch(text) and row == start
            ):
                return True
        if not names or start < 3:
            return False
        chance = math.prod(column.chance(value, step) for column, value, step in compared)
        if self._is_marked(row, start):
            return chance < _CHANCE_MARKED
        if any(column.is_centre(value, step) for column, value, step in compared):
            return False  # a centre point's output is the mean too, if the simulator is linear
        if names & _ORDER:  # a design's corner is an extreme too, but repeats other runs' inputs
            holders = [tuple(column.rows[column.values == value]) for column, value, _ in compared]
            if len(set(holders)) < 2 or max(map(len, holders)) > 1:
                return False
        return chance < (_CHANCE_MARKED if self._after_gap(start) else _CHANCE_PLAIN)

    def is_summary(self, start: int) -> bool:
        """Whether the rows from `start` on are a summary of those above."""
        rows = range(start, len(self.cells))
        if (label := self.label(start, start)) and _NOMINAL.fullmatch(label[1]):
            return False
        # A summary gives the mean once, so of two such rows the first is a run.
        if self.mean_or_run(start) and any("mean" in self._matches(r, start)[0] for r in rows[1:]):
            return False
        if self._is_marked(rows[-1], start):
            fitting = all(self._is_marked(row, start) for row in rows)
        else:
            fitting = all(self.is_statistic(row, start) for row in rows)
        return fitting and any(self._is_decisive(row, start) for row in rows)


def _aligned(cells: list[str], size: int) -> list[str]:
    """A row split at white space, with a label of any number of words before its last columns."""
    if len(cells) == size or not is_text(cells[0]):
        return cells
    words = max(i for i, cell in enumerate(cells) if is_text(cell)) + 1
    label, numbers = " ".join(cells[:words]), cells[words:]
    if len(numbers) >= size:
        return [*numbers, label]
    return [label, *[""] * (size - 1 - len(numbers)), *numbers]
