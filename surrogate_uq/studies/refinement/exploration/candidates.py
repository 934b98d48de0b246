"""Random limit states, in normal scores, that stand for the failure regions no run has shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from scipy.special import ndtr, ndtri

from ....core.arrays import Array
from ..sites import FURTHEST

# For points: the nearest that the inputs can take, and whether each lies in the set of interest.
Rest: TypeAlias = Callable[[Array], tuple[Array, Array]]

CANDIDATES = 1536
_CURVATURE = 2.0  # in two inputs, the radius of curvature is the distance over this
_POINTS = 24
_STEP, _MOST_STEPS = 0.12, 12


@dataclass(frozen=True)
class CandidateLimitStates:
    """Failure regions with parabolic boundaries: normal · z ≥ distance + (curvature · z)²."""

    normals: Array
    curvatures: Array
    distances: Array

    @staticmethod
    def beyond(max_beta: float, d: int) -> "CandidateLimitStates":
        """Candidates that each have the probability Φ(-`max_beta`).

        A third face along one input, a third along a few, and a third along all. Each curves away
        in one direction, the more so in few inputs, where few runs can rule that out.
        """
        rng = np.random.default_rng(0)
        sizes = np.resize([1, 2, d, 1, 3, d], CANDIDATES)
        used = rng.random((CANDIDATES, d)).argsort(1) < sizes[:, None]
        normals = unit(rng.standard_normal((CANDIDATES, d)) * used)
        across = rng.standard_normal((CANDIDATES, d))
        across = unit(across - normals * (across * normals).sum(1, keepdims=True))
        curvature = _CURVATURE * (2 / d) ** 2 / max_beta * (d > 1)
        # Breitung (1984): curvature divides the probability by √(1 + curvature · distance).
        distance = max_beta - np.log1p(curvature * max_beta) / (2 * max_beta)
        distances = np.full(CANDIDATES, distance)
        return CandidateLimitStates(normals, np.sqrt(curvature / 2) * across, distances)

    def __len__(self) -> int:
        return len(self.normals)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.normals[chosen], self.curvatures[chosen], self.distances[chosen])

    def depths(self, points: Array) -> Array:
        """How far each point lies inside each region, `(points, regions)`; negative outside."""
        along, across = points @ self.normals.T, points @ self.curvatures.T
        return np.asarray(along - across**2 - self.distances)

    def without(self, points: Array) -> Self:
        """Those that hold none of the points."""
        return self[np.asarray((self.depths(points) < 0).all(0))]

    def restricted_to(self, rest: Rest) -> Self:
        """Each moved inwards until its part in the set `rest` has 70% of its former probability.

        One that finds no such part is dropped.
        """
        distances, short = self.distances.copy(), np.ones(len(self), dtype=bool)
        for _ in range(_MOST_STEPS):
            if not short.any():
                break
            shares = replace(self, distances=distances)[short]._shares(rest)
            short[short] = shares * ndtr(-distances[short]) < 0.7 * ndtr(-self.distances[short])
            distances[short] -= _STEP
        return replace(self, distances=distances)[~short]

    def largest_probabilities(self, points: Array, rest: Rest) -> Array:
        """Each one's probability within `rest`, once it is moved to touch the first point."""
        distances = (self.distances + self.depths(points)).max(0, initial=-FURTHEST) + 1e-6
        largest = replace(self, distances=distances)
        return np.asarray(largest._shares(rest) * ndtr(-distances) * largest._breitung_factor)

    @property
    def _breitung_factor(self) -> Array:
        return np.asarray((1 + 2 * self.distances.clip(0) * (self.curvatures**2).sum(1)) ** -0.5)

    def _shares(self, rest: Rest) -> Array:
        sample = self._sample()
        points, counted = rest(sample.reshape(-1, sample.shape[2]))
        along, across = (
            np.einsum("rpd,rd->rp", points.reshape(sample.shape), each)
            for each in (self.normals, self.curvatures)
        )
        inside = along - across**2 >= self.distances[:, None]
        return np.asarray((inside & counted.reshape(inside.shape)).mean(1))

    def _sample(self) -> Array:
        """A sample of the normal distribution in each region, `(regions, points, d)`."""
        half = np.random.default_rng(0).standard_normal((_POINTS // 2, self.normals.shape[1]))
        normals = self.normals[:, None]
        curvatures = self.curvatures[:, None]
        sideways = np.r_[half, -half]
        across = sideways - normals * (sideways * normals).sum(2, keepdims=True)
        curving = unit(curvatures) * (across * unit(curvatures)).sum(2, keepdims=True)
        across -= (1 - self._breitung_factor[:, None, None]) * curving
        start = self.distances[:, None] + (across * curvatures).sum(2) ** 2
        along = -ndtri(ndtr(-start.clip(max=30)) * (np.arange(_POINTS) + 0.5) / _POINTS)
        return np.asarray(across + along[..., None] * normals)


def unit(vectors: Array) -> Array:
    """Of length 1 along the last axis, or 0."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9))
