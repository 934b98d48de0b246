"""Columns that a function hands to a surrogate which reads them otherwise than the inputs do.

An array has no names or labels, so `predict` takes it in the order of its own fit.
"""

from collections.abc import Callable

import numpy as np

from ....core.arrays import Array
from ....core.diagnostics import Diagnostic
from ....core.labels import is_numeric
from ....inputs.joint import Inputs
from ....surrogates.data.schema import Schema


def misread(
    inputs: Inputs, schema: Schema, points: Callable[[], Array], rows: Callable[[], Array]
) -> list[Diagnostic]:
    """The surrogate of this `schema` receives `rows()` when the function gets `points()`."""
    shared = [name for name in schema.names if name in inputs and schema.named and inputs.named]

    def column(name: str) -> Array:
        return points()[:, inputs.names.index(name)]

    def receives(name: str, source: str) -> bool:
        """Whether the first call has the input `source`, unchanged, as the column `name`."""
        return np.array_equal(rows()[: len(points()), schema.names.index(name)], column(source))

    found = []
    for name, source in zip(shared, sorted(shared, key=inputs.names.index)):
        if name != source and receives(name, source) and not receives(name, name):
            found.append(f"the input {source!r} as {name!r}")
        declared, known = inputs.categories.get(name, ()), schema.categories.get(name, ())
        moved = {k: pair for k, pair in enumerate(zip(declared, known)) if pair[0] != pair[1]}
        if moved and not is_numeric(declared) and receives(name, name):
            used = (pair for k, pair in moved.items() if k in column(name))
            found += [f"{name} = {meant!r} as {read!r}" for meant, read in used]
    return [Diagnostic("misread_array", subject=" and ".join(found[:3]))] if found else []
