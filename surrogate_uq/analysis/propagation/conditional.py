"""The sample behind an event, for `PushForward.given`."""

from typing import Any

from ...core.arrays import count
from ...sampling.stream import REPLICATES
from ..engine.estimator import Conditional, Estimator
from ..engine.statistics import Probability
from ..engine.subsample import RARE
from ..reliability.causes import FEWEST_ROWS, Causes

_SAMPLES, _MOST_SAMPLES = 2**16, 2**21
_SEARCHED = 4096  # with fewer samples than this, a function is taken to be costly


def conditioned(
    parent: Estimator, event: Probability, columns: slice, n_samples: Any
) -> tuple[Estimator, Causes]:
    """The estimator of the outputs given the event, and the inputs behind it."""
    response, n = parent.response, max(min(parent.n, _SAMPLES), REPLICATES)
    if response.additions.bound.any():
        raise ValueError(
            "With an Interval as model_error, it is not known which samples lie in the event. "
            "State the error as a distribution."
        )
    if n_samples is not None and (n := count("n_samples", n_samples, 128)) > _MOST_SAMPLES:
        raise ValueError(f"n_samples is limited to {_MOST_SAMPLES:,}, got {n:,}.")
    if searched := response.fits or (n >= _SEARCHED and parent.pilot_share(event, columns) < RARE):
        n = max(n, _SEARCHED) if n_samples is None else n
        whole = parent.importance(parent.event_sampler(event, columns), n, kept=n)
    else:
        whole = parent.plain(n)
    hits = len(whole.within(event, columns).X)
    if searched and not hits:
        raise ValueError(
            f"No inputs were found for which {event.describe()}, though the search went far into "
            "their tails. Check the threshold and its units."
        )
    if (
        hits < FEWEST_ROWS
        or (found := Conditional.within(parent, whole, event, columns)).n < FEWEST_ROWS
    ):
        raise ValueError(
            f"Only {hits} of {n:,} samples have {event.describe()}, and a distribution needs "
            f"{FEWEST_ROWS}. Give a larger n_samples= to given, or choose a likelier event."
        )
    chance = whole.terms(event, columns).estimate()[0]
    return found, Causes(response, event.describe(), chance, found.whole.sample.X, [])
