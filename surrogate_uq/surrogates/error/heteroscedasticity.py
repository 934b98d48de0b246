"""How the error's size changes with the predicted output.

A least-squares fit predicts much the same error everywhere. For a skewed output the real error is
small where the output is small, and large in its long tail. With u a prediction's normal score
among the held-out ones, the log variance of the standardised residuals is taken as
b₀ + b₁ u + b₂ u², and fitted as a gamma regression (Harvey 1976).
"""

import numpy as np
from scipy.special import expit

from ...core.arrays import Array
from .systematic import normal_scores

_PRIOR_STD = np.array([100.0, 1.0, 0.3])
_MOST_SCORE = 2.0  # few runs lie beyond this score, and the curve is level there


def _terms(predictions: Array, held_out: Array) -> Array:
    u = normal_scores(predictions, held_out).clip(-_MOST_SCORE, _MOST_SCORE)
    return np.array([np.ones(len(u)), u, u**2 - 1])


def variance_trend(held_out: Array, squares: Array, runs: int) -> Array:
    """b from the squared standardised residuals, at even prior odds that their size is constant."""
    terms, b = _terms(held_out, held_out), np.zeros(3)
    prior = np.diag(_PRIOR_STD**-2)
    for _ in range(12):  # Fisher scoring, on a quasi-likelihood that allows for heavy tails
        excess = squares * np.exp(-b @ terms) - 1
        weight = runs / len(squares) / max(excess.var(), 2.0)
        information = weight * terms @ terms.T + prior
        b += np.linalg.solve(information, weight * terms @ excess - prior @ b).clip(-0.5, 0.5)
    covariance = np.linalg.inv(information)[1:, 1:]
    # The Savage-Dickey ratio: the posterior's density at no trend, over the prior's.
    evidence = b[1:] @ np.linalg.solve(covariance, b[1:]) + np.log(
        np.linalg.det(covariance @ prior[1:, 1:])
    )
    return np.asarray(b * expit(evidence / 2))


def error_scale(trend: Array | float, predictions: Array, held_out: Array) -> Array | float:
    """The factor on the standard error at each prediction."""
    return np.exp(trend @ _terms(predictions, held_out) / 2) if np.any(trend) else 1.0
