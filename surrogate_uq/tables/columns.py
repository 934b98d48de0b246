"""A table held by column, and each column as numbers or as labels."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..core.arrays import Array
from ..core.outputs.flatten import cells_of
from .names import Names, folded, unquoted
from .notes import listing
from .numbers import is_number, no_value, parse

MEASURE = re.compile(r"[$€£(<>~=]? ?[-+]?[$€£]?\.?\d[\d.,]*([eE][-+]?\d+)? ?[^\d]*([23])?")


@dataclass
class Table:
    """A file's columns, before any has a role.

    `numbers` is NaN wherever a cell is no finite number, and `cells` keeps the text of the columns
    that have such a cell. `first_output` is set where the format says where the outputs start.
    `remarks` is the text around the table. `stated_marks` holds the numbers that the user lists as
    missing, if they list any or give an empty list, and so settle which numbers are real.
    `gridded` holds the columns of curves or maps, whose number is 1 where a run has any value.
    """

    names: list[str]
    lines: list[int]
    numbers: Array
    cells: dict[int, list[str]]
    missing: Collection[str] = ()
    short: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    first_output: int | None = None
    remarks: list[str] = field(default_factory=list)
    stated_marks: tuple[float, ...] | None = None
    gridded: dict[int, list[Any]] = field(default_factory=dict)

    def put_gridded(self, column: int, cells: list[Any]) -> None:
        self.gridded[column] = cells
        self.numbers[:, column] = [np.nan if np.isnan(np.asarray(c)).all() else 1 for c in cells]

    def rows(self, kept: list[int]) -> "Table":
        """Some of its rows, in this order."""
        cells, gridded = (
            {i: [c[k] for k in kept] for i, c in own.items()} for own in (self.cells, self.gridded)
        )
        lines = [self.lines[k] for k in kept]
        return replace(self, lines=lines, numbers=self.numbers[kept], cells=cells, gridded=gridded)

    def blank(self, rows: np.ndarray, column: int) -> None:
        """Take the values out of these rows of a column."""
        self.numbers[rows, column] = np.nan
        if column in self.cells:
            self.cells[column] = ["" if out else c for c, out in zip(self.cells[column], rows)]

    def listed(self, column: int) -> np.ndarray:
        """The rows that `missing` marks in this column alone, by entries such as "stress=0"."""
        rows = np.zeros(len(self.lines), bool)
        for name, _, value in (mark.rpartition("=") for mark in self.missing):
            if name and Names([self.names[column]]).has(name.strip()):
                rows |= self.numbers[:, column] == parse([value.strip()], ".")[0]
                rows |= [folded(label or "") == folded(value) for label in self.labels(column)]
        return rows

    def words(self, column: int) -> list[int]:
        """The rows where a column holds text that does not mean "no value"."""
        if column not in self.cells:
            return []
        cells = self.cells[column]
        gaps = np.flatnonzero(np.isnan(self.numbers[:, column]))
        return [int(row) for row in gaps if not no_value(cells[row], self.missing)]

    def is_text(self, column: int) -> bool:
        """Whether a column holds labels, rather than numbers with a slip or a unit among them."""
        words = [self.cells[column][row] for row in self.words(column)]
        if not words or 2 * np.isfinite(self.numbers[:, column]).sum() >= len(words):
            return False
        return not all(is_number(word) or MEASURE.fullmatch(word) for word in words)

    def labels(self, column: int) -> list[str | None]:
        """A column as text. "none" and "NA" are labels like any other here."""
        cells = self.cells.get(column) or [
            "" if np.isnan(value) else repr(value).removesuffix(".0")
            for value in self.numbers[:, column].tolist()
        ]
        cells = [normalize("NFC", cell) for cell in cells]  # é has two encodings
        return [
            None if cell in ("", "#N/A") or cell.casefold() in self.missing else unquoted(cell)
            for cell in cells
        ]

    def frame(self, chosen: Mapping[int, str], text: Collection[int], fix: str) -> pd.DataFrame:
        """The chosen columns: those in `text` as labels, and the others, which must be numbers."""
        if repeated := [name for name, times in Counter(chosen.values()).items() if times > 1]:
            raise ValueError(f"several columns are named {listing(repeated)}. Rename them.")
        for column, name in chosen.items():
            if column not in text and (rows := self.words(column)):
                raise ValueError(
                    f"line {self.lines[rows[0]]} has {listing([self.cells[column][rows[0]]])} in "
                    f"column {name!r}, where a plain number was expected. Correct it, or {fix}."
                )
        index = pd.Index(self.lines, name="line")
        frame = pd.DataFrame(self.numbers[:, list(chosen)], index, list(chosen.values()))
        for column in text:
            frame[chosen[column]] = self.labels(column)
        for column in chosen.keys() & self.gridded.keys():
            own = pd.Series(cells_of(self.gridded[column]), index, dtype=object)
            frame[chosen[column]] = own.where(self.numbers[:, column] == 1)
        return frame

    def refuse_short(self, lines: Collection[int]) -> None:
        """A row that ends early may have lost any of its values, not only the last."""
        if short := [line for line in self.short if line in lines]:
            raise ValueError(
                f"line {short[0]} has fewer values than there are columns. Leave an empty cell, "
                "or write NA, for each missing value."
            )


def refuse_gaps(frame: pd.DataFrame, role: str = "", fix: str = "") -> None:
    """Refuse a frame, indexed by line, that lacks a value."""
    for i, j in np.argwhere(frame.isna().to_numpy())[:1]:
        raise ValueError(
            f"line {frame.index[i]} has no value for {role}{frame.columns[j]!r}. Fill it in or "
            f"remove the line{fix}."
        )
