"""Find where each run's features are, by fitting a deformed template to it.

Run i is y_i(t) = T_i(u(t; p_i)) + e, where T_i is the mean shape plus a gain, an offset and a few
principal components. Gauss-Newton steps on each p_i, with T_i's coefficients eliminated, alternate
with new estimates of the shapes and of the prior of p. The runs are blurred at first, so that
features that lie apart still attract each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

import numpy as np
from scipy.linalg import block_diag

from ...core.arrays import Array
from ...core.parallel import check_interrupt
from .alignment import Alignment, Images
from .deformation import Deformations, unit_cells
from .reduction import FREEDOM, RANKS, PrincipalComponents, completed
from .screening import leave_one_out, ridge_slopes, standardised
from .search import matches

_LEAST_RUNS, _SCREENED_RUNS = 8, 200
_CELLS = {1: 400, 2: 1000, 3: 2000}  # that are fitted, by the number of axes
_KNOTS = {1: 10, 2: 4, 3: 3}
_MATCHES = {1: 5, 2: 1, 3: 1}  # that are refined
_LEAST_CELLS = 8  # along an axis, for features to move along it
_STEPS = 3
_EVEN_SHARE = 0.3  # of the knots' density, beside that which follows the shape's slope
# The prior's standard deviations: of a position, a slope, the change of slope at a knot, a shear.
_SHIFT, _STRETCH, _BEND, _SHEAR = 0.5, 0.5, 0.3, 0.3
_STILL = 0.25  # of the greatest displacement
_PLACE_ERROR = 0.25  # the share of the screening's error that the full search of models leaves
_HOPELESS = 1.1  # of the unaligned error: no finer deformation is tried after a worse affine one
_BATCH_CELLS = 2**15


@dataclass(frozen=True)
class Registration:
    """The runs' deformations, and the screening's error with them over that without.

    A change of the parameters times `root` `(P, P)` has the norm of the field's change. The
    `loss` ranks deformations; it counts the error of the shapes in full.
    """

    runs: Deformations
    root: Array
    error: float
    loss: float
    visible: Array | None = None

    def components(self) -> PrincipalComponents:
        found = PrincipalComponents.of(self.runs.parameters @ self.root, len(self.root)).uncentred()
        inverse = np.linalg.inv(self.root)
        return PrincipalComponents(found.mean @ inverse, found.scores, found.modes @ inverse)


def register(X: Array, images: Images) -> Registration | None:
    """The deformations under which the runs are best predicted; None if they cannot help."""
    if len(X) < _LEAST_RUNS or max(images.shape) < _LEAST_CELLS or len(images.shape) not in _CELLS:
        return None
    images = images.coarsened(_CELLS[len(images.shape)])
    if len(X) > 2 * _SCREENED_RUNS and not register(X[:_SCREENED_RUNS], images[:_SCREENED_RUNS]):
        return None
    Y = np.where(images.known, images.values, np.nan).reshape(len(X), -1)[:_SCREENED_RUNS]
    Y[:, np.isnan(Y).all(0)] = 0
    found = PrincipalComponents.of(completed(X[:_SCREENED_RUNS], Y), 2 * FREEDOM)
    if found.energies[2:].sum() <= 1e-6 * found.energies[0]:  # a moving feature needs many modes
        return None
    held = found.values(leave_one_out(X[:_SCREENED_RUNS], found.scores))
    unaligned = _error(images[:_SCREENED_RUNS], held)

    def best(candidates: Iterator[Deformations]) -> Registration:
        screened = (_screened(X, images, runs, unaligned) for runs in candidates)
        return min(screened, key=lambda each: each.loss)

    affine = best(_affine(X, images))
    affine = min(affine, best(_unwrapped(X, images, affine.runs)), key=lambda each: each.loss)
    if affine.error > _HOPELESS:
        return None
    final = min(affine, best(_finer(X, images, affine.runs)), key=lambda each: each.loss)
    return replace(final, visible=_visible(images, final))


def _visible(images: Images, found: Registration) -> Array:
    """`(runs, components)`: how much each run sees of the change that a component makes."""
    aligned, motion = Alignment.of(images, found.runs, ()), found.components()
    nodes, middle = aligned.template.nodes, found.runs.parameters.mean(0)
    (slopes,) = aligned.slopes(aligned.shapes.mean(0), nodes[None])
    sizes = abs(motion.modes).max(1, keepdims=True).clip(1e-300)  # a mode of no motion is 0
    steps = np.vstack([0 * middle, 1e-6 * motion.modes / sizes])
    moved = Deformations(found.runs.knots, middle + steps)
    still, *others = moved.images(nodes)
    return np.asarray(aligned.seen @ ((others - still) * slopes).sum(-1).T ** 2)


def _affine(X: Array, images: Images) -> Iterator[Deformations]:
    """From several starts: no deformation, with much blur, and the best matches, with little."""
    axes, moving = len(images.shape), np.array(images.shape) >= _LEAST_CELLS
    still = Deformations.identity(np.tile([0.0, 1.0], (axes, 1)), len(images))
    found = islice(matches(X, images.blurred(0.01 * axes), moving), _MATCHES[axes])
    for runs, blur in chain([(still, 0.03)], zip(found, repeat(0.01))):
        runs = _refined(X, images.blurred(blur), _with_knots(images, runs, 2), 0, 3)
        yield _refined(X, images.blurred(0.01), _pinned(runs), 0, 2)


def _unwrapped(X: Array, images: Images, runs: Deformations) -> Iterator[Deformations]:
    """Some runs may have matched a neighbouring period or peak, which fits them as well.

    So all start again from the linear trend of the half that agree best (least trimmed squares).
    """
    for _ in range(2):
        gaps = runs.parameters - np.median(runs.parameters, axis=0)
        for _ in range(5):
            trend = _trend(X, runs, np.argsort((gaps**2).sum(1))[: len(X) // 2 + 1])
            gaps = runs.parameters - trend
        runs = _refined(X, images.blurred(0.01), Deformations(runs.knots, trend), 0, 3)
        yield (runs := _pinned(runs))


def _finer(X: Array, images: Images, runs: Deformations) -> Iterator[Deformations]:
    """With more knots; then also with shapes that vary."""
    runs = _with_knots(images, runs, knots := _KNOTS[len(images.shape)])
    for blur in (0.015, 0.005):
        runs = _refined(X, images.blurred(blur), runs, 0, 3)
    yield (runs := _pinned(runs))
    yield _refined(X, images, _pinned(_with_knots(images, runs, knots)), 2, 4)


def _pinned(runs: Deformations) -> Deformations:
    """An end of a curve that hardly moves, as at an initial condition, is held in place."""
    if len(runs.knots) > 1:
        return runs
    points = runs.preimages(unit_cells((16,)))[..., 0]
    (knots,), spreads = np.array(runs.knots), points.std(0)
    still = spreads[[0, -1]] < _STILL * spreads.max()
    still &= [points[:, 0].mean() < knots[1], points[:, -1].mean() > knots[-2]]
    ends = np.array([0, -1])[still]
    knots[ends] = points[:, ends].mean(0)
    runs = runs.with_knots(knots[None])
    runs.parameters[:, ends] = -ends
    return runs


def _with_knots(images: Images, runs: Deformations, n: int) -> Deformations:
    """With `n` knots on each axis, which crowd where the shapes are steep."""
    aligned = Alignment.of(images, runs, ())
    grid, knots = aligned.template, []
    weights, shapes = aligned.weights.reshape(grid.shape), aligned.shapes.reshape(-1, *grid.shape)
    for d, size in enumerate(grid.shape):
        steep = np.sqrt(np.mean(np.gradient(shapes, axis=d + 1) ** 2, axis=0)) * weights
        steep, even = (each.swapaxes(0, d).reshape(size, -1).sum(1) for each in (steep, weights))
        density = steep / (steep.sum() or 1.0) + _EVEN_SHARE * even / even.sum()
        levels = (density.cumsum() - density / 2) / density.sum()
        places = grid.low[d] + grid.span[d] * np.linspace(0, 1, size)
        knots.append(np.interp((np.arange(n) + 0.5) / n, levels, places))
    return runs.with_knots(np.array(knots))


def _prior_precision(knots: Array, shape: tuple[int, ...]) -> Array:
    blocks = []
    for own, size in zip(knots, shape):
        slopes = np.diff(np.eye(len(own)), axis=0) / np.diff(own)[:, None]
        terms = [
            np.eye(len(own)) / (_SHIFT * np.sqrt(len(own))),
            slopes / (_STRETCH * np.sqrt(len(slopes))),
            np.diff(slopes, axis=0) / _BEND,
        ]
        root = block_diag(np.vstack(terms), np.eye(len(shape) - 1) / _SHEAR)
        blocks.append(root.T @ root * (1.0 if size >= _LEAST_CELLS else 1e10))
    return np.asarray(block_diag(*blocks))


def _jacobian(aligned: Alignment, shapes: Array, runs: Deformations, cells: Array) -> Array:
    """`(runs, P, cells)`: the derivatives of the deformed shapes in the parameters."""
    points, (axes, P) = runs.preimages(cells), (len(runs.knots), runs.parameters.shape[1])
    slopes = aligned.slopes(shapes, points)
    # An axis has only its own parameters, so one step moves a parameter of each.
    steps = np.tile(1e-6 * np.eye(P // axes), axes)
    moved = (Deformations(runs.knots, runs.parameters + step).preimages(cells) for step in steps)
    changes = np.array([slopes * (each - points) / 1e-6 for each in moved])
    return changes.transpose(1, 3, 0, 2).reshape(len(runs), P, -1)


@dataclass(frozen=True)
class _Objective:
    """Minus twice the log posterior of a run's parameters. The `modes` have unit variance."""

    aligned: Alignment
    mean: Array
    modes: Array
    noise: float
    centre: Array
    precision: Array

    def __call__(self, images: Images, runs: Deformations) -> tuple[Array, Array, Array]:
        """For each run: its value, its Gauss-Newton step, and half its Hessian."""
        grid, points = self.aligned.template, runs.preimages(images.cells)
        known = images.known.reshape(len(runs), 1, -1) / np.sqrt(self.noise)
        basis = np.stack([grid.at(mode, points) for mode in self.modes], axis=1) * known
        residual = images.values.reshape(len(runs), -1) - grid.at(self.mean, points)
        residual = residual[:, None] * known
        inverse = np.linalg.inv(basis @ basis.swapaxes(1, 2) + np.eye(len(self.modes)))
        scores = residual @ basis.swapaxes(1, 2) @ inverse
        residual -= scores @ basis
        shapes = self.mean + scores[:, 0] @ self.modes
        jacobian = _jacobian(self.aligned, shapes, runs, images.cells) * known
        shared, gaps = jacobian @ basis.swapaxes(1, 2), runs.parameters - self.centre
        hessian = jacobian @ jacobian.swapaxes(1, 2) - shared @ inverse @ shared.swapaxes(1, 2)
        hessian += self.precision
        downhill = jacobian @ residual.swapaxes(1, 2) - (gaps @ self.precision)[..., None]
        value = (residual**2).sum((1, 2)) + (scores**2).sum((1, 2))
        value += (gaps @ self.precision * gaps).sum(1)
        return value, np.linalg.solve(hessian, downhill)[..., 0], hessian

    def minimised(self, images: Images, runs: Deformations) -> tuple[Array, Array, Array]:
        """Each run's parameters, value and half Hessian. A step that does not help is shortened."""
        if len(runs) > 1 and images.values.size > _BATCH_CELLS:
            halves = slice(len(runs) // 2), slice(len(runs) // 2, None)
            parts = [
                replace(self, centre=self.centre[half]).minimised(images[half], runs[half])
                for half in halves
            ]
            return tuple(map(np.concatenate, zip(*parts)))  # type: ignore[return-value]
        check_interrupt()
        parameters, (value, step, hessian) = np.array(runs.parameters), self(images, runs)
        for _ in range(_STEPS):
            new, following, curvature = self(images, Deformations(runs.knots, parameters + step))
            better = new < value
            parameters[better] += step[better]
            step = np.where(better[:, None], following, step / 3)
            value[better], hessian[better] = new[better], curvature[better]
        return parameters, value, hessian


def _refined(X: Array, images: Images, runs: Deformations, rank: int, rounds: int) -> Deformations:
    """With shapes of this `rank`. After the first round the prior's covariance is learned."""
    precision = _prior_precision(runs.knots, images.shape)
    pinned = np.isin(runs.parameters, (0, 1)).all(0) & (len(runs.knots) == 1)
    precision += 1e12 * np.diag(pinned)
    for turn in range(rounds):
        aligned = Alignment.of(images, runs, (1, max(rank, 1)))
        found = PrincipalComponents.of(aligned.shapes, rank + FREEDOM, aligned.weights)
        modes = found.modes[:rank] * np.sqrt(found.energies[:rank, None])
        modes = np.vstack([modes, _gain_and_offset(aligned, found.mean)])
        least = 1e-9 * found.mean.var() * aligned.weights.sum() + 1e-300
        noise = found.energies[rank:].sum() / (2 * FREEDOM) + least
        objective = _Objective(aligned, found.mean, modes, noise, _trend(X, runs), precision)
        parameters, value, hessian = objective.minimised(images, runs)
        if turn == rounds - 2:
            # A run that is caught in a local minimum starts again from where the others predict it.
            start = Deformations(runs.knots, leave_one_out(X, parameters))
            other, other_value, _ = objective.minimised(images, start)
            parameters = np.where((other_value < value)[:, None], other, parameters)
        runs = Deformations(runs.knots, parameters)
        precision = np.linalg.inv(np.cov(parameters.T) + np.linalg.inv(hessian).mean(0))
    return runs


def _trend(X: Array, runs: Deformations, rows: Array | slice = slice(None)) -> Array:
    """The prior's mean, which places a feature that has left the window.

    It is linear in the inputs. A closer fit would pass its own errors on to the deformations.
    """
    Z, mean = standardised(X), runs.parameters[rows].mean(0)
    Z -= Z[rows].mean(0)
    return np.asarray(mean + Z @ ridge_slopes(Z[rows], runs.parameters[rows] - mean))


def _gain_and_offset(aligned: Alignment, mean: Array) -> Array:
    """As two modes, each with a robust spread, so that a run that is misaligned cannot widen it."""
    basis = np.array([mean - np.average(mean, weights=aligned.weights), np.ones(len(mean))])
    weighted = basis * aligned.weights
    sizes = (aligned.shapes - mean) @ weighted.T / ((weighted * basis).sum(1) + 1e-300)
    return np.asarray(basis * 1.5 * np.quantile(abs(sizes), 0.7, axis=0)[:, None])


def _screened(X: Array, images: Images, runs: Deformations, unaligned: float) -> Registration:
    X, images, some = X[:_SCREENED_RUNS], images[:_SCREENED_RUNS], runs[:_SCREENED_RUNS]
    aligned = Alignment.of(images, some, RANKS[1::2], 2, X)
    jacobian = np.hstack(list(_jacobian(aligned, aligned.shapes, some, images.cells)))
    metric = jacobian @ jacobian.T / len(X)
    root = np.linalg.cholesky(metric + (1e-9 * np.trace(metric) + 1e-300) * np.eye(len(metric)))
    motion = Registration(some, root, np.nan, np.nan).components()
    shape = PrincipalComponents.of(aligned.shapes, FREEDOM, aligned.weights)
    held = leave_one_out(X, np.hstack([motion.scores, shape.scores]))
    moves, scores = np.hsplit(held, [len(motion.modes)])

    def error(moved: Deformations) -> float:
        fitted = aligned.template.at(shape.values(scores), moved.preimages(images.cells))
        return _error(images, fitted) / unaligned

    whole = error(Deformations(runs.knots, motion.values(moves)))
    return Registration(runs, root, whole, float(np.hypot(_PLACE_ERROR * whole, error(some))))


def _error(images: Images, predicted: Array) -> float:
    residuals = images.values - predicted.reshape(images.values.shape)
    return float(np.sqrt(np.mean(residuals[images.known] ** 2))) + 1e-300
