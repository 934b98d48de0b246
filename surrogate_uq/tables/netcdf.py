"""A NetCDF file as a table: a row for each run, whose cells may hold curves and maps."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.outputs.layout import xarray
from .columns import Table
from .fills import blank_fills
from .missing import mark_missing, marked_table
from .names import Names
from .table import Format, naming

_STARTS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")


def _start(path: str | os.PathLike[str]) -> bytes:
    with Path(path).expanduser().open("rb") as file:
        return file.read(4)


def is_netcdf(path: str | os.PathLike[str]) -> bool:
    return _start(path) in _STARTS


def read_variables(
    path: str | os.PathLike[str], form: Format, wanted: Sequence[str], columns: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """The `wanted` DataArrays, by default all; and the notes on their fill values.

    With `columns`, every other variable of one dimension comes too.
    """
    # The netCDF library would read the lost end of a classic file as zeros; scipy refuses it.
    engine = "scipy" if _start(path) in _STARTS[:2] else "netcdf4"
    with naming(path):
        try:
            file = xarray().open_dataset(Path(path).expanduser(), engine=engine)
        except (OSError, ValueError, IndexError) as error:
            raise ValueError(f"cannot read it as NetCDF. Is it cut short? {error}") from None
        with file:
            names = [str(name) for name in file.variables]
            chosen = Names(names).select(wanted or [str(name) for name in file.data_vars])
            chosen |= {i: n for i, n in enumerate(names) if columns and file[n].ndim == 1} | chosen
            found = {name: file[names[i]].load().rename(name) for i, name in chosen.items()}
        notes: list[str] = []
        for name, variable in found.items():
            if variable.dtype.kind in "fiu" and variable.ndim > columns:
                found[name] = variable.copy(data=_without_fills(name, variable.values, form, notes))
    return found, notes


def _without_fills(name: str, values: Any, form: Format, notes: list[str]) -> Any:
    """xarray masks those that the file declares; the others are found as in any column."""
    lines: Any = range(1, values.size + 1)
    table = marked_table([name], lines, values.reshape(-1, 1), form.missing)
    blank_fills(table, {0: name}, starts=range(0, values.size, values.shape[-1] or 1))
    notes += table.notes
    return table.numbers.reshape(values.shape)


def netcdf_table(
    path: str | os.PathLike[str], form: Format, wanted: Sequence[str], runs: int | None = None
) -> Table:
    """The runs lie along the first dimension, unless their number or a scalar shows another."""
    variables, notes = read_variables(path, form, wanted, columns=True)
    widest = max(variables.values(), key=lambda each: each.ndim)
    if not widest.ndim:
        raise ValueError(f"{os.fspath(path)}: no variable has a dimension for the runs.")
    scalars = [v.dims[0] for name, v in variables.items() if name in wanted and v.ndim == 1]
    fitting = [dim for dim in (*scalars, *widest.dims) if runs in (None, widest.sizes.get(dim))]
    run = (fitting or widest.dims)[0]
    for name in (name for name in wanted if name in variables and run not in variables[name].dims):
        raise ValueError(f"{os.fspath(path)}: {name!r} lacks the dimension of the runs, {run!r}.")
    own = {name: v.transpose(run, ...) for name, v in variables.items() if run in v.dims}
    n = len(next(iter(own.values())))
    table = Table(list(own), list(range(1, n + 1)), np.full((n, len(own)), np.nan), {}, notes=notes)
    for i, variable in enumerate(own.values()):
        if variable.ndim > 1:
            table.put_gridded(i, list(variable.drop_vars(run, errors="ignore")))
        elif variable.dtype.kind in "fiub":
            table.numbers[:, i] = variable
        else:
            table.cells[i] = variable.values.astype(str).tolist()
    return mark_missing(table, form.missing)
