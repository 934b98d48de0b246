"""A design point for each failure region, from nothing but which points fail.

Clustering cannot tell many regions apart in many dimensions: a failing point is β from the origin
along its region's normal, but √d in other directions. So each point is moved to its design point.
"""

import numpy as np
from scipy.stats import ortho_group

from ..core.arrays import Array
from .subset import Margin

# The signs of a vector's coordinates give its direction with a cosine of √(2/π) = 0.8, so each turn
# leaves 0.6 of the angle to the design point.
_TURNS = 0.6 ** np.arange(6)
_BATCH = 16
_COVERED = 0.85  # of a design point's distance: allows for the error in its direction


def design_points(
    margin: Margin, failing: Array, known: Array, most: int, rng: np.random.Generator
) -> Array:
    """Add to the `known` until each `failing` point is beyond a tangent plane, or to `most`."""
    left = _uncovered(rng.permutation(failing), known)
    while len(left) and len(known) < most:
        new = _nearest(margin, left[:_BATCH], rng)
        known, left = np.vstack([known, new]), _uncovered(left[_BATCH:], new)
    return known


def _uncovered(points: Array, centres: Array) -> Array:
    return np.asarray(points[(points @ centres.T < _COVERED * (centres**2).sum(1)).all(1)])


def _nearest(margin: Margin, points: Array, rng: np.random.Generator) -> Array:
    """Turn each point about the origin, into its region, and then pull it in to the boundary."""
    points, (k, d) = _on_boundary(margin, points), points.shape
    for angle in _TURNS:
        radii = np.linalg.norm(points, axis=1, keepdims=True)
        basis, outward = np.atleast_2d(ortho_group.rvs(d, random_state=rng)), points / radii
        tangents = basis - (outward @ basis.T)[:, :, None] * outward[:, None]
        fails = margin((points[:, None] + tangents).reshape(-1, d)).reshape(k, d) < 0
        inward = np.einsum("kj,kji->ki", fails - 0.5, tangents)
        inward /= np.linalg.norm(inward, axis=1, keepdims=True).clip(1e-9)
        turned = np.cos(angle) * points + np.sin(angle) * radii * inward
        points = _on_boundary(margin, np.where(margin(turned)[:, None] < 0, turned, points))
    return points


def _on_boundary(margin: Margin, points: Array) -> Array:
    """Each failing point, moved towards the origin. Eighths take fewer calls than bisection."""
    (k, d), scales = points.shape, np.ones((len(points), 1))
    for step in (1 / 8, 1 / 64, 1 / 512):
        tried = (scales - step * np.arange(1, 8))[:, :, None] * points[:, None]
        fails = margin(tried.reshape(-1, d)).reshape(k, -1) < 0
        scales -= step * fails.cumprod(1).sum(1, keepdims=True)
    return np.asarray(scales * points)
