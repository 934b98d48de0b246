"""Maps between a template and a run's grid, whose axes all go from 0 to 1.

Along axis d the template's `knots` move to the run's positions p, and g_d is piecewise linear
through them. A point u of the template then lies at the t with

    t_d = g_d(u_d) + sum of s_de (t_e - 1/2) over the other axes e.

The shears s let a map's features turn. A run's parameters are, for each axis, p and then s.
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ..compiling import compiled
from ..simd import WIDTH, get, load, store, summed, zeros

_LEAST_SLOPE = 0.1  # of g, which keeps it invertible
_MARGIN = 1.0  # of the grid's length: how far the template reaches past it at most


def unit_cells(shape: tuple[int, ...]) -> Array:
    """`(cells, axes)`: where the cells of a grid lie."""
    return np.ascontiguousarray(np.indices(shape).reshape(len(shape), -1).T / np.add(shape, -1))


def interpolated(values: Array, unit: Array) -> Array:
    """`(runs, n)`: the grids `(runs, *grid)` at the points `(runs, n, axes)`, multilinearly.

    One grid, or one set of points, serves every run. Past its edge a grid has the edge's values.
    """
    counts, out = np.array(values.shape[1:]), np.empty((max(len(values), len(unit)), unit.shape[1]))
    flat = np.require(values.reshape(len(values), -1, 1), float, ["C", "W"])
    _interpolate_each(
        flat, counts, np.multiply(unit.swapaxes(1, 2), counts[:, None] - 1, order="C"), out
    )
    return out


@dataclass(frozen=True)
class Deformations:
    """The `knots` `(axes, K)` of the template, and each run's `parameters` `(runs, P)`."""

    knots: Array
    parameters: Array

    @staticmethod
    def identity(knots: Array, runs: int = 1) -> "Deformations":
        parameters = np.pad(knots, [(0, 0), (0, len(knots) - 1)]).ravel()
        return Deformations(knots, np.tile(parameters, (runs, 1)))

    def __getitem__(self, runs: Array | slice) -> "Deformations":
        return Deformations(self.knots, self.parameters[runs])

    def __len__(self) -> int:
        return len(self.parameters)

    def _by_axis(self) -> Array:
        """`(runs, axes, K + axes - 1)`, with the positions put in order."""
        own = np.array(self.parameters, order="C").reshape(len(self), len(self.knots), -1)
        _order_each(own, self.knots)
        return own

    def preimages(self, cells: Array) -> Array:
        """`(runs, cells, axes)`: the template's point at each cell."""
        return _inverted(self._by_axis(), np.tile(self.knots, (len(self), 1, 1)), cells)

    def _stretched(self, points: Array) -> tuple[Array, Array]:
        """Each run's g at the points `(n, axes)`, and its shears. g inverts the reverse map."""
        positions, shears = np.split(self._by_axis(), [self.knots.shape[1]], axis=2)
        reverse = Deformations.identity(self.knots, len(self))._by_axis()
        return _inverted(reverse, positions.copy(), points), shears

    def images(self, points: Array) -> Array:
        """`(runs, n, axes)`: where the template's points `(n, axes)` lie."""
        stretched, shears = self._stretched(points)
        if not shears.size:
            return stretched
        unsheared = np.tile(np.eye(len(self.knots)), (len(self), 1, 1))
        unsheared[unsheared == 0] = -shears.ravel()
        return np.asarray((stretched - 0.5) @ np.linalg.pinv(unsheared).swapaxes(1, 2) + 0.5)

    def with_knots(self, knots: Array) -> "Deformations":
        """The same deformations, as nearly as other knots allow."""
        positions, shears = self._stretched(knots.T)
        return Deformations(
            knots, np.dstack([positions.swapaxes(1, 2), shears]).reshape(len(self), -1)
        )


def _inverted(runs: Array, knots: Array, cells: Array) -> Array:
    out = np.empty((len(runs), *cells.T.shape))
    _preimages(runs, knots, cells.T.copy(), out)
    return out.swapaxes(1, 2)


@dataclass(frozen=True)
class Template:
    """A grid of nodes over the part of the template that the runs see: from `low`, `span` long."""

    low: Array
    span: Array
    shape: tuple[int, ...]

    @staticmethod
    def of(runs: Deformations, shape: tuple[int, ...], fineness: int, most: int) -> "Template":
        """With `fineness` nodes to a cell of the runs' grid, but about `most` at most."""
        corners = runs.preimages(unit_cells((2,) * len(shape)))
        low, high = corners.min((0, 1)).clip(-_MARGIN, 0), corners.max((0, 1)).clip(1, 1 + _MARGIN)
        density = fineness * np.add(shape, -1.0)
        density *= min(most / np.prod(density * (high - low)), 1.0) ** (1 / len(shape))
        first, last = np.floor(low * density + 1e-3), np.ceil(high * density - 1e-3)
        counts = tuple(int(k) for k in last - first + 1)
        return Template(first / density, (last - first) / density, counts)

    @property
    def nodes(self) -> Array:
        return np.asarray(self.low + self.span * unit_cells(self.shape))

    def unit(self, points: Array) -> Array:
        return np.asarray((points - self.low) / self.span)

    def at(self, values: Array, points: Array) -> Array:
        """`interpolated` for flat `values` of the nodes: each run's, or one for all."""
        return interpolated(values.reshape(-1, *self.shape), self.unit(points))


@compiled(inner=True, allocates=False)
def _order(own: Array, knots: Array) -> None:
    """Keep the positions apart, from the middle outwards: the outer ones are the least certain."""
    axes, K = knots.shape
    for d in range(axes):
        for k in range(K // 2 + 1, K):
            gap = _LEAST_SLOPE * (knots[d, k] - knots[d, k - 1])
            own[d, k] = max(own[d, k], own[d, k - 1] + gap)
        for k in range(K // 2 - 1, -1, -1):
            gap = _LEAST_SLOPE * (knots[d, k + 1] - knots[d, k])
            own[d, k] = min(own[d, k], own[d, k + 1] - gap)


@compiled(finite=False, inner=True, allocates=False)
def _preimage(own: Array, knots: Array, cells: Array, out: Array) -> None:
    """Of the `cells` `(axes, n)`. Each segment adds its rise; the first and last have no end."""
    (axes, K), n = knots.shape, cells.shape[1]
    for d in range(axes):
        for at in range(0, n, WIDTH):
            t, u = load(cells[d], at), zeros() + knots[d, 0]
            for e in range(axes - 1):
                t -= own[d, K + e] * (load(cells[e + (e >= d)], at) - 0.5)
            for k in range(K - 1):
                low, high = own[d, k], own[d, k + 1]
                inside = min(max(t, low if k else -np.inf), high if k < K - 2 else np.inf)
                u += (inside - low) * ((knots[d, k + 1] - knots[d, k]) / (high - low))
            store(out[d], at, u)


@compiled(finite=False, inner=True, allocates=False)
def _interpolate(
    table: Array, weights: Array, counts: Array, points: Array, work: Array, out: Array
) -> None:
    """`table @ w` at `points` `(axes, n)` whose coordinates count nodes.

    Two nodes' rows lie side by side in the flat `table`, and are read as one. `weights` has
    [w, 0] and [-w, w], each padded with zeros to whole vectors.
    """
    last, width, vectors = len(counts) - 1, table.shape[1], weights.shape[1] // WIDTH
    starts, shares, alongs = work[0], work[1], work[2]
    for i in range(len(out)):
        out[i] = 0.0
    for corner in range(1 << last):  # each is an edge along the last axis
        for i in range(len(out)):
            starts[i], shares[i] = 0.0, 1.0
        for d in range(last + 1):
            up, top = (corner >> d) & 1, counts[d] - 1.0
            for i in range(len(out)):
                u = min(points[d, i], top) if points[d, i] > 0 else 0.0  # NaN goes to node 0
                below = min(np.floor(u), top - 1)
                starts[i], alongs[i] = starts[i] * (top + 1) + below + up, u - below
            for i in range(len(out) if d < last else 0):
                shares[i] *= alongs[i] if up else 1 - alongs[i]
        for k in range(vectors):
            own, rise = get(weights, k), get(weights, vectors + k)
            for i in range(len(out)):
                rows = load(table, int(starts[i]) * width + k * WIDTH)
                out[i] += shares[i] * summed(rows * (own + alongs[i] * rise))


@compiled(inner=True)
def _first_column(width: int) -> Array:
    """`weights` for w = [1, 0, 0, ...]."""
    weights = np.zeros((2, (2 * width + WIDTH - 1) // WIDTH * WIDTH))
    weights[0, 0], weights[1, 0], weights[1, width] = 1.0, -1.0, 1.0
    return weights


@compiled(finite=False)
def _interpolate_each(values: Array, counts: Array, points: Array, out: Array) -> None:
    weights, work = _first_column(1), np.empty((3, out.shape[1]))
    for run in range(len(out)):
        _interpolate(
            values[run % len(values)], weights, counts, points[run % len(points)], work, out[run]
        )


@compiled(allocates=False)
def _order_each(runs: Array, knots: Array) -> None:
    for own in runs:
        _order(own, knots)


@compiled(allocates=False)
def _preimages(runs: Array, knots: Array, cells: Array, out: Array) -> None:
    for run, own in enumerate(runs):
        _preimage(own, knots[run], cells, out[run])


@compiled(finite=False)
def deform(
    components: Array,
    errors: Array,
    places: Array,
    motion: Array,
    knots: Array,
    counts: Array,
    nodes: Array,
    table: Array,
    cells: Array,
    out: Array,
) -> None:
    """`out[draw, row, cell]`: the template at the cell's preimage, interpolated multilinearly.

    The components in `places`, plus their `errors`, weigh first the rows of `motion` and then the
    columns of `table`. The first row and column are the means. `nodes` are the `knots`, counted in
    the table's nodes.
    """
    axes, moving = len(knots), len(motion) - 1
    flat, weights = np.empty(motion.shape[1]), _first_column(table.shape[1])
    own, points, work = flat.reshape(axes, -1), np.empty(cells.shape), np.empty((3, out.shape[2]))
    for draw in range(len(out)):
        for row in range(len(components)):
            for j in range(len(flat)):
                flat[j] = motion[0, j]
            for k, place in enumerate(places):
                value = components[row, place] + (errors[draw, row, place] if errors.size else 0.0)
                if k < moving:
                    for j in range(len(flat)):
                        flat[j] += value * motion[k + 1, j]
                else:
                    j = k - moving + 1
                    weights[0, j], weights[1, j] = value, -value
                    weights[1, table.shape[1] + j] = value
            _order(own, knots)
            _preimage(own, nodes, cells, points)
            _interpolate(table, weights, counts, points, work, out[draw, row])
