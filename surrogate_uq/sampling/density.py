"""A smooth density from a weighted sample, which respects bounds and skew."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..core.arrays import Array

_BINS = 2048


@dataclass(frozen=True)
class Density:
    """A kernel estimate on a scale where the sample is about symmetric, reflected at its ends."""

    grid: Array
    heights: Array

    @staticmethod
    def of(values: Array, weights: Array, rate: float = 1 / 5) -> "Density":
        """The bandwidth falls with the sample's size to the power `rate`."""
        low, high = values.min(), values.max()
        if low == high:
            return Density(np.array([low]), np.array([np.inf]))
        levels = [0.02, 0.5, 0.98]
        a, middle, b = np.quantile(values, levels, weights=weights, method="inverted_cdf")
        a, b = (a, b) if a < middle < b else (middle - (high - low), middle + (high - low))
        # asinh((y - origin) / scale) is a logarithm far from the origin, on the short side.
        short, long = sorted((middle - a, b - middle))
        scale = max(short, 1e-3 * long) * (2.0 if long < 1.5 * short else 0.5 * short / long + 0.02)
        origin = middle if long < 1.5 * short else a if b - middle == long else b
        t = np.arcsinh((values - origin) / scale)
        mass, edges = np.histogram(t, _BINS, weights=weights)
        centres, size = (edges[1:] + edges[:-1]) / 2, 1 / (weights @ weights)
        spread = np.sqrt(mass @ (np.arange(_BINS) - mass @ np.arange(_BINS)) ** 2)
        width = max(1.06 * spread * size**-rate, 0.5)  # Silverman's normal reference rule
        for _ in range(3):  # plug-in bandwidth: h⁵ = 1 / (2 √π n ∫ f''²), from a pilot estimate
            pilot = gaussian_filter1d(mass, 1.8 * width, mode="reflect")
            rough = np.sum(np.diff(pilot, 2) ** 2)
            width = np.clip((0.28 / max(rough, 1e-300)) ** 0.2 * size**-rate, 0.5, width)
        smooth = gaussian_filter1d(mass, width, mode="reflect") / (edges[1] - edges[0])
        points, smooth = np.r_[edges[0], centres, edges[-1]], np.r_[smooth[0], smooth, smooth[-1]]
        grid = np.clip(origin + scale * np.sinh(points), low, high)
        return Density(grid, smooth / (scale * np.cosh(points)))

    def __call__(self, y: Array) -> Array:
        unit = np.ldexp(1.0, np.frexp(np.ptp(self.grid))[1])  # so that no slope overflows
        shape = np.interp(y / unit, self.grid / unit, self.heights * unit, left=0.0, right=0.0)
        return np.asarray(shape / unit)


def point_masses(values: Array, weights: Array) -> tuple[Array, Array]:
    """The repeated values that hold over 2% each, and their probabilities, the heaviest first."""
    distinct, index, repeats = np.unique(values, return_inverse=True, return_counts=True)
    mass = np.bincount(index, weights) * (repeats > 1)
    heavy = np.flatnonzero(mass > 0.02)
    heavy = heavy[np.argsort(-mass[heavy], kind="stable")]
    return distinct[heavy], mass[heavy]


def mode(values: Array, weights: Array, rate: float = 1 / 7) -> float:
    """The heaviest repeated value, or else the peak of the density."""
    if len(tied := point_masses(values, weights)[0]):
        return float(tied[0])
    density = Density.of(values, weights, rate)
    return float(density.grid[density.heights.argmax()])
