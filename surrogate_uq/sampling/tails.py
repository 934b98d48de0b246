"""Tails so heavy that a sample's moments do not settle."""

import numpy as np

from ..core.arrays import Array
from .weighted import Weighted

_TOP = 10  # values, whose own index tells whether the tail goes on as a power law
_STEEPENING = 3.0  # under a power law, theirs is this many times the tail's once in 500


def tail_index(sample: Weighted, n: Array) -> Array:
    """Hill's estimate of α in P(|y| > t) ~ t^-α; infinite where the extremes carry little."""
    count = int(min(np.clip(n.min() // 100, 20, 200), n.min() // 20, sample.values.shape[1] - 1))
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

    def hill(counts: Array) -> Array:
        logs = np.log(np.maximum(far / np.take_along_axis(far, counts[:, None], axis=1), 1))
        return np.asarray(
            (weights * (np.arange(count + 1) < counts[:, None])).sum(1) / (weights * logs).sum(1)
        )

    with np.errstate(divide="ignore", invalid="ignore"):
        index, outermost = hill(counts), hill(np.full(len(n), _TOP))
        # A bounded output can span many decades too, but its tail steepens towards the bound.
        steepening = outermost / index
        index = np.where(steepening > _STEEPENING, outermost * np.sqrt(steepening), index)
        carried = np.sort(weights * far**2, axis=1)[:, -_TOP:].sum(1) / sample.average(distance**2)
    told = (counts >= _TOP) & (index > 0) & (carried > max(0.05, 150 / n.min()))
    return np.where(told, index, np.inf)
