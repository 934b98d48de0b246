"""Rules that step both ways from the inputs' mean along each of d axes: 2d + 1 runs."""

import numpy as np
from scipy.sparse import csr_array

from ...core.arrays import Array
from ...inputs.joint import Inputs
from .input_moments import mean_and_covariance, measure
from .rule import Rule

_INSIDE = 0.95  # how much of the way to the end of an input's range a point may go


def linear_rule(inputs: Inputs, step: float) -> Rule:
    """f(mean), and J Σ Jᵀ with the Jacobian J from central differences."""
    mean, axes, varying = _axes(inputs)
    steps = np.full(len(axes), step)
    X, slopes, curvatures = _stencil(inputs, mean, axes, varying, steps, steps)
    return Rule(
        X,
        np.eye(1, len(X))[0],
        csr_array(slopes),
        np.ones(len(axes)),
        # A term c z² shifts the mean by c, and adds 2 c² to the variance where z is normal.
        csr_array(np.vstack([np.sqrt(2) * curvatures, curvatures.sum(0)])),
        "first-order linearisation",
        "Assumes that the model is linear over the spread of the inputs; exact if it is.",
        (
            "is too curved or too noisy at the inputs' mean for a linearisation.",
            'Use method="quadrature" or propagate; for outputs with few digits, raise step=.',
        ),
        0.05,
    )


def unscented_rule(inputs: Inputs) -> Rule:
    """Sigma points that also match each input's skewness and kurtosis (Ebeigbe et al. 2021).

    For normal inputs they are Julier and Uhlmann's, at ±√3. The covariance is summed axis by axis
    (Nørgaard, Poulsen and Ravn 2000): the centre's negative weight could make it negative.
    """
    mean, axes, varying = _axes(inputs)
    skewness, kurtosis = np.zeros((2, len(varying)))
    for k, j in enumerate(varying):
        x, weights = measure(inputs.laws[j])
        x = x - weights @ x
        z = x / np.sqrt(weights @ x**2)
        skewness[k], kurtosis[k] = weights @ z**3, weights @ z**4
    half = np.sqrt(kurtosis - 0.75 * skewness**2)
    X, slopes, curvatures = _stencil(
        inputs, mean, axes, varying, half - skewness / 2, half + skewness / 2
    )
    # With z² = 1 + skewness · z + r, the rest r is uncorrelated with z.
    rest = np.sqrt(np.maximum(kurtosis - skewness**2 - 1, 0))[:, None] * curvatures
    return Rule(
        X,
        np.eye(1, len(X))[0] + curvatures.sum(0),
        csr_array(np.vstack([slopes + skewness[:, None] * curvatures, rest])),
        np.ones(2 * len(axes)),
        csr_array(rest),
        "the unscented transform",
        "Assumes a quadratic model. The mean is exact for one; the covariance leaves out "
        "interactions, and is exact for a linear model.",
        (
            "is strongly curved, and sigma points capture neither interactions nor terms above the "
            "second degree.",
            'Check with method="quadrature" or propagate.',
        ),
        0.25,
    )


def _axes(inputs: Inputs) -> tuple[Array, Array, Array]:
    """The mean, the rows of a triangular root of the covariance, and the inputs that vary."""
    if inputs.categories:
        raise ValueError(
            f"{list(inputs.categories)} are categories, which have no mean to step from. "
            'Use method="quadrature".'
        )
    mean, covariance = mean_and_covariance(inputs)
    varying = np.flatnonzero(np.diag(covariance) > 0)
    axes = np.zeros((len(varying), len(inputs)))
    axes[:, varying] = np.linalg.cholesky(covariance[np.ix_(varying, varying)]).T
    return mean, axes, varying


def _stencil(
    inputs: Inputs, mean: Array, axes: Array, varying: Array, down: Array, up: Array
) -> tuple[Array, Array, Array]:
    """The rows, and the weights of b and c in the parabola a + b z + c z² along each axis.

    A step is shortened where it would leave an input's range.
    """
    ends = np.array([marginal.support() for marginal in inputs.laws]).T - mean
    sides, k = [], np.arange(len(axes))
    for direction, length in ((-axes, down), (axes, up)):
        longest = np.full(axes.shape, np.inf)
        np.divide(
            np.where(direction > 0, ends[1], ends[0]), direction, out=longest, where=axes != 0
        )
        longest = longest.min(1, initial=np.inf)
        length = np.where(
            length <= longest * (1 + 1e-12), np.minimum(length, longest), _INSIDE * longest
        )
        sides.append(mean + length[:, None] * direction)
    # The steps as they came out after rounding, which matters beside a large offset.
    u, v = (abs((side - mean)[k, varying] / axes[k, varying]) for side in sides)
    slopes = np.hstack([(1 / u - 1 / v)[:, None], np.diag(-v / u), np.diag(u / v)])
    curvatures = np.hstack([(-1 / u / v)[:, None], np.diag(1 / u), np.diag(1 / v)])
    slopes[:, 1:] /= (u + v)[:, None]
    curvatures[:, 1:] /= (u + v)[:, None]
    return np.vstack([mean, *sides]), slopes, curvatures
