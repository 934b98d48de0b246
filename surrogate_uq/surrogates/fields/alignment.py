"""Runs on their grid, and the same runs carried back onto a template."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from ...core.arrays import Array
from ...core.parallel import slices
from ..data.field import Field
from .deformation import Deformations, Template, interpolated, unit_cells
from .reduction import low_rank

_TEMPLATE_VALUES = 2**24  # of all runs, unless the grid itself has more
_WEIGHED_RUNS = 32
_LEAST_WEIGHT = 1e-3  # of a node that few runs see, over the mean weight


@dataclass(frozen=True)
class Images:
    """`values` `(runs, *grid)`. Where they are not `known`, they are those of the nearest cell."""

    values: Array
    known: Array

    @staticmethod
    def of(field: Field, Y: Array) -> "Images":
        if field.cells is not None:
            Y, own = np.full((len(Y), np.prod(field.grid)), np.nan), Y
            Y[:, field.cells] = own
        values = Y.reshape(len(Y), *field.grid)
        if not (known := ~np.isnan(values)).all():
            nearest = (distance_transform_edt(~each, None, False, True) for each in known)
            values = np.array([run[tuple(cells)] for run, cells in zip(values, nearest)])
        return Images(values, known)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, runs: slice) -> "Images":
        return Images(self.values[runs], self.known[runs])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @cached_property
    def cells(self) -> Array:
        return unit_cells(self.shape)

    def blurred(self, width: float) -> "Images":
        """By a Gaussian of this share of each axis."""
        sigma = [0, *(width * size for size in self.shape)]
        return Images(gaussian_filter(self.values, sigma, mode="nearest"), self.known)

    def coarsened(self, most: int) -> "Images":
        """With about `most` cells at most."""
        sizes = np.array(self.shape)
        if sizes.prod() <= most:
            return self
        longest = max(k for k in range(2, most + 1) if sizes.clip(max=k).prod() <= most)
        shape = tuple(sizes.clip(max=longest))
        sigma, cells = (sizes / shape - 1) / 2, unit_cells(shape)
        blurred = gaussian_filter(self.values, [0, *sigma], mode="nearest")
        values, known = (
            interpolated(blurred, cells[None]),
            interpolated(self.known, cells[None]) > 0.5,
        )
        return Images(np.reshape(values, (-1, *shape)), np.reshape(known, (-1, *shape)))


@dataclass(frozen=True)
class Alignment:
    """The runs' `shapes` `(runs, nodes)`, imputed at the nodes that a run has not `seen`.

    A node's weight is how many cells it stands for.
    """

    template: Template
    shapes: Array
    seen: Array
    weights: Array

    @staticmethod
    def of(
        images: Images,
        runs: Deformations,
        ranks: Sequence[int],
        fineness: int = 1,
        X: Array | None = None,
    ) -> "Alignment":
        """Interpolating the runs would blunt a peak that falls between cells, and a run sees only a
        part of the template. So for each of the `ranks`, a shape is replaced by its low-rank
        approximation plus the residual on the run's own cells (iterative back-projection).
        """
        most = max(_TEMPLATE_VALUES // len(images), len(images.cells))
        template = Template.of(runs, images.shape, fineness, most)
        nodes = template.nodes
        shapes, seen = np.empty((len(runs), len(nodes))), np.empty((len(runs), len(nodes)), bool)
        for some in (blocks := slices(len(runs), nodes.size)):
            points, known = runs[some].images(nodes), images.known[some]
            shapes[some] = interpolated(images.values[some], points)
            seen[some] = abs(points - 0.5).max(2) < 0.5 + 1e-9
            if not known.all():
                seen[some] &= interpolated(known, points) > 0.99
        weights = _weights(images, runs, template, fineness)
        for rank in ranks:
            shapes = low_rank(shapes, seen, min(rank, len(runs) // 3), weights, X)
            for some in blocks:
                own, fitted = (
                    images[some],
                    template.at(shapes[some], runs[some].preimages(images.cells)),
                )
                residuals = own.known * (own.values - fitted.reshape(own.values.shape))
                shapes[some] += interpolated(residuals, runs[some].images(nodes))
        return Alignment(template, shapes, seen, weights)

    def slopes(self, shapes: Array, points: Array) -> Array:
        """`(runs, cells, axes)`: the gradient of each run's shape at its own points."""
        grid, slopes = self.template, np.empty(points.shape)
        for d, size in enumerate(grid.shape):
            rises = np.gradient(
                shapes.reshape(-1, *grid.shape), grid.span[d] / (size - 1), axis=d + 1
            )
            slopes[..., d] = grid.at(rises, points)
        return slopes


def _weights(images: Images, runs: Deformations, template: Template, fineness: int) -> Array:
    some = slice(None, None, -(-len(runs) // _WEIGHED_RUNS))
    unit = template.unit(runs[some].preimages(images.cells)).clip(0, 1)
    nearest = np.rint(unit * np.add(template.shape, -1)).astype(int)
    nodes = np.ravel_multi_index(tuple(np.moveaxis(nearest, -1, 0)), template.shape)
    counts = np.bincount(nodes.ravel(), images.known[some].ravel(), np.prod(template.shape))
    weights = gaussian_filter(counts.reshape(template.shape) / len(unit), fineness).ravel()
    return np.asarray(weights + _LEAST_WEIGHT * weights.mean())
