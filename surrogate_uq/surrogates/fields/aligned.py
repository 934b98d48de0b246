"""A field as a shape that is deformed onto its grid, so that its features can move."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from ...core.arrays import Array
from ..data.field import Field
from .deformation import Template, deform, unit_cells

_POINTS = 16  # of the deformation's error, for a standard deviation
_BLOCK = 2**21  # values
_MANY_CELLS = 10_000  # that get half as many


@cache
def normal_scores(d: int, least: int) -> Array:
    """A fixed, even sample `(n, d)` of `least` or more rows, with mean 0 and unit covariance."""
    n = max(least, 2 ** int(d).bit_length())
    scores = ndtri(qmc.Sobol(d, rng=0).random(n))
    return np.asarray(np.linalg.qr(scores - scores.mean(0))[0] * np.sqrt(n))


@dataclass(frozen=True)
class AlignedModes:
    """y(t) = T(u(t)), with both the deformation u and the shape T linear in the components.

    Attributes
    ----------
    motion : array (1 + a, P)
        The mean parameters of the deformation, and a mode of them for each of the first components.
    table : array (nodes, 1 + b)
        The mean shape, and a mode for each other component. The last `truncated` are as in `Modes`.
    fixed : array (2, cells)
        The value of a cell that was the same in every run, and how near to it a result is set to
        it. Such a cell may still change, when a feature moves further than in any run.
    plateaus : tuple of (side, band)
        For a field that rests on its least (side -1) or greatest (1) value, such as an ambient one.
        That level is a component, after the shape's. Values past it or in its `band` get it.
    """

    field: Field
    knots: Array
    motion: Array
    template: Template
    table: Array
    truncated: int = 0
    fixed: Array | None = None
    plateaus: tuple[tuple[int, float], ...] = ()

    @property
    def width(self) -> int:
        """The number of components."""
        return len(self.motion) + self.table.shape[1] - 2 + len(self.plateaus)

    @property
    def _levels(self) -> slice:
        return slice(self.width - self.truncated - len(self.plateaus), self.width - self.truncated)

    @cached_property
    def _fitted_table(self) -> Array:
        """Without the truncation error, which is 0 in a prediction."""
        return np.ascontiguousarray(self.table[:, : self.table.shape[1] - self.truncated])

    @cached_property
    def cells(self) -> Array:
        """`(columns, axes)`: where each of the field's outputs lies."""
        return unit_cells(self.field.grid)[self.field.present]

    def __call__(
        self, components: Array, own: Array, cells: Array | slice, errors: Array | None = None
    ) -> Array:
        """Some `cells`, from the `own` ones among all `components`, and among their `errors`."""
        shape, width = (components if errors is None else errors).shape[:-1], components.shape[-1]
        rows = np.ascontiguousarray(components).reshape(-1, width)
        moves = np.empty((1, 0, 0)) if errors is None else np.ascontiguousarray(errors)
        counts, points = np.array(self.template.shape), self.cells[cells].T.copy()
        nodes = (self.template.unit(self.knots.T) * (counts - 1)).T.copy()
        out = np.empty((len(moves), len(rows), points.shape[1]))
        levels = own[self._levels]
        own = np.delete(own, self._levels)
        table = self.table
        if errors is None and not rows[:, own[len(own) - self.truncated :]].any():
            own, table = own[: len(own) - self.truncated], self._fitted_table
        deform(rows, moves, own, self.motion, self.knots, counts, nodes, table, points, out)
        for (side, band), k in zip(self.plateaus, levels):
            level = rows[:, k, None] + (0.0 if errors is None else moves[..., k, None])
            np.copyto(out, level, where=out > level - band if side > 0 else out < level + band)
        if self.fixed is not None:
            value, band = self.fixed[:, cells]
            value, band, places = value[band > 0], band[band > 0], np.flatnonzero(band)
            out[..., places] = np.where(
                abs(out[..., places] - value) < band, value, out[..., places]
            )
        return out.reshape(*shape, points.shape[1])

    def decoded(self, components: Array) -> Array:
        """All cells, from its own components."""
        return self(components, np.arange(self.width), slice(None))

    def std(self, components: Array, stds: Array) -> Array:
        """The cells' root mean square errors, from those of its independent components."""
        if components.ndim > 1 and len(components) > (step := _BLOCK // len(self.cells) + 1):
            out = np.empty((len(components), len(self.cells)))
            for rows in (slice(start, start + step) for start in range(0, len(out), step)):
                out[rows] = self.std(components[rows], stds[rows])
            return out
        moving = np.arange(self.width) < len(self.motion) - 1
        table = self.table**2 * (np.arange(self.table.shape[1]) > 0)
        squares = replace(self, table=table, fixed=None, plateaus=())
        variance = squares.decoded(
            np.delete(np.where(moving, components, stds**2), self._levels, -1)
        )
        moving[self._levels] = True
        mean = self.decoded(components)
        points = normal_scores(moving.sum(), _POINTS // (1 + (len(self.cells) > _MANY_CELLS)))
        for scores in points @ np.eye(self.width)[moving]:
            variance += (self.decoded(components + scores * stds) - mean) ** 2 / len(points)
        return np.asarray(np.sqrt(variance))

    def describe(self) -> str:
        moving = len(self.motion) - 1
        return (
            f"{moving} principal components of its features' positions, and "
            f"{self.table.shape[1] - 1 - self.truncated} of their shape"
        )
