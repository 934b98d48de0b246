"""Curves and maps in the forms that people hold them, as flat columns."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array
from ..columns import column_labels, in_output_order
from ..frames import as_pandas, is_named_row
from ..names import numbers_in
from . import series
from .layout import Axis, GriddedOutput, OutputLayout, OutputTable, xarray

_MOST_AXES = 3


def flatten(
    y: Any, coordinates: Any = None, like: OutputLayout | None = None
) -> OutputTable | None:
    """None for plain columns. With `like`, each output goes onto the grid that it has there."""
    if isinstance(y, OutputTable):
        return y
    known = {each.name: each for each in like.fields} if like else {}
    if (found := _by_name(y, coordinates is not None or bool(known))) is None:
        return None
    container, outputs = found
    if container == "single" and len(known) == 1:
        outputs = dict(zip(known, outputs.values()))
    by_output = container != "single" and isinstance(coordinates, Mapping)
    by_output = by_output and set(coordinates) <= set(outputs)
    blocks: list[Array] = []
    names: list[str] = []
    units: dict[str, str] = {}
    fields, run = [], ""
    for name, given in outputs.items():
        own = coordinates.get(name) if by_output else coordinates
        values, gridded, unit, dimension = _one(name, given, own, known.get(name))
        if blocks and len(values) != len(blocks[0]):
            raise ValueError(
                f"{name!r} has {len(values)} runs, but {next(iter(outputs))!r} has "
                f"{len(blocks[0])}. The first axis of each output must be that of the runs."
            )
        fields += [replace(gridded, start=len(names))] if gridded else []
        names += gridded.column_names() if gridded else [name]
        blocks.append(values)
        units, run = units | ({name: unit} if unit else {}), run or dimension
    if coordinates is not None and not fields:
        raise ValueError("coordinates= was given, but y holds no curve or map: none has 2 axes.")
    layout = OutputLayout(tuple(fields), container, run, units).with_units({})
    return OutputTable(blocks[0] if len(blocks) == 1 else np.hstack(blocks), names, layout)


def on_layout(y: Any, layout: OutputLayout, names: Sequence[str], what: str = "y") -> Array:
    """Further values of the same outputs as `(rows, m)`, matched by name. Errors name `what`."""
    y = y if is_xarray(y) else as_pandas(y)
    flat = isinstance(y, pd.DataFrame) and y.columns.isin(names).any() and not has_fields(y)
    if flat or (table := flatten(y, like=layout)) is None:
        return np.asarray(in_output_order(what, y, names), dtype=float).reshape(len(y), -1)
    if table.names == list(names) or layout.container == "single":
        return table.values
    given, expected = list(table.layout.outputs(table.names)), list(layout.outputs(names))
    if set(given) != set(expected):
        raise ValueError(f"Expected the outputs {expected}, got {given}.")
    return table.values[:, pd.Index(table.names).get_indexer(names)]


def is_xarray(value: Any, kind: str = "DataArray") -> bool:
    return "xarray" in sys.modules and isinstance(value, getattr(xarray(), kind))


def cells_of(values: Sequence[Any]) -> Array:
    """A column of a table whose cells hold curves or maps. NumPy would take those apart."""
    return np.fromiter(values, dtype=object, count=len(values))


def row_per_run(y: Any) -> Any:
    """Outputs in any form that `fit` takes, as a table with a row for each run."""
    if isinstance(y := y if is_xarray(y) else as_pandas(y), pd.DataFrame):
        return y
    if (found := _by_name(y, False)) is None:
        return y
    if len({len(own) if _depth(own) else 0 for own in found[1].values()}) > 1:
        flatten(y)  # which refuses outputs that differ in their runs
    columns = ((name, own, is_column(own)) for name, own in found[1].items())
    return pd.DataFrame(
        {name: np.asarray(own) if flat else cells_of(_runs_of(own)) for name, own, flat in columns}
    )


def _runs_of(values: Any) -> list[Any]:
    """Each run's curve as a Series, or its map."""
    rows = [row for _, row in values.iterrows()] if hasattr(values, "iterrows") else list(values)
    if np.ndim(rows[0]) > 1:
        return rows
    return [_as_series(row) if is_xarray(row) else pd.Series(row) for row in rows]


def holds_cells(column: Any) -> bool:
    """Whether this is a sequence with a curve or a map for each run."""
    if isinstance(column, list | tuple):
        return bool(column) and (isinstance(column[0], pd.Series) or is_xarray(column[0]))
    boxed = isinstance(column, pd.Series | np.ndarray) and column.dtype == object
    return boxed and column.ndim == 1 and len(column) > 0 and np.ndim(next(iter(column))) > 0


def has_fields(outputs: pd.DataFrame | Mapping[Any, Any]) -> bool:
    """Whether any of these named outputs is a curve or a map."""
    if isinstance(outputs, pd.DataFrame):
        outputs = outputs.loc[:, (outputs.dtypes == np.dtype(object)).to_numpy()]
    return any(holds_cells(each) or _depth(each) > 1 for _, each in outputs.items())


def is_column(values: Any) -> bool:
    """Whether this is one number for each run."""
    return not holds_cells(values) and _depth(values) == 1


def _by_name(y: Any, gridded: bool) -> tuple[str, dict[str, Any]] | None:
    """The kind of container, and the outputs in it."""
    if is_xarray(y, "Dataset"):
        if not (varying := [each for each in y.data_vars.values() if each.ndim]):
            raise ValueError("The Dataset has no variable with a dimension for the runs.")
        run = max(varying, key=lambda each: each.ndim).dims[0]  # a mask or an area lacks it
        return "dataset", {str(v.name): v.transpose(run, ...) for v in varying if run in v.dims}
    if isinstance(y, Mapping) and not hasattr(y, "shape"):
        if not y:
            raise ValueError("y is an empty dict; expected scalars, curves or maps by name.")
        return "dict", {str(name): each for name, each in y.items()}
    y = y if is_xarray(y) else as_pandas(y)
    if isinstance(y, pd.DataFrame) and has_fields(y):
        return "dict", {str(name): column for name, column in y.items()}
    if holds_cells(y):
        first = next(iter(y))
        if is_named_row(first):
            return None  # the rows of a table
        name = getattr(y, "name", None) or getattr(first, "name", None)
    elif is_xarray(y) or gridded or _depth(y) > 2:
        name = getattr(y, "name", None)
    else:
        return None
    return "single", {name if isinstance(name, str) else "y": y}


def _depth(y: Any) -> int:
    return 1 + _depth(y[0]) if isinstance(y, list | tuple) and y else getattr(y, "ndim", 0)


def _one(
    name: str, given: Any, coordinates: Any, like: GriddedOutput | None
) -> tuple[Array, GriddedOutput | None, str, str]:
    """Its columns, its grid unless it is a scalar, its unit, and xarray's name for the runs."""
    given = given if is_xarray(given) or holds_cells(given) else as_pandas(given)
    form, run, unit, axes = "array", "", "", None
    if holds_cells(given):
        runs, cells = getattr(given, "keys", lambda: range(len(given)))(), list(given)
        if all(is_xarray(c) and c.ndim == 1 for c in cells) and _other_grid(cells) is not None:
            cells = [_as_series(cell) for cell in cells]
        if any(isinstance(cell, pd.Series) for cell in cells):
            for label, cell in zip(runs, cells):
                if not isinstance(cell, pd.Series):
                    raise ValueError(
                        f"In run {label}, {name!r} is {type(cell).__name__}, where other runs have "
                        "a pandas Series. Leave out a run that failed, and pass it as failed=."
                    )
            unit = cells[0].attrs.get("units", "")
            return *_from_series(name, cells, runs, coordinates, like), unit, ""
        given = stacked_cells(name, cells, runs)
    if is_xarray(given):
        if like and {axis.name for axis in like.axes} == set(given.dims[1:]):
            given = given.transpose(..., *(axis.name for axis in like.axes))
        form, run, unit = "xarray", str(given.dims[0]), str(given.attrs.get("units", ""))
        axes = [Axis.of(d, given[d], str(given[d].attrs.get("units", ""))) for d in given.dims[1:]]
    elif isinstance(given, pd.DataFrame) and coordinates is None:
        numbers = numbers_in(column_labels(given) or [])
        if len(numbers) == given.shape[1]:
            axes = [Axis.of(str(given.columns.name or "coordinate"), list(numbers.values()))]
    values = _numbers(name, given)
    if values.ndim == 1:
        return values[:, None], None, unit, run
    if like:
        return _on_cells(name, values, like), like, unit, run
    if coordinates is not None or axes is None:
        axes = _axes(name, coordinates, values.shape[1:])
    return *_gridded(name, values, axes, form), unit, run


def _numbers(name: str, given: Any) -> Array:
    if np.iscomplexobj(given) if hasattr(given, "dtype") else False:
        raise ValueError(f"{name!r} is complex. Give its parts, or its modulus, as real outputs.")
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name!r} must be numbers, in the same shape for every run. Give curves of different "
            "lengths as a list of pandas Series, each indexed by its coordinate."
        ) from None
    if not 1 <= values.ndim <= 1 + _MOST_AXES:
        raise ValueError(
            f"{name!r} must have an axis for the runs and up to {_MOST_AXES} more, got shape "
            f"{values.shape}."
        )
    return values


def _gridded(
    name: str, values: Array, axes: Sequence[Axis], form: str
) -> tuple[Array, GriddedOutput]:
    flat = values.reshape(len(values), -1)
    if not len(cells := np.flatnonzero(~np.isnan(flat).all(0))):
        raise ValueError(f"{name!r} has no value in any run.")
    own = GriddedOutput(name, 0, tuple(axes), cells, form)
    return flat if len(cells) == flat.shape[1] else flat[:, cells], own


def _on_cells(name: str, values: Array, like: GriddedOutput) -> Array:
    if values.shape[1:] != like.shape:
        raise ValueError(f"{name!r} must have the shape {like.shape}, got {values.shape[1:]}.")
    return values.reshape(len(values), -1)[:, like.cells]


def _axes(name: str, coordinates: Any, shape: tuple[int, ...]) -> list[Axis]:
    """From an array, a list of them, or a dict by name. Each may be a pair (values, unit)."""
    if coordinates is None:
        coordinates = [np.arange(size) for size in shape]
    elif not isinstance(coordinates, Mapping) and not _is_nested(coordinates):
        coordinates = [coordinates]
    if isinstance(coordinates, Mapping):
        pairs = list(coordinates.items())
    else:
        own = [getattr(each[0] if _has_unit(each) else each, "name", None) for each in coordinates]
        usual = [f"coordinate {k + 1}" if own[1:] else "coordinate" for k in range(len(own))]
        pairs = [(a or b, each) for a, b, each in zip(own, usual, coordinates)]
    axes = [Axis.of(str(key), *(each if _has_unit(each) else [each])) for key, each in pairs]
    if len(axes) > len(shape) > 0:  # they are those of several outputs
        axes = [axis for axis in axes if len(axis.values) in shape] or axes
    if shape and tuple(len(axis.values) for axis in axes) != shape:
        given = ", ".join(f"{len(axis.values)} for {axis.name!r}" for axis in axes)
        raise ValueError(
            f"{name!r} has the shape {shape} in each run, but coordinates= has {given}. "
            "The output's first axis must be that of the runs: transpose it if it is not. Each "
            "other axis needs one array, in their order; for several outputs, a dict by output."
        )
    return axes


def _has_unit(given: Any) -> bool:
    pair = isinstance(given, tuple) and len(given) == 2
    return pair and isinstance(given[1], str) and np.ndim(given[0]) == 1


def _is_nested(given: Any) -> bool:
    listed = isinstance(given, list | tuple) and bool(given) and not _has_unit(given)
    return listed and (_has_unit(given[0]) or np.ndim(given[0]) > 0)


def _other_grid(cells: list[Any]) -> int | None:
    """The first run whose array has another shape, or other coordinates, than the first run's."""

    def grid(cell: Any) -> Any:
        own = [(d, np.asarray(cell[d]).tolist()) for d in cell.dims] if is_xarray(cell) else []
        return np.shape(cell), own

    first = grid(cells[0])
    return next((k for k, cell in enumerate(cells) if grid(cell) != first), None)


def _as_series(cell: Any) -> pd.Series:
    curve = cell.to_series()
    units = cell.attrs.get("units", ""), cell[cell.dims[0]].attrs.get("units", "")
    curve.attrs = dict(zip(("units", "coordinate_units"), units))
    return curve


def stacked_cells(name: str, cells: list[Any], runs: Sequence[Any]) -> Any:
    """Arrays on one grid. DataArrays become one, with the runs first."""
    if (k := _other_grid(cells)) is not None:
        shapes = np.shape(cells[k]), np.shape(cells[0])
        how = "other coordinates" if len(set(shapes)) == 1 else "shape {}, not {}".format(*shapes)
        raise ValueError(
            f"The grid of {name!r} in run {runs[k]} does not match that in run {runs[0]}: it has "
            f"{how}. Interpolate maps onto one grid; give each curve as a pandas Series."
        )
    if not is_xarray(first := cells[0]):
        return cells
    coords = {d: first[d].variable for d in first.dims}
    return xarray().DataArray(np.array(cells), coords, ("run", *first.dims), name, first.attrs)


def _from_series(
    name: str,
    cells: list[pd.Series],
    runs: Sequence[Any],
    coordinates: Any,
    like: GriddedOutput | None,
) -> tuple[Array, GriddedOutput]:
    """On the grid of `like`, or else the `coordinates`, or else one that suits all the runs."""
    index, ends = cells[0].index, like.ends if like else None
    axis = Axis(
        str(index.name or "coordinate"), np.zeros(0), cells[0].attrs.get("coordinate_units", "")
    )
    if like:
        axis = like.axes[0]
    elif coordinates is not None:
        stated = _axes(name, coordinates, ())[0]
        named = axis.name if stated.name == "coordinate" else stated.name
        axis = replace(stated, name=named, unit=stated.unit or axis.unit)
    elif index.is_unique and index.dtype.kind not in "iuf":
        axis = Axis.of(axis.name, index)
    extra = np.zeros((len(cells), 0))
    if ends is None and len(axis.values) and all(c.index.equals(axis.index) for c in cells):
        values = _numbers(name, cells)
    else:
        curves, span = series.each_checked(name, cells, runs), (0.0, 1.0)
        if not len(axis.values):
            low, high = ends = series.common_ends(curves)
            if low is not None and high is not None:
                ends, span = None, (low, high)
        if ends is not None:
            curves, extra = series.relative(curves, ends)
        if not len(axis.values):
            axis = replace(axis, values=series.common_grid(curves, *span))
        values = series.resampled(curves, axis.values.astype(float))
    for k in np.flatnonzero(np.isnan(values).all(1))[: not like]:
        raise ValueError(
            f"In run {runs[k]}, the curve {name!r} has no value between {axis.name} = "
            f"{axis.values[0]:g} and {axis.values[-1]:g}. Is it in another unit?"
        )
    if like:
        return np.hstack([_on_cells(name, values, like), extra]), like
    values, own = _gridded(name, values, [axis], "series")
    return np.hstack([values, extra]), replace(own, ends=ends)
