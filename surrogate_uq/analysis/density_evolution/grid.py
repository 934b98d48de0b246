"""Probability on a grid that is shifted, turned and stretched to fit it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...core.arrays import Array
from .flow import ROUNDING

_NOISE_WIDTH = 6.5  # standard deviations of a step's noise that the grid leaves room for
_MARGIN = 3  # cells: the half-width of the cubic B-spline and one more


@dataclass(frozen=True)
class Cloud:
    """Points `(n, states)` with masses that sum to 1.

    `cell` holds the edges `(states, k)` of the patch that each point stands for, if known.
    """

    points: Array
    masses: Array
    cell: Array | None = None

    @cached_property
    def mean(self) -> Array:
        origin = self.points[np.argmax(self.masses)]
        return origin + self.masses @ (self.points - origin)

    @cached_property
    def covariance(self) -> Array:
        centred = self.points - self.mean
        return (centred.T * self.masses) @ centred

    @property
    def std(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


@dataclass(frozen=True)
class Grid:
    """`masses[index]` lies at `origin + cell @ index`.

    There is one axis for each direction in which the distribution has any spread.
    """

    origin: Array
    cell: Array
    masses: Array

    def cloud(self, least: float = 0.0) -> tuple[Cloud, float]:
        """The cells that hold more than `least`, and the mass of the others."""
        held = self.masses > least
        masses = self.masses[held]
        points = (self.origin[:, None] + self.cell @ np.argwhere(held).T).T
        return Cloud(points, masses / masses.sum(), self.cell), float(self.masses[~held].sum())

    def pdf(self, x: Array) -> Array:
        """The density at rows `x`, for a grid with as many axes as states."""
        size = abs(self.cell).max(axis=1)
        index = np.linalg.solve(self.cell / size[:, None], ((x - self.origin) / size).T)
        masses = ndimage.map_coordinates(self.masses, index, order=3, mode="constant")
        return masses.clip(0) / abs(np.linalg.det(self.cell))


def whitening(mean: Array, covariance: Array) -> tuple[Array, Array]:
    """The map `(k, states)` to uncorrelated coordinates of variance 1, and the map back."""
    std = np.sqrt(np.diag(covariance))
    spread = std > ROUNDING * abs(mean) + 1e-140
    inverse = spread / np.where(spread, std, 1.0)
    values, vectors = np.linalg.eigh(covariance * inverse * inverse[:, None])
    vectors, roots = vectors[:, values > 1e-13], np.sqrt(values[values > 1e-13])
    return (vectors / roots).T * inverse, std[:, None] * vectors * roots


def remesh(cloud: Cloud, noise_variance: Array, cells: int) -> Grid:
    """The cloud plus independent normal noise, on a new grid of about `cells` cells a side.

    Masses are shared out by a cubic B-spline, spread by the noise, and sharpened to undo the
    spline's own blur. Each stage conserves mass and keeps it positive.
    """
    covariance = cloud.covariance + np.diag(noise_variance)
    inward, outward = whitening(cloud.mean, covariance)
    if not len(inward):
        return Grid(cloud.mean, outward, np.array(1.0))
    # Turn the axes until the noise, too, is uncorrelated along them.
    variances, turn = np.linalg.eigh((inward * noise_variance) @ inward.T)
    inward, outward, noise = turn.T @ inward, outward @ turn, np.sqrt(variances.clip(0))

    places = inward @ (cloud.points - cloud.mean).T
    low = places.min(axis=1) - _NOISE_WIDTH * noise
    extent = places.max(axis=1) + _NOISE_WIDTH * noise - low
    width = extent / cells
    if cloud.cell is not None:  # cells much finer than the points' spacing would show its pattern
        width = np.maximum(width, 0.9 * np.linalg.norm(inward @ cloud.cell, axis=1))
    shape = np.ceil(extent / width).astype(int) + 2 * _MARGIN + 1
    masses = _deposit((places - low[:, None]) / width[:, None] + _MARGIN, cloud.masses, shape)
    for axis, std in enumerate(noise / width):
        masses = ndimage.convolve1d(masses, _noise_kernel(std), axis=axis, mode="reflect")
    for axis in range(masses.ndim):
        masses = _sharpen(masses.swapaxes(0, axis)).swapaxes(0, axis)

    # Keeping masses positive leaves a little blur. Shrinking the grid by as much restores the
    # mean and the covariance, which would otherwise creep from step to step.
    index = Cloud(np.indices(masses.shape).reshape(masses.ndim, -1).T, masses.ravel())
    values, vectors = np.linalg.eigh(index.covariance * width * width[:, None])
    cell = outward @ (vectors / np.sqrt(values)) @ vectors.T * width
    return Grid(cloud.mean - cell @ index.mean, cell, masses)


def _deposit(places: Array, masses: Array, shape: Array) -> Array:
    """Share each mass among the four nearest cells along each axis."""
    below = places.astype(int)
    after = places - below
    before = 1 - after
    first, last = before * before * before / 6, after * after * after / 6
    shares = np.array([first, 2 / 3 - after**2 + 3 * last, 2 / 3 - before**2 + 3 * first, last])
    corner = np.ravel_multi_index(tuple(below - 1), tuple(shape))
    total = np.zeros(shape.prod())
    for offset in np.ndindex((4,) * len(shape)):
        part = masses
        for axis, k in enumerate(offset):
            part = part * shares[k, axis]
        shift = np.ravel_multi_index(offset, tuple(shape))
        total[shift:] += np.bincount(corner, part, len(total) - shift)
    return total.reshape(shape)


def _noise_kernel(std: float) -> Array:
    """Positive weights on whole cells with variance `std`²."""
    if std < 0.8:
        half = [std**2 / 4, 1 - std**2 / 2, std**2 / 4]
        return np.convolve(half, half)
    half_width = int(_NOISE_WIDTH * std) + 1
    weights = np.exp(-0.5 * (np.arange(-half_width, half_width + 1) / std) ** 2)
    return weights / weights.sum()


def _sharpen(masses: Array) -> Array:
    """Undo the B-spline's blur along the first axis, by fluxes that overdraw no cell."""
    sharp = ndimage.spline_filter1d(masses, order=3, axis=0, mode="reflect")
    flux = np.diff(sharp, axis=0) / 6  # masses = sharp + second difference of sharp / 6
    up, down = flux.clip(0), (-flux).clip(0)
    leaving = np.zeros_like(masses)
    leaving[:-1] += up
    leaving[1:] += down
    share = masses / np.maximum(np.maximum(leaving, masses), 1e-300)
    result = masses - np.minimum(leaving, masses)
    result[1:] += up * share[:-1]
    result[:-1] += down * share[1:]
    return result


def marginal(cloud: Cloud, state: int, cells: int) -> tuple[Array, Array]:
    """Rising values of one state and their masses. A state without spread has one value."""
    cell = None if cloud.cell is None else cloud.cell[[state]]
    grid = remesh(Cloud(cloud.points[:, [state]], cloud.masses, cell), np.zeros(1), cells)
    if not grid.masses.ndim:
        return grid.origin, np.ones(1)
    values = grid.origin[0] + grid.cell[0, 0] * np.arange(len(grid.masses))
    order = np.argsort(values)
    return values[order], grid.masses[order]
