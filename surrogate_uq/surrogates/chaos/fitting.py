"""From runs to a selected, validated expansion."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np
from scipy.linalg import solve_triangular

from ...core.arrays import Array
from ..data.table import RunTable
from ..error.calibration import beyond_noise
from ..member import Member
from ..warps import OutputWarp, describe_inputs
from .expansion import Basis, Expansion, Remainder
from .polynomials import Polynomials
from .selection import SELECTION_RUNS, TermLimits, distinct, rescore, select

DEFAULT_DEGREE = 20
MOST_TERMS = 400


@dataclass(frozen=True)
class Selected:
    """The terms kept for a warped output."""

    basis: Basis
    warp: OutputWarp
    limits: TermLimits


def limits_for(polynomials: Polynomials, table: RunTable, degree: int) -> TermLimits:
    categorical = table.levels > 0
    highest = np.where(categorical, polynomials.highest, np.minimum(polynomials.highest, degree))
    pool = int(np.clip(8 * len(table), 600, 2500))
    return TermLimits(degree, highest, categorical, MOST_TERMS, pool)


def _weights(table: RunTable, warp: OutputWarp) -> Array:
    """Row weights 1 / √(noise variance + its lower quartile), so that no row dominates."""
    noise = table.noise * warp.slope(table.y) ** 2
    if not np.ptp(noise) > 1e-9 * noise.max():
        return np.ones(len(table))
    weights = 1 / np.sqrt(noise + np.quantile(noise[noise > 0], 0.25))
    return np.asarray(weights / np.sqrt(np.mean(weights**2)))


def choose(table: RunTable, polynomials: Polynomials, warp: OutputWarp, degree: int) -> Selected:
    part = table.at_most(SELECTION_RUNS)
    limits, latent = limits_for(polynomials, part, degree), warp.forward(part.y)
    indices, _ = select(polynomials.values(part.X), latent, _weights(part, warp), limits)
    return Selected(Basis(polynomials, indices), warp, limits)


def fold_bases(selected: Selected, table: RunTable) -> list[Basis]:
    """For each fold, the terms that are kept without it.

    With barely enough runs to recover a sparse structure, a fold's search often fails. The whole
    table's terms are then used, if they score clearly better on the fold's training runs.
    """
    family, warp = selected.basis.polynomials, selected.warp
    if len(table) > 20 * MOST_TERMS or table.groups.max() < 3:
        return [selected.basis] * len(table.fold_masks())
    bases = []
    for part in (runs.at_most(SELECTION_RUNS) for runs in table.training_sets()):
        runs = (family.values(part.X), warp.forward(part.y), _weights(part, warp), selected.limits)
        own, score = select(*runs)
        offered, offered_score = rescore(*runs, selected.basis.indices)
        bases.append(Basis(family, offered if offered_score < score - 0.35 * len(part) else own))
    return bases


def _left_out(Q: Array, residual: Array, groups: Array) -> tuple[Array, Array]:
    """Residuals of a least-squares fit without each row's group, and their variance over σ²."""
    inflation = 1 / np.maximum(1 - (Q**2).sum(1), 1e-12)
    unseen = residual * inflation
    numbers, sizes = np.unique(groups, return_counts=True)
    for number in numbers[sizes > 1]:
        rows = groups == number
        inverse = np.linalg.inv((1 + 1e-12) * np.eye(rows.sum()) - Q[rows] @ Q[rows].T)
        unseen[rows], inflation[rows] = inverse @ residual[rows], abs(np.diag(inverse))
    return unseen, inflation


def finish(selected: Selected, table: RunTable, bases: list[Basis] | None = None) -> Member:
    """Fit all runs, and predict each run with terms that were chosen without its fold.

    Without the folds' `bases`, plain leave-one-out stands in: quick, but optimistic.
    """
    basis, warp = selected.basis, selected.warp
    latent, weights = warp.forward(table.y), _weights(table, warp)
    target = weights * latent
    others = [own for own in bases or () if own is not basis]
    every = Basis(basis.polynomials, distinct(np.vstack([b.indices for b in (basis, *others)])))
    places = {index.tobytes(): k for k, index in enumerate(every.indices)}
    matrix = weights[:, None] * every.matrix(table.X)

    def solve(own: Basis) -> tuple[Array, Array, Array]:
        """The factors of some terms, and their coefficients among those of every term."""
        columns = [places[index.tobytes()] for index in own.indices]
        coefficients = np.zeros(len(places))
        Q, R = np.linalg.qr(matrix[:, columns])
        coefficients[columns] = solve_triangular(R, Q.T @ target)
        return Q, R, coefficients

    Q, R, coefficients = solve(basis)
    unseen, inflation = np.empty((2, len(table)))
    departures = []
    for mask, own in zip(table.fold_masks(), bases or repeat(basis)):
        q, _, other = (Q, R, coefficients) if own is basis else solve(own)
        residual = target - q @ (q.T @ target)
        unseen[mask], inflation[mask] = _left_out(q[mask], residual[mask], table.groups[mask])
        departures.append(other - coefficients)
    total = max(float(np.mean(unseen**2 / inflation)), 1e-31)
    noise = float(np.mean(table.noise * (weights * warp.slope(table.y)) ** 2))
    unexplained = beyond_noise(total, noise, len(table))
    residual = target - Q @ (Q.T @ target)
    remainder = Remainder.of(
        basis.polynomials, basis.indices, selected.limits, table.X, residual, unexplained
    )
    own_root = np.sqrt(total) * solve_triangular(R, np.eye(len(R)))
    between = np.transpose(departures) / np.sqrt(len(departures))
    root = np.hstack([np.pad(own_root, ((0, len(places) - len(R)), (0, 0))), between])
    expansion = Expansion(basis, coefficients[: len(R)], every, root, remainder)
    variance = (
        total * (inflation - 1) + np.mean((matrix @ between) ** 2, axis=0).sum()
    ) / weights**2
    variance += remainder.variance(table.X)
    held_out = [(np.arange(len(table)), warp, latent - unseen / weights, variance)]
    inputs = describe_inputs(basis.polynomials.floors)
    degree = selected.limits.degrees(basis.indices).max()
    words = f"sparse chaos ({len(R)} terms, degree {degree}) of {warp.describe()}, on {inputs}"
    nugget_std = np.sqrt(max(total - noise, 0)) * table.fit_nugget
    return Member.calibrated(
        expansion, warp, table, held_out, "polynomial chaos", words, nugget_std
    )
