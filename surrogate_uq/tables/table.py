"""Any supported file as a table."""

import io
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from . import source
from .columns import Table
from .fills import blank_fills
from .layout.margins import ROW_NAMES
from .layout.rows import TableLayout, find_layout
from .layout.sheets import sheet_grid
from .missing import Missing, check_marks, mark_missing
from .names import Names, as_list
from .notes import TableWarning, listing
from .numbers import decimal_mark, is_number, parse
from .psuade import is_psuade, psuade_layout

LABELS_FIX = "list the column in categorical= if it holds labels"


@dataclass(frozen=True)
class Format:
    """What the user has said about how a file is written; None leaves it to the reader."""

    sheet: str | int | None = None
    header: int | bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Missing = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", got {self.decimal!r}.')
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise ValueError(f"delimiter must be one character, got {self.delimiter!r}.")
        if not isinstance(self.header, int | None):
            raise ValueError(f"header must be a line number or False, got {self.header!r}.")


@contextmanager
def naming(*paths: str | os.PathLike[str] | None) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except ValueError as error:
        files = " with ".join(os.fspath(path) for path in paths if path is not None)
        raise ValueError(f"{files}: {error}") from None


def load(
    path: str | os.PathLike[str],
    form: Format,
    wanted: Sequence[str],
    names: Sequence[str] | None = None,
    prefix: str = "column",
) -> Table:
    """Read a file. A column without a name is called `prefix` and its position, from 1."""
    with naming(path):
        content = source.read_bytes(Path(path).expanduser())
        is_workbook = content.startswith(source.WORKBOOK_STARTS)
        if form.sheet is not None and not is_workbook:
            raise ValueError(f"sheet={form.sheet!r} was given, but this is no workbook.")
        if content.startswith(b"PAR1") and b"\0" in content:
            table = _parquet(content, form.decimal)
        elif is_workbook:
            grid, notes = sheet_grid(content, form.sheet, wanted)
            table = _from_cells(grid, form, wanted)
            table.notes[:0] = notes
        elif is_psuade(lines := source.text_lines(content, form.encoding)):
            layout, n_inputs = psuade_layout(lines)
            table = _parsed(layout, ".")
            table.first_output = n_inputs
        else:
            table = _from_cells(source.text_grid(lines, form.delimiter, form.decimal), form, wanted)
        _name_columns(table, names, prefix, wanted)
    return mark_missing(table, form.missing)


def _from_cells(grid: source.RawTable, form: Format, wanted: Sequence[str]) -> Table:
    layout = find_layout(grid, form.header, wanted, form.decimal)
    decimal = form.decimal or decimal_mark(layout.rows, grid.delimiter)
    table = _parsed(layout, decimal)
    if form.decimal is None:
        thousands = "," if decimal == "." else "."
        cells = (c for row in layout.rows if thousands in "".join(row.cells) for c in row.cells)
        typed = (cell for cell in cells if not isinstance(cell, source.Stored))
        if grouped := next((c for c in typed if thousands in c and is_number(c)), None):
            table.notes.append(
                f"Read {thousands!r} in numbers such as {grouped} as a thousands separator, "
                f"because others have the decimal mark {decimal!r}."
            )
    return table


def _parsed(layout: TableLayout, decimal: str) -> Table:
    rows = layout.rows
    numbers = np.array([parse(row.cells, decimal) for row in rows])
    names = layout.names or [""] * numbers.shape[1]
    gaps = np.isnan(numbers).any(axis=0)
    cells = {i: [row.cells[i] for row in rows] for i in np.flatnonzero(gaps).tolist()}
    # Trailing separators and a margin in a sheet make columns with neither a name nor a value.
    used = [i for i, name in enumerate(names) if name or i not in cells or any(cells[i])]
    return Table(
        [names[i] for i in used],
        [row.line for row in rows],
        numbers[:, used],
        {new: cells[old] for new, old in enumerate(used) if old in cells},
        short=layout.short,
        notes=layout.notes,
        remarks=layout.remarks,
    )


def _parquet(content: bytes, decimal: str | None) -> Table:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError(
            'A Parquet file needs pyarrow: pip install "surrogate_uq[parquet]".'
        ) from error

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
        source.check_size(8 * file.metadata.num_rows * file.metadata.num_columns)
        stored = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged or cut short ({error}).") from None
    if not stored.num_rows:
        raise ValueError("there are no rows of data.")
    numbers = np.empty(stored.shape)
    cells = {}
    for i, column in enumerate(stored.columns):
        if pyarrow.types.is_floating(column.type) or pyarrow.types.is_integer(column.type):
            numbers[:, i] = column.to_numpy()
        else:
            cells[i] = ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]
            rows = [source.Row(line, [cell]) for line, cell in enumerate(cells[i], 1)]
            numbers[:, i] = parse(cells[i], decimal or decimal_mark(rows, ""))
    names = [name.strip() for name in stored.column_names]
    return Table(names, list(range(1, stored.num_rows + 1)), numbers, cells)


def _name_columns(
    table: Table, names: Sequence[str] | None, prefix: str, wanted: Sequence[str]
) -> None:
    if names is not None:
        if len(names := as_list(names)) != len(table.names):
            raise ValueError(f"{len(names)} names were given for {len(table.names)} columns.")
        table.names = names
    elif not any(table.names):
        table.names = [f"{prefix}{i + 1}" for i in range(len(table.names))]
        index = Names(table.names)
        if wanted and not index.has(wanted[0]):
            raise ValueError(
                f"no column {wanted[0]!r}: found no header that fits the data, and so only "
                f"{listing(table.names, 4)}. Give names= if there is none; otherwise header=, "
                "delimiter= or decimal=."
            )
        table.notes.append(f"Found no header, and named the columns {listing(table.names, 4)}.")
    else:
        table.names = [name or f"unnamed{i + 1}" for i, name in enumerate(table.names)]


def read_table(
    path: str | os.PathLike[str],
    columns: str | Sequence[str] | None = None,
    *,
    categorical: str | Sequence[str] = (),
    names: Sequence[str] | None = None,
    sheet: str | int | None = None,
    header: int | bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Missing = None,
    units: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read any file that `read_runs` reads as a plain table.

    Parameters
    ----------
    path : path
    columns : str or list of str, optional
        The columns to give, in this order and under these names; patterns work. By default, all.
    categorical, names, sheet, header, delimiter, decimal, encoding, missing, units
        As for `read_runs`.

    Returns
    -------
    DataFrame (n, k)
        Floats or labels, NaN where a value is missing, indexed by line of the file.
        `attrs["notes"]` holds the reader's decisions, each also a `TableWarning`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "loads.csv")
    ...     _ = path.write_text("Site;Load [kN]\\nnorth;9,5\\nsouth;10,25\\n")
    ...     read_table(path, "load")["load"].tolist()
    [9.5, 10.25]
    """
    wanted = [] if columns is None else as_list(columns)
    table = load(path, Format(sheet, header, delimiter, decimal, encoding, missing), wanted, names)
    with naming(path):
        table.refuse_short(set(table.lines))
        check_marks(table)
        index = Names(table.names)
        every = {i: name for i, name in enumerate(table.names) if name != ROW_NAMES}
        chosen = every if columns is None else index.select(wanted)
        index.check_units(units)
        declared = index.select(as_list(categorical))
        text = {column for column in chosen if column in declared or table.is_text(column)}
        blank_fills(table, {i: name for i, name in chosen.items() if i not in text})
        frame = table.frame(chosen, text, f"{LABELS_FIX}, or the word in missing=")
    frame.attrs["notes"] = tuple(table.notes)
    for note in table.notes:
        warnings.warn(f"{os.fspath(path)}: {note}", TableWarning, stacklevel=2)
    return frame
