"""From a model's components to its outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ...core.arrays import Array
from ..error.gaps import Gaps
from ..error.point_masses import PointMasses
from .aligned import AlignedModes
from .modes import Modes

FieldModel: TypeAlias = Modes | AlignedModes


@dataclass(frozen=True)
class Decoder:
    """Outputs from components. With no `fields` they are the same.

    The components are, in this order: the `n_singles` outputs in no field, each field's fitted
    components, each field's truncation errors, and one for each row of `loads` `(k, m)`, which is
    added to the outputs times that component. The outputs are then moved out of any gaps, onto any
    point masses, and into any `bounds` `(2, m)`.
    """

    fields: tuple[FieldModel, ...] = ()
    n_singles: int = 0
    loads: Array | None = None
    masses: PointMasses | None = None
    gaps: Gaps | None = None
    bounds: Array | None = None

    @cached_property
    def _owners(self) -> Array:
        """`(2, m)`: each output's field, or -1, and its place there or among the singles."""
        m = self.n_singles + sum(len(each.field.columns) for each in self.fields)
        owner, place = np.full((2, m), -1)
        for k, each in enumerate(self.fields):
            owner[each.field.columns] = k
            place[each.field.columns] = np.arange(len(each.field.columns))
        place[owner < 0] = np.arange(self.n_singles)
        return np.array([owner, place])

    @cached_property
    def singles(self) -> Array:
        """The columns in no field. The k-th of them has the k-th component."""
        return np.flatnonzero(self._owners[0] < 0)

    @property
    def truncated(self) -> int:
        """The number of components that carry truncation error."""
        return sum(each.truncated for each in self.fields)

    @cached_property
    def places(self) -> list[Array]:
        """For each field, where its components are among all."""
        fitted = [each.width - each.truncated for each in self.fields]
        sizes = [self.n_singles, *fitted, *(each.truncated for each in self.fields)]
        parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1]))[1:]
        return [np.r_[own, errors] for own, errors in zip(parts, parts[len(fitted) :])]

    @property
    def width(self) -> int:
        """The number of components, if there are fields."""
        added = 0 if self.loads is None else len(self.loads)
        return self.n_singles + sum(each.width for each in self.fields) + added

    def read_by(self, columns: slice) -> Array | slice:
        """The components that these outputs depend on, loads aside."""
        if not self.fields:
            return columns
        owner, place = self._owners[:, columns]
        own = (self.places[k] for k in np.unique(owner[owner >= 0]))
        return np.concatenate([place[owner < 0], *own])

    def __call__(
        self,
        components: Array,
        columns: Any = slice(None),
        errors: Array | None = None,
        draws: Array | None = None,
    ) -> Array:
        """`(rows, columns)`, or `(n, rows, columns)` for draws or with their `errors`.

        Where these are only some of the draws, `draws` has their positions among all.
        """
        Y = self.smooth(components, columns, errors)
        draws = np.arange(len(Y)) if draws is None and Y.ndim > 2 else draws
        Y = Y if self.gaps is None else self.gaps(Y, columns, draws)
        Y = Y if self.masses is None else self.masses(Y, columns, draws)
        for limit, ends in zip(
            (np.maximum, np.minimum), () if self.bounds is None else self.bounds
        ):
            if np.isfinite(own := ends[columns]).any():
                Y = limit(Y, own, out=Y if self.fields else None)
        return Y

    def smooth(
        self, components: Array, columns: Array | slice = slice(None), errors: Array | None = None
    ) -> Array:
        """The outputs before gaps, point masses and bounds."""

        def read(own: Array | slice) -> Array:
            return (
                components[..., own] if errors is None else components[..., own] + errors[..., own]
            )

        if not self.fields:
            return read(columns)
        owner, place = self._owners[:, columns]
        parts = {
            k: read(place[owner < 0])
            if k < 0
            else self.fields[k](components, self.places[k], place[owner == k], errors)
            for k in np.unique(owner)
        }
        Y = _interleaved(parts, owner)
        if self.loads is not None:
            Y += components[..., self.width - len(self.loads) :] @ self.loads[:, columns]
        return Y

    def std(self, components: Array, stds: Array) -> Array:
        """The outputs' standard deviations, from those of independent components."""
        if not self.fields:
            return stds
        parts = {-1: stds[..., : self.n_singles]} if self.n_singles else {}
        for k, (each, own) in enumerate(zip(self.fields, self.places)):
            parts[k] = each.std(components[..., own], stds[..., own])
            if not isinstance(each.field.index, slice):
                parts[k] = parts[k][..., each.field.columns.argsort()]
        return _interleaved(parts, self._owners[0])

    @cached_property
    def matrix(self) -> Array | None:
        """`(components, m)`: the derivatives of `smooth`; None with no field, or one that moves."""
        linear = [each for each in self.fields if isinstance(each, Modes)]
        if not linear or len(linear) < len(self.fields):
            return None
        matrix = np.zeros((self.width, self._owners.shape[1]))
        matrix[np.arange(self.n_singles), self.singles] = 1
        for each, own in zip(linear, self.places):
            matrix[np.ix_(own, each.field.columns)] = each.matrix
        if self.loads is not None:
            matrix[self.width - len(self.loads) :] = self.loads
        return matrix

    def describe(self, column: int) -> list[str]:
        """The floors, caps, dead bands, counts and jumps that were inferred of one output."""
        return [text for part in (self.masses, self.gaps) if part for text in part.describe(column)]


def _interleaved(parts: dict[int, Array], owner: Array) -> Array:
    """Each part's columns, placed where `owner` has its key."""
    first, *others = parts.values()
    if not others:
        return first
    Y = np.empty((*first.shape[:-1], len(owner)))
    for k, part in parts.items():
        Y[..., owner == k] = part
    return Y
