"""The stability test of a study's estimates, and their intervals if it stops unconverged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.arrays import Array
from ...core.estimate import Estimate
from .exploration.covering import RegionSearch
from .protocol import Stage
from .sites import Sites
from .study import first_size
from .target_estimate import TargetEstimate

STEADY = 1.5  # in tolerances
CRASHES = "the simulator gives no output for too large a share of the inputs"


def early(stage: Stage) -> bool:
    """Whether the runs are too few to give up on."""
    return len(stage.sites.X) < 3 * first_size(stage.inputs, len(stage.sites.space.varying))


def with_unseen(target: TargetEstimate, sites: Sites) -> TargetEstimate:
    """A probability whose search was cut short, widened by the bound on an unseen region."""
    if target.margin is None:
        return target
    searched, near = target.searched(sites)
    if not near.space.varying:
        return target
    bound, now = RegionSearch.of(searched, near).unseen_probability(), searched.estimate
    down, up = (bound, 0.0) if now.value > 0.5 else (0.0, bound)
    if target.root:
        return replace(target, estimate=target.root.widened(up - down))
    return replace(target, estimate=now.extended(down, up, target.goal.statistic.limits))


def unseen_share(target: TargetEstimate, sites: Sites) -> float:
    """The share of the simple regions that no run has ruled out."""
    searched, near = target.searched(sites)
    return RegionSearch.of(searched, near).unseen_share() if near.space.varying else 0.0


def without_false_crossing(target: TargetEstimate) -> TargetEstimate:
    """A level that is crossed nowhere, or several times, has no figure."""
    if not (target.root and target.root.obstacle):
        return target
    return replace(target, estimate=Estimate(*[np.nan] * 5))


def settled(targets: Sequence[TargetEstimate], stage: Stage) -> bool:
    """Whether a fit without the latest runs gives the same figures."""
    earlier, rng = stage.earlier, stage.rng(3)
    return earlier is not None and all(
        steady(each, earlier.of(each.goal).evaluate(each.goal, rng).estimate) for each in targets
    )


def steady(target: TargetEstimate, then: Estimate) -> bool:
    """Whether an earlier fit's estimate agrees in both its value and its half-width."""
    target = target.attainable()
    moved = np.maximum(abs(then.value - target.estimate.value) - 2 * then.sampling_error, 0)
    ratios = target.goal.ratios(target.estimate, moved), _averaged_ratios(target, then)
    return bool(np.max(ratios) <= STEADY)


def _averaged_ratios(target: TargetEstimate, then: Estimate) -> Array:
    """The half-width in tolerances, at the geometric mean of its error and the earlier fit's.

    This corrects for optional stopping: the estimated error varies from fit to fit, and a study
    stops at the first that is small enough, which is biased low.
    """
    now = target.estimate
    averaged = np.hypot(now.sampling_error, np.sqrt(now.surrogate_error * then.surrogate_error))
    own = np.hypot(now.sampling_error, now.surrogate_error)
    return np.asarray(target.goal.ratios(now) * averaged / np.where(own > 0, own, np.inf))
