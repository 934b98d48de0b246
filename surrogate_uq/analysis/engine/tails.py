"""Tails so heavy that a sample's moments do not settle."""

from collections.abc import Sequence

import numpy as np

from ...core.alarms import TrustWarning
from ...core.arrays import Array
from ...sampling.weighted import Weighted

_UNSETTLED = {1: 1.25, 2: 2.3}  # the tail index below which a sample's moment of this order wanders


def tail_index(sample: Weighted, n: Array) -> Array:
    """Hill's estimate of α in P(|y| > t) ~ t^-α; infinite where the extremes carry little."""
    count = int(min(200, n.min() // 20, sample.values.shape[1] - 1))
    if count < 20:
        return np.full(len(n), np.inf)
    distance = abs(
        sample.values
        - np.median(sample.values[:, :: -(-sample.values.shape[1] // 501)], axis=1)[:, None]
    )
    # Of an output that is mostly zero, the tail is the top twentieth of the other values.
    counts = np.minimum(np.rint(n * sample.average(distance > 0)) // 20, count).astype(int)
    distance /= np.maximum(distance.max(1, keepdims=True), np.finfo(float).tiny)
    top = np.argpartition(distance, -count - 1, axis=1)[:, -count - 1 :]
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(distance, top, axis=1)), axis=1)
    far = np.take_along_axis(distance, top, axis=1)
    weights = np.take_along_axis(np.broadcast_to(sample.weights, distance.shape), top, axis=1)
    start = np.take_along_axis(far, counts[:, None], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.maximum(far / start, 1))
        index = (weights * (np.arange(count + 1) < counts[:, None])).sum(1) / (weights * logs).sum(
            1
        )
        carried = np.sort(weights * far**2, axis=1)[:, -10:].sum(1) / sample.average(distance**2)
    told = (counts >= 10) & (start[:, 0] > 0) & (carried > max(0.05, 150 / n.min()))
    return np.where(told, index, np.inf)


def unsettled(index: Array, order: int) -> Array:
    """Where a moment of this order does not settle."""
    return (
        np.asarray(index < _UNSETTLED[min(order, 2)]) if order else np.zeros(len(index), dtype=bool)
    )


def may_not_exist(index: Array, order: int) -> Array:
    """Where a moment of this order may be infinite."""
    return np.asarray((index < order) & unsettled(index, order))


def tail_alarms(names: Sequence[str], index: Array) -> list[TrustWarning]:
    heavy = np.flatnonzero(unsettled(index, 2))
    if not len(heavy):
        return []
    what = "mean and variance do" if unsettled(index, 1).any() else "variance does"
    return [
        TrustWarning(
            f"The {what} not settle for "
            f"{', '.join(repr(names[j]) for j in heavy[:4])}: heavy tails "
            f"(tail index about {index.min():.1f}). Use quantiles and "
            "probabilities, or truncate the laws."
        )
    ]
