"""Simulator runs from a table."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..core.runs import Runs
from ..core.warnings import FailedRunsWarning
from .columns import Table, refuse_gaps
from .curves import read_curves
from .fills import blank_fills, refuse_filled_inputs
from .gradients import Columns, gradient_columns
from .missing import Missing, check_marks
from .names import Names, as_list, folded, is_identifier
from .netcdf import is_netcdf, netcdf_table, read_variables
from .notes import TableWarning, listing
from .pairing import side_by_side
from .roles.inference import infer_inputs
from .roles.status import blank_failures, is_status, refuse_ambiguous
from .run_files import is_many, run_files_table
from .table import LABELS_FIX, Format, load, naming

T = TypeVar("T")


def read_runs(
    path: str | os.PathLike[str],
    outputs: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    *,
    gradients: str | Mapping[str, Columns] | None = None,
    outputs_path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    coordinate: str | None = None,
    missing_files: str = "error",
    first_file: int | None = None,
    categorical: str | Sequence[str] = (),
    names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    sheet: str | int | tuple[str | int | None, str | int | None] | None = None,
    header: int | bool | tuple[int | bool | None, int | bool | None] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Missing = None,
    partial: bool = False,
    units: Mapping[str, str] | None = None,
) -> Runs:
    """Read simulator runs from a text, gzip, Excel, Parquet, NetCDF, Dakota tabular or PSUADE file.

    Parameters
    ----------
    path : path
        The table, one run a row, of at most 500 MB uncompressed.
    outputs : str or list of str
        Names, or patterns such as ``"flux*"``. Letter case, spacing and a unit in brackets need
        not match. Optional for a PSUADE file and with `outputs_path`.
    inputs : str or list of str, optional
        By default the other columns, less identifiers, constants and evident results. Required
        if a column may be either an input or a result.
    gradients : str or dict, optional
        The columns of derivatives, which needs `inputs`: a name such as ``"d{output}_d{input}"``,
        or a pattern whose columns follow the inputs in the file's order. A dict gives either of
        these, or a dict of columns by input, for each output. An empty cell is unknown.
    outputs_path : path or list of paths, optional
        A second file, which holds the outputs of the same runs. Or a file for each run: a pattern
        such as ``"results/run_*.csv"``, a folder, or a list in the order of the rows.
    coordinate : str, optional
        In each run's file, the column along which the outputs are curves, such as the time.
    missing_files : "error", "failed" or "skip"
        What a run without a file is: a mistake, a crash, or not run yet.
    first_file : int, optional
        The number in the name of the first row's file; later rows count up from it.
    categorical : str or list of str
        Inputs to read as labels though they look like numbers.
    names, output_names : list of str, optional
        A name for every column of `path`, and of `outputs_path`. Without a header they are
        ``column1``, ``column2``, ... or, for two files, ``x1``, ... and ``y1``, ...
    sheet : str or int, optional
        A workbook's sheet, by name or counting from 1. A pair serves two files.
    header : int or False, optional
        The header's line, counting from 1, or False for none. A pair serves two files.
    delimiter, decimal, encoding : str, optional
        What separates columns (a space means any white space), the decimal mark and the text
        encoding. By default the file shows them.
    missing : list of str or float, optional
        Further words or numbers that mean "no value", such as -999, or ``"stress=0"`` for one
        column. By default an evident fill value or a status such as "diverged" marks a failed run,
        and an ambiguous one is an error. ``[]`` takes every number as real.
    partial : bool
        Whether a run that lacks only some outputs is kept, with NaN for those.
    units : dict of str, optional
        The units that you expect, by name. A header with another in brackets gives a warning.

    Returns
    -------
    Runs
        `X` is `(n, d)` and `y` is `(n, m)`, indexed by line, or sheet row, of `path`.
        A cell of `y` may hold a curve as a Series, or a curve or map as an xarray DataArray.
        A run that lacks any output is in `.failed`. Derivatives are in `.gradients`.
        `.notes` holds each decision and each column left out; each is also a warning.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "runs.csv")
    ...     _ = path.write_text("load;Deflection\\n9,5;4,1\\n10,5;4,6\\n")
    ...     read_runs(path, outputs=["deflection"]).y["deflection"].to_dict()
    {2: 4.1, 3: 4.6}
    """
    input_list = None if inputs is None else as_list(inputs)
    output_list = [] if outputs is None else as_list(outputs)
    if gradients and inputs is None:
        raise ValueError("With gradients=, name the inputs too, as inputs=.")
    derivatives = {"*": gradients} if isinstance(gradients, str) else gradients or {}
    first, second = (
        Format(one_sheet, one_header, delimiter, decimal, encoding, missing)
        for one_sheet, one_header in zip(_pair(sheet), _pair(header))
    )
    many = outputs_path is not None and is_many(outputs_path)
    if not many and (coordinate, missing_files, first_file) != (None, "error", None):
        raise ValueError(
            "coordinate=, missing_files= and first_file= need an outputs_path with a file for "
            "each run."
        )
    other: Any = "the files of the runs" if isinstance(outputs_path, list | tuple) else outputs_path

    def read_run(file: Path) -> tuple[dict[str, Any], list[str]]:
        if is_netcdf(file):
            return read_variables(file, second, output_list)
        return read_curves(file, second, output_list, coordinate, output_names)

    if outputs_path is not None:
        left = _load(path, first, input_list or [], names, "x")
        if not many:
            right = _load(other, second, output_list, output_names, "y", len(left.lines))
        with naming(path, other):
            if many:
                left, right = run_files_table(
                    left, outputs_path, read_run, missing_files, first_file
                )
            table = side_by_side(left, right)
    elif output_names is not None:
        raise ValueError("output_names names the columns of outputs_path; for one file use names.")
    else:
        some = output_list[: None if is_netcdf(path) else 10]
        table = _load(path, first, [*some, *(input_list or [])], names, "column")
    with naming(path, other):
        runs = _split(table, output_list, input_list, as_list(categorical), derivatives, partial)
    for note in runs.notes:
        warnings.warn(f"{os.fspath(path)}: {note}", TableWarning, stacklevel=2)
    if len(runs.failed):
        warnings.warn(
            f"{os.fspath(path)}: {len(runs.failed)} of {len(table.lines)} runs lack an output, "
            f"on line(s) {listing(runs.failed.index.tolist())}.",
            FailedRunsWarning,
            stacklevel=2,
        )
    return replace(runs, notes=(*Names(table.names).check_units(units), *runs.notes))


def _load(
    path: Any, form: Format, wanted: list[str], names: Any, prefix: str, runs: int | None = None
) -> Table:
    if is_netcdf(path):
        return netcdf_table(path, form, wanted, runs)
    return load(path, form, wanted, names, prefix)


def _pair(option: T | tuple[T, T]) -> tuple[T, T]:
    return (option[0], option[1]) if isinstance(option, tuple | list) else (option, option)


def _outputs(table: Table, index: Names, outputs: list[str]) -> dict[int, str]:
    start = table.first_output
    if outputs:
        chosen = index.select(outputs)
        if start is not None:  # a pattern is not meant to reach into the inputs
            named = set(outputs)
            chosen = {i: name for i, name in chosen.items() if i >= start or name in named}
    elif start is not None:
        columns = enumerate(table.names[start:], start)
        chosen = {
            i: name for i, name in columns if not (is_identifier(name) or is_status(table, i))
        }
    else:
        chosen = {}
    if not chosen:
        raise ValueError(f"say which columns are outputs=, among {listing(table.names, 40)}.")
    return chosen


def _split(
    table: Table,
    outputs: list[str],
    inputs: list[str] | None,
    categorical: list[str],
    gradients: Mapping[str, Columns],
    partial: bool,
) -> Runs:
    index = Names(table.names)
    results = _outputs(table, index, outputs)
    declared = index.select(categorical)
    taken = {*results, *index.select(inputs or ()), *declared}
    statuses = [i for i in range(len(table.names)) if i not in taken and is_status(table, i)]
    check_marks(table, None if gradients else {*results, *statuses})
    reported = np.zeros(len(table.lines), bool)
    for column in statuses:
        reported |= blank_failures(table, column, results)
    blank_fills(table, results, reported, partial)
    y = table.frame(results, (), "list it in missing= if it marks a failed run")
    gaps = y.isna().to_numpy()
    succeeded = ~(gaps.all(axis=1) if partial else gaps.any(axis=1))
    if not succeeded.any():
        worst = y.columns[int(gaps.sum(axis=0).argmax())]
        problem = f"no run has all its outputs; {worst!r} is missing most often."
        problem += " To keep runs that have some, set partial to true." * (not gaps.all())
        raise ValueError(" ".join([problem, *table.notes]))
    table.refuse_short(set(y.index[succeeded]))
    for column in statuses:
        refuse_ambiguous(table, column, succeeded)

    if inputs is None:
        chosen, notes = infer_inputs(table, results, declared, succeeded)
    else:
        chosen, notes = _named_inputs(table, index, inputs, results)
    for column in chosen.keys() & table.gridded.keys():
        raise ValueError(f"{chosen[column]!r} is a curve or a map, so it cannot be an input.")
    text = {column for column in chosen if column in declared or table.is_text(column)}
    numeric = {i: chosen[i] for i in sorted(chosen.keys() - text)}
    refuse_filled_inputs(table, numeric)
    slopes = gradient_columns(index, gradients, list(y), list(numeric.values()))
    used = {*chosen, *results, *slopes.values()}
    if inputs is not None and (unused := [n for i, n in enumerate(table.names) if i not in used]):
        notes.insert(0, f"Left out {listing(unused)}: named neither as input nor as output.")
    X = table.frame(chosen, text, LABELS_FIX)
    refuse_gaps(X, "the input ", "; if the column is no input, name those that are in inputs=")
    for column in sorted(text - declared.keys()):
        name = chosen[column]
        _refuse_misspelled(X[name])
        notes.append(f"Took {name!r} as a categorical input: {listing(sorted(set(X[name])))}.")
    reasons = tuple(
        f"no value for {listing(y.columns[row].tolist(), 3)}" for row in gaps[~succeeded]
    )
    G = _derivatives(table, slopes)[succeeded] if slopes else None
    return Runs(X[succeeded], y[succeeded], X[~succeeded], reasons, (*table.notes, *notes), G)


def _derivatives(table: Table, slopes: dict[tuple[str, str], int]) -> pd.DataFrame:
    columns = {i: table.names[i] for i in slopes.values()}
    blank_fills(table, columns)
    frame = table.frame(columns, (), "list it in missing= if it marks an unknown derivative")
    return frame.set_axis(pd.MultiIndex.from_tuples(slopes), axis=1)


def _named_inputs(
    table: Table, index: Names, inputs: list[str], results: dict[int, str]
) -> tuple[dict[int, str], list[str]]:
    chosen, named = index.select(inputs), set(inputs)
    if both := [name for i, name in chosen.items() if i in results and name in named]:
        raise ValueError(f"{listing(both)} cannot be both an input and an output.")
    chosen = {i: name for i, name in chosen.items() if i not in results}
    if not chosen:
        raise ValueError("inputs= names no column apart from the outputs.")
    notes = []
    constant = (table.numbers == table.numbers[0]).all(axis=0)
    if fixed := [name for i, name in chosen.items() if constant[i]]:
        notes.append(f"Kept {listing(fixed)} as input, though it is the same in every run.")
    return chosen, notes


def _refuse_misspelled(labels: pd.Series) -> None:
    spellings: dict[str, str] = {}
    for line, label in labels.drop_duplicates().items():
        if (known := spellings.setdefault(folded(label).rstrip("."), label)) != label:
            raise ValueError(
                f"line {line} has {label!r} in column {labels.name!r}, and an earlier one "
                f"{known!r}. Spell them alike or, if they differ, list the column in categorical=."
            )
