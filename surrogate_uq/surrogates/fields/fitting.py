"""Fit a field: by its principal components, or aligned first if that predicts it better."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ...core.parallel import slices
from ...core.progress import stage
from ..blend import Blend
from ..constant import is_constant
from ..data.field import Field
from .aligned import AlignedModes
from .alignment import Alignment, Images
from .bounds import plateau_cells
from .decoder import FieldModel
from .deformation import Deformations, interpolated
from .modes import Modes
from .reduction import RANKS, PrincipalComponents, completed, unit_weights
from .registration import Registration, register

FieldFit: TypeAlias = tuple[list[Blend], FieldModel]

MOST_COMPONENTS = 24
_TRUNCATED = 8  # modes of the truncation error
_SEARCHED = MOST_COMPONENTS + _TRUNCATED
_FIXED_BAND = 10  # root mean square residuals
_RESTING = 0.9  # the share of a plateau's held-out cells that are set to its level
_LARGE = 2**20  # values, above which the shapes get fewer passes
_LEAST_SEEN, _LEAST_RUNS = 0.2, 10  # of what the median run sees; fewer runs are all kept
_MOST_MAJOR = 6  # components that get the whole search
_CLEAR = 0.5  # an alignment that cuts the screening's error to this needs no rival


@dataclass(frozen=True)
class FieldRuns:
    """A field's values `Y` at the rows `X`, with their `noise` variances and any `gradients`.

    `fit(y, noise, minor, gradients, fit_nugget)` fits one component.
    """

    field: Field
    X: Array
    Y: Array
    noise: Array
    gradients: Array | None
    fit_nugget: bool
    fit: Callable[[Array, Array, bool, Array | None, bool], Blend]

    def leading(self, scores: Array, seen: Array, weights: Array | None = None) -> list[Blend]:
        """Fit components until the rest is small beside their error, or cannot be predicted.

        A run that has `seen` little of a component, beside the other runs, is left out of its fit.
        Those that are sums of the cells have their `weights`. An aligned one is about such a sum,
        of unit norm, and may need a nugget for the error of the alignment.
        """
        energy, error, useless = scores.var(0), 0.0, 0
        seen = np.broadcast_to(seen, scores.shape)
        scores = np.where(_is_hidden(seen), np.nan, scores)
        blends: list[Blend] = []
        for k, y in enumerate(scores.T[: min(MOST_COMPONENTS, max(len(scores) - 2, 1))]):
            if k and (energy[k:].sum() <= max(error / 20, 1e-20 * energy[0]) or useless == 2):
                break
            stage(f"component {k + 1}")
            minor = k >= _MOST_MAJOR or energy[k] < min(3 * error, 0.01 * energy.sum())
            if weights is None:
                blends.append(self.fit(y, self.noise.mean(1), minor, None, True))
            else:
                own, G = weights[k], self.gradients
                slopes = None if G is None else own[own != 0] @ G[:, own != 0]
                blends.append(self.fit(y, self.noise @ own**2, minor, slopes, self.fit_nugget))
            squares = ((y - blends[-1].held_mean) ** 2)[~np.isnan(y)]
            error += np.quantile(squares, 0.7)  # their mean if they are normal, but no outlier's
            useless = useless + 1 if squares.mean() > 0.8 * energy[k] else 0
        return blends

    def error(self, fit: FieldFit) -> float:
        """The mean square error of the held-out runs."""
        return float(_mean_squares(held_out_field(*fit) - self.Y).mean())


def _is_hidden(seen: Array) -> Array:
    return np.asarray((seen < _LEAST_SEEN * np.median(seen, axis=0)) & (len(seen) >= _LEAST_RUNS))


def fit_field(runs: FieldRuns, *, align: bool) -> FieldFit:
    """A model for each component, and the field's way from those."""
    if (weights := unit_weights(runs.field, runs.Y)) is not None:
        return _unaligned(runs, weights)
    stage("aligning")
    images = Images.of(runs.field, runs.Y) if align else None
    if images is None or (found := register(runs.X, images)) is None or found.error > 1:
        return _unaligned(runs)
    aligned = _aligned(runs, images, found)
    if found.error < _CLEAR and runs.gradients is None:  # which only the unaligned fit can use
        return aligned
    return min(_unaligned(runs), aligned, key=runs.error)


def _unaligned(runs: FieldRuns, weights: Array | float = 1.0) -> FieldFit:
    found = PrincipalComponents.of(completed(runs.X, runs.Y), _SEARCHED, weights).uncentred(weights)
    blends = runs.leading(
        found.scores, found.seen(~np.isnan(runs.Y), weights), found.modes * weights
    )
    kept = found.first(len(blends))
    residuals = kept.values()
    residuals -= runs.Y
    residuals *= _optimism(len(residuals), len(blends))
    errors = truncation_modes(residuals, runs.noise.mean(0), weights)
    return blends, Modes(runs.field, kept.mean, np.vstack([kept.modes, errors]), len(errors))


def _aligned(runs: FieldRuns, images: Images, registration: Registration) -> FieldFit:
    """The deformation's components come first, so that the shapes take up what those leave out."""
    motion = registration.components()
    blends = runs.leading(motion.scores, np.asarray(registration.visible))
    motion, held = motion.first(len(blends)), np.transpose([blend.held_mean for blend in blends])
    np.copyto(
        motion.scores, held, where=_is_hidden(np.asarray(registration.visible))[:, : len(blends)]
    )
    moved = Deformations(registration.runs.knots, motion.values())
    ranks = sorted(3 * RANKS) if runs.Y.size <= _LARGE else RANKS[2::3]
    aligned = Alignment.of(images, moved, ranks, 4 // len(images.shape), runs.X)
    template, weights = aligned.template, aligned.weights
    shape = PrincipalComponents.of(aligned.shapes, _SEARCHED, weights).uncentred(weights)
    seen = shape.seen(aligned.seen, weights)
    del aligned
    shape = shape.first(len(others := runs.leading(shape.scores, seen)))
    rows, table = (
        np.vstack([motion.mean, motion.modes]),
        np.column_stack([shape.mean, *shape.modes]),
    )
    model = AlignedModes(runs.field, moved.knots, rows, template, table)
    residuals = model.decoded(np.hstack([motion.scores, shape.scores]))
    residuals -= runs.Y
    squares, nodes = _mean_squares(residuals), template.nodes
    residuals = Images.of(runs.field, residuals).values
    blocks = slices(len(moved), nodes.size)
    residuals = np.vstack(
        [interpolated(residuals[some], moved[some].images(nodes)) for some in blocks]
    )
    residuals *= np.sqrt(squares.sum() / (_mean_squares(residuals) @ weights or 1.0))
    residuals *= _optimism(len(residuals), len(others))
    errors = truncation_modes(residuals, runs.noise.mean(), weights)
    fixed = np.array([runs.Y[0], _FIXED_BAND * np.sqrt(squares) * is_constant(runs.Y)])
    table = np.column_stack([table, *errors])
    model = replace(model, table=table, truncated=len(errors), fixed=fixed)
    return _with_plateaus(runs, blends + others, model)


def _with_plateaus(runs: FieldRuns, blends: list[Blend], model: AlignedModes) -> FieldFit:
    """The modes' errors are symmetric, and would ripple past a level that the field rests on."""
    levels, found = [], []
    for side in (-1, 1):
        level = np.nanmax(runs.Y, axis=1) if side > 0 else np.nanmin(runs.Y, axis=1)
        if (resting := plateau_cells(runs.Y, level)).any() and not runs.noise.any():
            levels.append(runs.fit(level, np.zeros(len(level)), False, None, True))
            gaps = held_out_field(blends, model)
            gaps -= levels[-1].held_mean[:, None]
            found.append((side, max(float(np.quantile(-side * gaps[resting], _RESTING)), 0.0)))
    return blends + levels, replace(model, plateaus=tuple(found))


def held_out_field(blends: list[Blend], model: FieldModel) -> Array:
    """Each run's field from its components' held-out predictions."""
    held = np.pad([blend.held_mean for blend in blends], [(0, model.truncated), (0, 0)])
    return model.decoded(held.T)


def _mean_squares(residuals: Array) -> Array:
    """Of each column, NaN aside."""
    return np.asarray(np.mean(residuals**2, axis=0, where=~np.isnan(residuals)))


def _optimism(runs: int, fitted: int) -> float:
    """The size of held-out residuals over in-sample ones, by generalised cross-validation."""
    return runs / max(runs - fitted - 1, 1)


def truncation_modes(residuals: Array, noise: Array | float, weights: Array | float = 1.0) -> Array:
    """The leading modes of the `residuals`, scaled to each cell's variance less its `noise`."""
    dropped = _mean_squares(residuals)
    found = PrincipalComponents.of(np.nan_to_num(residuals, copy=False), _TRUNCATED, weights)
    modes = found.modes * np.sqrt(found.energies)[:, None]
    wanted = np.maximum(dropped - noise, dropped / len(residuals))
    return np.asarray(modes * np.sqrt(wanted / np.maximum((modes**2).sum(0), 1e-300)))
