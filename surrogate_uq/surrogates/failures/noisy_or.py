"""The chance of a crash as a noisy-OR of a constant rate and of regions with logistic edges.

    P(no crash at x) = (1 - background) prod_regions (1 - rate prod_edges expit(edge(x)))

An edge is a polynomial of degree 1 or 2 in a few standardised columns, positive inside its region.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from ...core.arrays import Array

# The negative log prior of a coefficient w is this times log(1 + w²). Its heavy tail lets an edge
# be as sharp as the gap between the runs on its two sides allows.
_SHRINKAGE = 0.25
_PSEUDO_RUNS = 0.1  # a beta prior, which keeps the rates off 0 and 1


@dataclass(frozen=True)
class Shape:
    """Term k is `weights[k]` times the product of columns `terms[k]`, and adds to `edges[k]`.

    Column 0 is the constant 1. `shrunk` marks the weights that have a prior. `log_odds` is that of
    a crash well inside all the edges.
    """

    terms: Array
    edges: Array
    weights: Array
    shrunk: Array
    log_odds: float = 2.0

    def design(self, Z: Array) -> Array:
        """The terms' values, `(terms, rows)`, from columns `(columns, rows)`."""
        return np.asarray(Z[self.terms[:, 0]] * Z[self.terms[:, 1]])

    @property
    def members(self) -> Array:
        """Which terms each edge has, `(edges, terms)`."""
        return np.asarray(np.arange(self.edges.max() + 1)[:, None] == self.edges)

    def inside(self, Z: Array) -> Array:
        return np.asarray(expit((self.members * self.weights) @ self.design(Z)).prod(0))

    def chance(self, Z: Array) -> Array:
        return np.asarray(expit(self.log_odds) * self.inside(Z))


@dataclass(frozen=True)
class NoisyOr:
    """The posterior mode. `loss` is its negative log density; `log_odds` is the background's.

    `cost` is the negative log prior of the choice of shapes.
    """

    shapes: tuple[Shape, ...]
    log_odds: float
    loss: float
    cost: float

    @staticmethod
    def fit(shapes: tuple[Shape, ...], Z: Array, crashed: Array, cost: float = 0.0) -> "NoisyOr":
        """From the shapes' present weights. `crashed` is each row's share of failed runs."""
        parts = [(shape.design(Z), shape.members, shape.shrunk) for shape in shapes]
        starts = [[-3.0], *(np.r_[shape.log_odds, shape.weights] for shape in shapes)]
        ends = np.cumsum([len(start) for start in starts])

        def loss(theta: Array) -> tuple[float, Array]:
            own, survival, slopes = theta[0], np.full(len(crashed), log_expit(-theta[0])), []
            prior, pulls = -_PSEUDO_RUNS * log_expit(own), [[-_PSEUDO_RUNS * expit(-own)]]
            for (design, members, shrunk), start, end in zip(parts, ends, ends[1:]):
                odds, w = theta[start], theta[start + 1 : end]
                edges = expit((members * w) @ design)
                chance = expit(odds) * edges.prod(0)
                survival += np.log1p(-chance)
                slopes.append((chance / (1 - chance), (members.T @ (1 - edges)) * design, odds))
                prior += _SHRINKAGE * np.log1p(w**2) @ shrunk - _PSEUDO_RUNS * log_expit(-odds)
                pulls += [[_PSEUDO_RUNS * expit(odds)], 2 * _SHRINKAGE * shrunk * w / (1 + w**2)]
            p = -np.expm1(survival)
            residual = 1 - crashed / p  # the slope of the loss in -log P(no crash)
            gradient = [[expit(own) * residual.sum()]]
            for ratio, by_term, odds in slopes:
                gradient += [[expit(-odds) * (residual @ ratio)], by_term @ (residual * ratio)]
            value = prior - crashed @ np.log(p) - (1 - crashed) @ survival
            return float(value), np.concatenate(gradient) + np.concatenate(pulls)

        start = np.concatenate(starts)
        limits = np.full(len(start), np.inf)
        limits[np.r_[0, ends[:-1]]] = 20  # on the log odds, lest a rate round to 0 or 1
        found = minimize(
            loss,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=np.c_[-limits, limits],
            options={"ftol": 1e-6, "maxiter": 150, "maxcor": 20},
        )
        fitted = (
            replace(shape, log_odds=float(own[0]), weights=own[1:])
            for shape, own in zip(shapes, np.split(found.x, ends)[1:])
        )
        return NoisyOr(tuple(fitted), float(found.x[0]), float(found.fun), cost)
