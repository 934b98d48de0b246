"""First shifts and stretches for the runs, by an exhaustive match against one of them."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from ...core.arrays import Array
from ...sampling.distances import squared_distances
from .alignment import Images
from .deformation import Deformations, interpolated
from .screening import leave_one_out

_CANDIDATES, _REFERENCES = 2048, 10
_LOG_STRETCH, _GAIN = 0.8, 3.0  # the largest that are tried; a shift may be the whole window
_SHIFT = 0.2  # its prior standard deviation
_FREEDOM = 3  # the candidates lie too far apart to match closely, so a misfit counts for little
_TRUSTED = 0.6  # the share of the runs that predict the others' deformations
_WIDENING, _LEAST_SPREAD = 4.0, 0.05  # of that prediction's error variance, and standard deviation


def matches(X: Array, images: Images, moving: Array) -> Iterator[Deformations]:
    """Along the `moving` axes, for one reference after another; the best matched comes first."""
    axes = len(images.shape)
    unit = 2 * qmc.Sobol(axes + 1, scramble=False).random(_CANDIDATES) - 1
    starts = unit[:, 1:] * moving
    ends = np.stack([starts, starts + np.exp(_LOG_STRETCH * unit[:, :1] * moving)], axis=-1)
    parameters = np.pad(ends, [(0, 0), (0, 0), (0, axes - 1)]).reshape(len(unit), -1)
    candidates = Deformations(np.tile([0.0, 1.0], (axes, 1)), parameters)
    points, known = candidates.preimages(images.cells), 1.0 * images.known.reshape(len(X), -1)
    Y = images.values.reshape(len(X), -1)
    Y = known * (Y - np.average(Y, 1, known + 1e-300, keepdims=True))
    sizes = (Y**2).sum(1)
    references = np.argsort(sizes)[(len(X) * np.linspace(0.3, 0.9, _REFERENCES)).astype(int)]
    misfits = [_misfits(Y, known, interpolated(images.values[[k]], points)) for k in references]
    for misfit in sorted(misfits, key=lambda each: each.min(1).sum()):
        yield candidates[_chosen(X, misfit, sizes, unit)]


def _misfits(Y: Array, known: Array, shapes: Array) -> Array:
    """`(runs, shapes)`: the sum of squared residuals, with the best gain and offset."""
    shapes = shapes - shapes.mean()
    products, totals = Y @ shapes.T, known @ shapes.T
    squares = (known @ (shapes**2).T - totals**2 / known.sum(1)[:, None].clip(1)).clip(0)
    gains = products.clip(squares / _GAIN, squares * _GAIN) / (squares + 1e-300)
    return np.asarray(((Y**2).sum(1)[:, None] - 2 * gains * products + gains**2 * squares).clip(0))


def _chosen(X: Array, misfit: Array, sizes: Array, unit: Array) -> Array:
    """Each run's candidate.

    A match can be ambiguous: an oscillation fits a period later too, and a feature that has left
    the window may have gone either way. So the runs that match clearly, and that agree with each
    other as in least trimmed squares, give the others a prior by their inputs.
    """
    least, most = misfit.min(1), int(_TRUSTED * len(X)) + 1
    shares = (least + 0.1 * np.median(sizes)) / (sizes + 1e-9 * sizes.mean())
    trusted = clear = np.argsort(shares)[: (most + len(X)) // 2]
    cost = _FREEDOM * misfit / (least.clip(np.median(least[clear]))[:, None] + 1e-9 * sizes.mean())
    best = (cost + (unit[:, 1:] ** 2).sum(1) / _SHIFT**2 + unit[:, 0] ** 2).argmin(1)
    for _ in range(3):
        gaps = (unit[best] - leave_one_out(X, unit[best], trusted))[clear]
        trusted = clear[np.argsort((gaps**2).sum(1))[:most]]
        expected = leave_one_out(X, unit[best], trusted)
        covariance = _WIDENING * np.cov((unit[best] - expected)[trusted].T)
        covariance += _LEAST_SPREAD**2 * np.eye(len(covariance))
        root = np.linalg.cholesky(np.linalg.inv(covariance))
        best = (cost + squared_distances(expected @ root, unit @ root)).argmin(1)
    return np.asarray(best)
