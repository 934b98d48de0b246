"""What is read off a curve or a map, such as its peak, as a response of its own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.arrays import Array
from ...core.diagnostics import concerning
from ...core.glossary import Glossary
from ...core.outputs.layout import OutputLayout
from ...core.parallel import slices
from ...surrogates.fields.decoder import Decoder
from .response import Response
from .subsample import CHUNK_VALUES


class ReadOff(Response):
    """`function` maps the `parent`'s outputs in `columns`, `(rows, k)`, to its own, `(rows, m)`.

    It has the parent's rows, support and draws, and is read off each whole draw. Its own outputs
    lie within `bounds`, `(2, m)`.
    """

    no_value = "no_reading"
    all_missing = (
        "{name} has no value in any sample: the curve never meets the level, has ended, or is NaN."
    )

    def __init__(
        self,
        parent: Response,
        columns: slice,
        function: Callable[[Array], Array],
        names: list[str],
        layout: OutputLayout,
        bounds: Array | None,
    ) -> None:
        read, added = parent.names[columns], parent.additions
        if added.bound[columns].any():
            raise ValueError(
                "A model_error that is an Interval cannot be carried to a number read off a curve. "
                "Propagate a function that gives the quantity, and state the error of that."
            )
        vars(self).update(vars(parent), _added=parent._added)
        for cached in ("fields", "_field_ranges"):
            vars(self).pop(cached, None)
        self.parent, self.columns, self.function = parent, columns, function
        self._names, self._layout, self.decoder = names, layout, Decoder(bounds=bounds)
        self.erring = bool(added.variance[columns].any()) or parent.erring
        nothing = np.zeros(len(names))
        self.additions = replace(added, variance=nothing, bound=nothing)
        self.unseen = nothing + parent.unseen[columns].min()
        self.diagnostics = [each.for_all() for each in concerning(parent.diagnostics, read)]

    @property
    def names(self) -> list[str]:
        return self._names

    @property
    def layout(self) -> OutputLayout:
        return self._layout

    @property
    def single(self) -> bool:
        return not self.layout.fields

    @property
    def computed(self) -> int:
        return self.parent.computed

    @property
    def surrogate(self) -> None:
        return None

    @property
    def glossary(self) -> Glossary:
        return self.parent.glossary | Glossary(self.layout.units)

    @property
    def nominal(self) -> Array:
        return np.ravel(self.function(self.parent.nominal[None, self.columns]))

    def read_by(self, columns: slice | Array) -> list[Array]:
        return self.parent.read_by(self.columns)

    def uses(self, X: Array) -> Array:
        used = self.parent.uses(X)[:, self.columns].any(1, keepdims=True)
        return np.asarray(used).repeat(len(self.names), axis=1)

    def describe(self, columns: slice | Array = slice(None)) -> str:
        return self.parent.describe(self.columns)

    def read(self, components: Array, errors: Array | None = None) -> Array:
        """From the parent's `components`, or with their `errors` from its draws."""
        depth, parts = 1 if errors is None else len(errors), []
        per_row = depth * (self.columns.stop - self.columns.start)
        for rows in slices(max(len(components), 1), per_row, CHUNK_VALUES):
            own = None if errors is None else errors[:, rows]
            Y = self.parent.decoder(components[rows], self.columns, own)
            with np.errstate(all="ignore"):
                values = self.function(Y.reshape(-1, Y.shape[-1]))
            parts.append(values.reshape(*Y.shape[:-1], len(self.names)))
        return np.concatenate(parts, axis=-2)

    def components(self, X: Array) -> Array:
        blocks = slices(max(len(X), 1), self.parent.width, 4 * CHUNK_VALUES)
        return np.vstack([self.read(self.parent.components(X[rows])) for rows in blocks])

    def errors(self, n: int, **options: bool) -> Callable[[Array, Array], Array]:
        of_parent = self.parent.errors(n, **options)

        def drawn(X: Array) -> Array:
            return self.read(own := self.parent.components(X), of_parent(X, own))

        def errors(X: Array, own: Array) -> Array:
            blocks = slices(len(X), n * self.parent.width, 8 * CHUNK_VALUES)
            return np.asarray(np.hstack([drawn(X[rows]) for rows in blocks]) - own)

        return errors
