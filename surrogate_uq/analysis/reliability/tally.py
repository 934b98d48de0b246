"""Counting failures: the probability of the model itself, with its sampling error."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.progress import progress
from ...sampling.half_widths import HalfWidths, binomial_half_widths, student_half_widths
from ...sampling.stream import REPLICATES
from ...sampling.subset import descend
from .limit_state import LimitState
from .samplers.biasing import Source, block_rows, unit_blocks

FEW = 30  # with fewer failures, the replicates cannot tell their error
_KEPT = 512  # failing rows of each replicate
_BATCH = 8192  # rows: enough to hide the cost of a call, and few enough for a wide field
_LEVELS = 4  # that a descent is budgeted for


@dataclass(frozen=True)
class Tally:
    """`X` and `weights` sample the failures; `lost` is the probability of no output.

    `replicates` holds the value of each scrambling, where the count was by sampling.
    """

    value: float
    error: float
    reach: HalfWidths
    X: Array
    weights: Array
    effective_size: float
    lost: float = 0.0
    replicates: Array | None = None


def count_failures(
    state: LimitState, source: Source, n: int, rng: np.random.Generator, *, plain: bool = False
) -> Tally:
    """Importance sampling over independent scramblings; `plain` says that all weights are 1."""
    sizes = np.diff(np.arange(REPLICATES + 1) * n // REPLICATES)
    sums, rows, weights = np.zeros((REPLICATES, 3)), [], []
    room, own = np.full(REPLICATES, _KEPT), rng.spawn(REPLICATES)
    for unit, owners in _batches(state.d, sizes, own):
        X, ratio = source(unit)
        margins = state.at(X)
        for k in np.unique(owners):
            hits = np.flatnonzero((margins < 0) & (ratio > 0) & (owners == k))
            lost = ratio @ (np.isnan(margins) & (owners == k))
            sums[k] += ratio[hits].sum(), (ratio[hits] ** 2).sum(), lost
            rows.append(X[hits[: room[k]]])
            weights.append(ratio[hits[: room[k]]])
            room[k] -= len(rows[-1])
    failing, squares, lost = sums.sum(0) / n
    if lost >= 1 - 1e-9 and not failing:
        raise ValueError("The model gave NaN or infinity in every sample.")
    counted = max(state.admitted_share - lost, failing, 1e-300)
    value, effective = failing / counted, n * failing**2 / max(squares, 1e-300)
    each = sums[:, 0] / sizes / counted
    error = float(np.std(each, ddof=1) / np.sqrt(REPLICATES))
    reach = student_half_widths(
        error := max(error, value * 0.5 / max(effective, 1)), REPLICATES - 1
    )
    if not failing or (plain and min(value, 1 - value) * n < FEW):
        error, reach = np.sqrt(value * (1 - value) / n), binomial_half_widths(value, n * counted)
    elif effective < FEW:
        reach = binomial_half_widths(value, effective / value)
    X = np.vstack(rows)
    return Tally(value, error, reach, X, np.concatenate(weights), effective, lost, each)


def _batches(
    d: int, sizes: Array, rngs: list[np.random.Generator]
) -> Iterator[tuple[Array, Array]]:
    """Points of the cube and the replicate of each. Small replicates share a call of the model."""
    together = max(min(block_rows(d), _BATCH) // int(sizes.max()), 1)
    for first in progress(range(0, len(sizes), together), "Sampling"):
        group = np.arange(len(sizes))[first : first + together]
        for units in zip(*(unit_blocks(d, int(sizes[k]), rngs[k]) for k in group)):
            yield np.vstack(units), group.repeat([len(unit) for unit in units])


def count_by_subsets(state: LimitState, n: int, rng: np.random.Generator) -> Tally:
    """Independent descents, since the chains of one do not show its error."""
    size = max(n // (REPLICATES * _LEVELS), 256)
    descents = [descend(state, state.d, size, rng) for _ in progress(range(REPLICATES), "Sampling")]
    values = np.array([each.probability for each in descents]) / state.admitted_share
    value, error = float(values.mean()), float(values.std(ddof=1) / np.sqrt(REPLICATES))
    scores = [rng.permutation(each.failing)[:_KEPT] for each in descents]
    weights = np.concatenate([np.full(len(u), p / max(len(u), 1)) for u, p in zip(scores, values)])
    X = state.inputs.from_normal(np.vstack(scores)) if value else np.empty((0, state.d))
    if value in (0, 1):
        return Tally(value, 0.0, binomial_half_widths(value, size * REPLICATES), X, weights, len(X))
    in_logs = student_half_widths(
        error / value, REPLICATES - 1
    )  # a product of shares is near lognormal

    def reach(z: float) -> tuple[float, float]:
        distance = min(in_logs(z)[0], 700)
        return -value * np.expm1(-distance), value * np.expm1(distance)

    return Tally(value, error, reach, X, weights, (1 - value) * (value / max(error, 1e-300)) ** 2)
