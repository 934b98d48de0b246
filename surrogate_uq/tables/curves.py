"""The outputs in the table of one run: curves over a coordinate, or the numbers of its one row."""

import os
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..core.outputs.series import checked_points
from .fills import blank_fills
from .names import Names, is_identifier
from .notes import listing
from .table import Format, load, naming

_UNIT = re.compile(r"(.*?)(?: *\[([^\[\]]+)\]|(?: +\(| *（)([^()（）]+)[)）])")


class Scalar(float):
    """A number that keeps its header's unit in `attrs`, as a curve does."""

    attrs: dict[str, str]


def read_curves(
    path: str | os.PathLike[str],
    form: Format,
    outputs: Sequence[str],
    coordinate: str | None,
    names: Sequence[str] | None = None,
) -> tuple[dict[str, Any], list[str]]:
    """Each of `outputs`, by default every column but the `coordinate`; and the reader's notes."""
    table = load(path, form, [*outputs, *filter(None, [coordinate])], names)
    with naming(path):
        table.refuse_short(set(table.lines))
        index = Names(table.names)
        chosen = index.select(outputs) if outputs else dict(enumerate(table.names))
        along = index.select([coordinate]) if coordinate else {}
        if len(table.lines) > 1 and not along:
            others = [i for i in range(len(table.names)) if i not in chosen] if outputs else [0]
            if len(others) != 1 or not (outputs or len(table.names) == 2):
                raise ValueError(
                    f"say which column is the coordinate=, among {listing(table.names)}."
                )
            along = {others[0]: table.names[others[0]]}
        chosen = {i: name for i, name in chosen.items() if i not in along}
        chosen = {i: name for i, name in chosen.items() if outputs or not is_identifier(name)}
        blank_fills(table, chosen, starts=[0] if along else [])
        frame = table.frame(along | chosen, (), "list the word in missing=")
        if not along:
            scalars = {name: Scalar(frame[name].iloc[0]) for name in chosen.values()}
            for i, name in chosen.items():
                scalars[name].attrs = {"units": _with_unit(table.names[i])[1]}
            return scalars, table.notes
        ((column, name),), found = along.items(), {}
        bare, axis_unit = _with_unit(name)[0], _with_unit(table.names[column])[1]
        for i, output in chosen.items():
            found[output] = curve = frame[output].set_axis(pd.Index(frame[name], name=bare))
            curve.attrs = {"units": _with_unit(table.names[i])[1], "coordinate_units": axis_unit}
            try:
                checked_points(curve)
            except ValueError as error:
                raise ValueError(f"the curve {output!r} {error}.") from None
    return found, table.notes


def _with_unit(header: str) -> tuple[str, str]:
    """Of "time (s)" or "time[s]". A name such as "v(out)" has no unit."""
    found = _UNIT.fullmatch(header)
    return (found[1], found[2] or found[3]) if found else (header, "")
