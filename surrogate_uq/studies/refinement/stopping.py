"""Whether a study's figures have settled, and the interval that a spent budget ends with."""

from dataclasses import replace

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from .exploration.covering import Search
from .reading import Reading
from .sites import Sites

_STEADY = 1.5  # in tolerances


def with_unseen(reading: Reading, sites: Sites) -> Reading:
    """A probability whose search was cut short allows for a region that is not ruled out."""
    if reading.margin is None:
        return reading
    searched, near = reading.searched(sites)
    if not near.space.varying:
        return reading
    room, now = Search(searched, near).room(), searched.estimate
    down, up = (room, 0.0) if now.value > 0.5 else (0.0, room)
    if reading.place:
        return replace(reading, estimate=reading.place.allowing(up - down))
    return replace(reading, estimate=now.extended(down, up, reading.goal.statistic.limits))


def unseen_share(reading: Reading, sites: Sites) -> float:
    """The share of the simple regions that no run has ruled out."""
    searched, near = reading.searched(sites)
    return Search(searched, near).unseen_share() if near.space.varying else 0.0


def without_guess(reading: Reading) -> Reading:
    """A level that is crossed nowhere, or several times, has no figure."""
    if not (reading.place and reading.place.obstacle):
        return reading
    return replace(reading, estimate=Estimate(*[np.nan] * 5))


def steady(reading: Reading, then: Estimate) -> bool:
    """Whether an earlier fit's estimate bears out both the figure and its precision."""
    reading = reading.attainable()
    moved = np.maximum(abs(then.value - reading.estimate.value) - 2 * then.sampling_error, 0)
    ratios = reading.goal.ratios(reading.estimate, moved), _fair_ratios(reading, then)
    return bool(np.max(ratios) <= _STEADY)


def _fair_ratios(reading: Reading, then: Estimate) -> Array:
    """The half-width in tolerances, at the geometric mean of its error and the earlier fit's.

    The claimed error varies from fit to fit, and a study stops at the first that is small enough,
    which is often a lucky one.
    """
    now = reading.estimate
    fair = np.hypot(now.sampling_error, np.sqrt(now.surrogate_error * then.surrogate_error))
    claimed = np.hypot(now.sampling_error, now.surrogate_error)
    return np.asarray(reading.goal.ratios(now) * fair / np.where(claimed > 0, claimed, np.inf))
