"""Outputs that take one value exactly, such as a damage of 0 or a count.

A smooth fit wavers about that value, so a threshold on it would split its whole probability at
random. The threshold moves clear of the wavering, to the side that leaves the value where it was.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from .response import Response
from .statistics import Probability

MOST_TIED_OUTPUTS = 100
_BAND = 2.0  # root mean square misses of the tied runs
_AT_END, _INSIDE = 0.1, 0.25  # shares of the runs that make a tie; fewer may be due to rounding
_SLACK = 2.0


@dataclass(frozen=True)
class _Ties:
    """One output: whether it is a count, or else its tied values and the band about each."""

    whole: bool
    bands: dict[float, float]

    @staticmethod
    def of(actual: Array, predicted: Array, *, discrete: bool) -> "_Ties":
        # Replicates share their prediction too, and are no tie.
        y, unseen = np.unique(np.column_stack([actual, predicted]), axis=0).T
        values, counts = np.unique(y, return_counts=True)
        if len(values) < 2:
            return _Ties(False, {})
        # A continuous output may be whole on a grid of runs, but then it has no steps to miss.
        stepped = counts.max() > 1 and np.sqrt(np.mean((y - unseen) ** 2)) > 0.1
        if (values % 1 == 0).all() and (discrete or stepped):
            return _Ties(True, {})
        least = np.r_[_AT_END, np.full(len(values) - 2, _INSIDE), _AT_END] * len(y)
        bands = {}
        for value in values[counts >= np.maximum(least, 2)]:
            miss = np.sqrt(np.mean((unseen[y == value] - value) ** 2))
            bands[float(value)] = float(_BAND * miss + 1e-9 * np.ptp(values))
        return _Ties(False, bands)

    def moved(self, bound: float | None, side: int, stretch: float) -> float | None:
        """The bound of the outputs above it (`side` 1), or below it (-1)."""
        if bound is None:
            return None
        if self.whole:
            return float(side * (np.floor(side * bound) + 0.5))
        for value, band in self.bands.items():
            if abs(value - bound) < band:
                return value + side * stretch * band * (-1 if side * (value - bound) > 0 else 1)
        return bound

    def snapped(self, y: Array, stretch: float) -> Array:
        for value, band in self.bands.items():
            y = np.where(abs(y - value) < stretch * band, value, y)
        return y.round() if self.whole else y


def untied(
    event: Probability, response: Response, columns: slice
) -> tuple[Probability, Probability | None]:
    """The event as the model is to be asked, and with twice the band where there is one."""
    if response.surrogate is None:
        return event, None
    validation = response.surrogate.validation_
    if len(validation.names[columns]) > MOST_TIED_OUTPUTS:
        return event, None
    discrete = all(law.discrete for law in response.inputs.laws)
    pairs = zip(validation.actual[:, columns].T, validation.predicted[:, columns].T)
    ties = [_Ties.of(*pair, discrete=discrete) for pair in pairs]
    if not any(each.whole or each.bands for each in ties):
        return event, None
    near, far = (_asked(event, ties, stretch) for stretch in (1, 2))
    return near, far if far != near and any(each.bands for each in ties) else None


def _asked(event: Probability, ties: list[_Ties], stretch: float) -> Probability:
    if (where := event.where) is not None:
        return Probability(
            where=lambda Y: where(
                np.column_stack([each.snapped(y, stretch) for each, y in zip(ties, Y.T)])
            )
        )
    above, below = ties[0].moved(event.above, 1, stretch), ties[0].moved(event.below, -1, stretch)
    if above is not None and below is not None:
        below = max(below, float(np.nextafter(above, np.inf)))
    return Probability(above=above, below=below)


def with_band(estimate: Estimate, change: float) -> Estimate:
    """Allows for the outputs that truly lie in the band, by the `change` that doubling it makes."""
    return estimate.extended(_SLACK * abs(change), _SLACK * abs(change), Probability.limits)
