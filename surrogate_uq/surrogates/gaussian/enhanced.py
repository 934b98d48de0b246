"""Gradient-enhanced kriging, in its indirect form (Chung and Alonso 2002).

Each derivative becomes a point a short step from its run, with the value that the tangent gives
there. So every kernel, warp and trend of the plain process serves, and so does its likelihood. What
the tangent misses over that step is taken from a pilot fit (defect correction).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import TypeAlias

import numpy as np
from scipy import sparse

from ...core.arrays import Array
from ..data.table import RunTable
from ..member import Member
from ..warps import OutputWarp, quantised
from .covariance import Covariance
from .fitting import TUNING_RUNS, Specification, Tuned, describe, start
from .hyperparameters import Hyperparameters
from .kernels import PatternNugget
from .posterior import ProcessPosterior
from .tuning.search import maximise

HeldOut: TypeAlias = tuple[Array, OutputWarp, Array, Array]
Pilot: TypeAlias = Callable[[Array], Array]
FAMILY = "gradient-enhanced process"
MOST_POINTS = 3000  # values and derivatives; each prediction's variance costs their square
# The likelihood estimates the variance from n (d + 1) numbers. Cross-validation has only n, which
# also chose the model, so it may raise that estimate but not lower it.
LEAST_FACTOR = 1.0
# In standard deviations of an input. It balances truncation error against rounding error.
_STEP = 2e-2
_WARPED = Specification("cauchy", log_inputs=True, warp_inputs=True)
_SMOOTH = replace(_WARPED, product="squared_exponential")
_ROUGH = replace(_WARPED, product="matern32")
_LEAST_SLOPE = 0.3  # of an average input's: a solver's error does not vanish with the derivative
_RIDGES = 3, 6  # the least and the most; each adds a hyperparameter for every input
_FINALISTS = 2


def _steps(X: Array) -> Array:
    """Shorter where a positive input is near zero, since its logarithm may be taken."""
    return np.asarray(_STEP * np.where(X.min(0) > 0, np.minimum(X, X.std(0)), X.std(0)))


def _remainder(pilot: Pilot, X: Array, moves: Array) -> Array:
    """f(x + h) - f(x) - h · ∇f(x) for the `pilot` f, over each of the `moves` h from `X`."""
    tangent = 2 * (pilot(X + moves / 4) - pilot(X - moves / 4))
    return pilot(X + moves) - pilot(X) - tangent


@dataclass(frozen=True)
class Points:
    """The `runs`, followed by a point for each derivative that is used.

    Attributes
    ----------
    origin
        The run of each point.
    rise
        For each point, the root mean square of the change over a step such as its own.
    """

    runs: RunTable
    table: RunTable
    origin: Array
    rise: Array

    @staticmethod
    def of(runs: RunTable, gradients: Array, most: int, pilot: Pilot | None = None) -> "Points":
        """Of more than `most` points, a sample that favours the steep inputs is kept."""
        X, spread = runs.X, runs.X.std(0)
        row, column = np.nonzero(np.isfinite(gradients) & (spread > 0))
        known, counts = gradients[row, column], np.bincount(column, minlength=len(spread))
        sizes = np.sqrt(np.bincount(column, known**2, len(spread)) / counts.clip(1)) * spread
        sizes = np.hypot(sizes / (runs.y.std() or 1.0), _LEAST_SLOPE / np.sqrt(len(sizes)))
        # Sequential Poisson sampling (Ohlsson 1998), the same in any order of the rows.
        draws = np.random.default_rng(0).random((runs.n_groups, len(spread)))
        keys = draws[runs.groups[row], column] / sizes[column]
        kept = np.sort(np.argsort(keys, kind="stable")[: most - len(runs)])
        row, column, known = row[kept], column[kept], known[kept]
        # Each step leads away from zero, so that an output of one sign keeps it.
        steps = np.copysign(_steps(X)[row, column], known * runs.y[row])
        origin = np.r_[np.arange(len(runs)), row]
        table, added = runs.rows(origin), np.arange(len(runs), len(origin))
        table.X[added, column] += steps
        table.y[added] += (table.X[added, column] - X[row, column]) * known
        if pilot and len(row):
            table.y[added] += _remainder(pilot, X[row], table.X[added] - X[row])
            if OutputWarp.possible(runs) and not OutputWarp.possible(table):
                return Points.of(runs, gradients, most)
        rise = np.r_[np.zeros(len(runs)), steps / spread[column] * sizes[column]]
        return Points(runs, replace(table, noise=0 * table.noise, fit_nugget=False), origin, rise)

    @cached_property
    def _patterns(self) -> list[sparse.csr_array]:
        """A derivative's error is its point's own. A run's noise is shared by all its points."""
        noise = self.runs.noise
        shape = (
            noise / noise.mean() if noise.any() else np.full(len(noise), 1.0 * self.runs.fit_nugget)
        )
        runs = sparse.eye_array(len(noise), format="csr")[self.origin]
        # In single precision, for the search must get the same bits in any units (see `quantised`).
        own, shared = (each.astype(np.float32).astype(float) for each in (self.rise**2, shape))
        return [sparse.diags_array(own, format="csr"), runs @ sparse.diags_array(shared) @ runs.T]

    def with_nuggets(self, settings: Hyperparameters, amplitudes: Array) -> Hyperparameters:
        none = np.empty(0)
        nuggets = (
            PatternNugget("", none, none, none, amplitude, pattern=pattern)
            for amplitude, pattern in zip(amplitudes, self._patterns)
        )
        return replace(settings, kernels=(*settings.kernels, *nuggets))


@dataclass(frozen=True)
class EnhancedFit:
    """A `tuned` process, and the `nuggets` of the derivatives and of the values."""

    tuned: Tuned
    nuggets: Array

    @staticmethod
    def start(model: Specification, points: Points) -> "EnhancedFit":
        settings, trend = start(model, points.table)
        return EnhancedFit(Tuned(settings, trend, np.inf, 0.0), np.array([1e-3, 1e-4]))

    def improved(self, points: Points, steps: int) -> "EnhancedFit":
        trend, settings = self.tuned.trend, points.with_nuggets(self.tuned.settings, self.nuggets)
        settings, *rest = maximise(settings, points.table, trend.matrix(points.table.X), steps)
        tuned = Tuned(replace(settings, kernels=settings.kernels[:-2]), trend, *rest)
        return EnhancedFit(tuned, np.array([nugget.amplitude for nugget in settings.kernels[-2:]]))

    def given(self, points: Points) -> Covariance:
        settings, X = points.with_nuggets(self.tuned.settings, self.nuggets), points.table.X
        return Covariance(settings, points.table, self.tuned.trend.matrix(X))


class _EnhancedTuner:
    """Tunes processes, and its own `pilot`, on a sample of some runs and their derivatives."""

    def __init__(self, table: RunTable, gradients: Array, mask: Array, output: str) -> None:
        rows = np.flatnonzero(mask)[table.rows(mask).first_rows(TUNING_RUNS // 6)]
        runs, self.gradients, self.output = table.rows(rows), gradients[rows], output
        tangents = Points.of(runs, self.gradients, TUNING_RUNS)
        self._first = self._start(_SMOOTH, tangents).improved(tangents, 25)
        self._pilot = _posterior(self._first, self._first.given(tangents), 0.0)
        self.points = Points.of(runs, self.gradients, TUNING_RUNS, self.pilot)
        self.process = cache(self._process)

    def pilot(self, X: Array) -> Array:
        """The pilot's mean at quantised inputs, since large weights magnify a last digit of X."""
        pilot, settings = self._pilot, self._pilot.settings
        U = settings.warped(quantised(settings.coordinates(X)))
        latent = sum(kernel.sums(pilot.U, pilot.alpha, U) for kernel in settings.kernels)
        return settings.warp.inverse(latent + pilot.trend.combine(X, pilot.beta))

    def _start(self, model: Specification, points: Points) -> EnhancedFit:
        return EnhancedFit.start(replace(model, output=self.output), points)

    def _process(self, model: Specification, oblique: bool) -> EnhancedFit:
        if not oblique:
            first = self._first if model == _SMOOTH else self._start(model, self.points)
            return first.improved(self.points, 25)
        base = self.process(model, False)
        settings = base.tuned.settings
        *others, last = settings.kernels
        last = replace(last, ridges=self._active_subspace(settings) / 2)
        last = replace(
            last, inverse_lengths=last.inverse_lengths / 2, amplitude=max(last.amplitude, 0.1)
        )
        tuned = replace(base.tuned, settings=replace(settings, kernels=(*others, last)))
        return replace(base, tuned=tuned).improved(self.points, 25)

    def _active_subspace(self, settings: Hyperparameters) -> Array:
        """The kernel's directions along which the gradients vary most (Constantine 2015)."""
        runs, coordinates = self.points.runs, settings.coordinates
        steps = _steps(runs.X)
        before, after = (settings.warped(coordinates(X)) for X in (runs.X, runs.X + steps))
        rises = (self.gradients * steps).T[coordinates.source] * settings.warp.slope(runs.y)
        slopes = np.ma.masked_invalid(rises) / (after - before)
        slopes -= slopes.mean(1, keepdims=True)
        vectors, sizes, _ = np.linalg.svd(slopes.filled(0), full_matrices=False)
        count = np.clip(len(vectors) // 3, *_RIDGES)
        return np.asarray((vectors * sizes / (sizes[0] or 1.0)).T[:count])


def fit_enhanced(table: RunTable, gradients: Array) -> list[Member]:
    """The best few processes of the values and the `gradients` `(n, d)`, NaN where unknown.

    Each run is predicted without its value and its gradient, by hyperparameters that saw neither.
    """
    masks, everything = table.fold_masks(), np.ones(len(table), dtype=bool)
    # Where half of the runs nearly fill the sample for tuning, each half is tuned on the other.
    halves = len(table) + np.isfinite(gradients).sum() >= 1.5 * TUNING_RUNS and len(masks) > 3
    if halves:
        masks = [table.groups % 2 == k for k in range(2)]
    output = "power" if OutputWarp.possible(table) and not table.noise.any() else "plain"

    def search(mask: Array) -> _EnhancedTuner | None:
        """None for equal outputs, which say nothing of the hyperparameters."""
        varies = mask.any() and np.ptp(table.y[mask])
        return _EnhancedTuner(table, gradients, mask, output) if varies else None

    folds = [search(~mask) for mask in masks]
    whole = (halves and folds[0]) or _EnhancedTuner(table, gradients, everything, output)
    points = Points.of(table, gradients, MOST_POINTS, whole.pilot)
    used = f"{len(points.table) - len(table):,} of {np.isfinite(gradients).sum():,} derivatives"

    def conditioned(candidate: tuple[Specification, bool], validate: bool) -> Member:
        found = whole.process(*candidate)
        state, held_out = found.given(points), []
        for mask, fold in zip(masks, folds) if validate else [(everything, whole)]:
            if fold is None or fold is whole:
                held_out.append(_held_out(state, points, mask))
            else:
                own = Points.of(table, gradients, MOST_POINTS, fold.pilot)
                held_out.append(_held_out(fold.process(*candidate).given(own), own, mask))
        return _member(found, state, table, held_out, used)

    oblique = (False, True)[: 1 + (np.isfinite(gradients).any(0).sum() > 1)]
    candidates = [*product((_WARPED, _SMOOTH), oblique), (_ROUGH, False)]
    candidates.sort(key=lambda each: np.mean((conditioned(each, False).held_mean - table.y) ** 2))
    return [conditioned(each, True) for each in candidates[:_FINALISTS]]


def _posterior(found: EnhancedFit, state: Covariance, nugget: float) -> ProcessPosterior:
    """Without the nuggets, which model errors in the data and not the function."""
    settings = replace(state.settings, kernels=state.settings.kernels[:-2], nugget=nugget)
    return replace(ProcessPosterior.of(state, found.tuned.trend), settings=settings)


def _held_out(state: Covariance, points: Points, mask: Array) -> HeldOut:
    rows = np.flatnonzero(mask[points.origin])
    mean, variance = (each[: mask.sum()] for each in state.held_out(rows))
    rows, warp = rows[: mask.sum()], state.settings.warp
    noise = points.runs.noise[rows] * warp.slope(points.runs.y[rows]) ** 2
    return rows, warp, mean, np.maximum(variance - noise, variance / len(points.runs))


def _member(
    found: EnhancedFit, state: Covariance, table: RunTable, held_out: list[HeldOut], used: str
) -> Member:
    nugget = found.nuggets[1] * (table.fit_nugget and not table.noise.any())
    latent = _posterior(found, state, nugget)
    settings = latent.settings
    words = f"gradient-enhanced {describe(settings, latent.trend)}, with {used}"
    spread = np.sqrt(nugget * settings.variance)
    member = Member.calibrated(latent, settings.warp, table, held_out, FAMILY, words, spread)
    factor = max(member.factor, LEAST_FACTOR)
    return replace(member, factor=factor, held_std=member.held_std * factor / member.factor)
