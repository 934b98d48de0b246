"""scikit-learn's sample weights, which for runs of a simulator divide the noise variance."""

import warnings
from typing import Any

import numpy as np

from ...core.arrays import Array, unmasked
from ...core.columns import check_row_order
from .replicates import Merged

_POOR = 0.01  # a share of the variance that is unexplained, from which weights would matter


def checked_weights(sample_weight: Any, X: Any, runs: int) -> Array:
    if sample_weight is None:
        return np.ones(runs)
    check_row_order(X, sample_weight, "sample_weight")
    try:
        weights = np.array(np.broadcast_to(np.asarray(unmasked(sample_weight), dtype=float), runs))
    except (TypeError, ValueError):
        weights = np.array(np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(
            f"sample_weight must hold a number for each of the {runs} runs, finite and not "
            f"negative; got {sample_weight!r:.80}."
        )
    if np.count_nonzero(weights) < 2:
        raise ValueError("sample_weight must be above zero for at least 2 runs.")
    return weights


def warn_if_unused(merged: Merged, q2: Array) -> None:
    """Where no noise is known a fit goes through every run, whatever its weight."""
    unweighted = merged.fit_nugget & ~merged.noise.any(0)
    if np.ptp(merged.weights) and (unweighted & (q2 < 1 - _POOR)).any():
        warnings.warn(
            "sample_weight divides a run's noise variance, but no noise is known, so all runs "
            'count alike. If the outputs are noisy, use noise="random" or give its size.',
            stacklevel=4,
        )
