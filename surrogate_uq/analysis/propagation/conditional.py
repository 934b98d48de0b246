"""The sample behind an event, for `PushForward.given`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...core.arrays import count
from ...core.diagnostics import merged
from ...sampling.resampling import equally_likely
from ...sampling.stream import REPLICATES
from ..engine.estimator import Estimator
from ..engine.monte_carlo import MonteCarlo
from ..engine.statistics import Probability
from ..engine.subsample import RARE, Within
from ..reliability.causes import FEWEST_ROWS, Causes

_SAMPLES, _MOST_SAMPLES = 2**16, 2**21
_SEARCHED = 4096  # with fewer samples than this, a function is taken to be costly


@dataclass(eq=False)
class Conditional(Estimator):
    """Of the outputs given an event. Each draw of the surrogate has its own version of it."""

    found: MonteCarlo = field(kw_only=True)

    @staticmethod
    def within(
        parent: Estimator, whole: MonteCarlo, event: Probability, columns: slice
    ) -> "Conditional":
        """From the event's rows in a sample of it."""
        response, inside = parent.response, whole.within(event, columns)
        inside = inside[equally_likely(inside.weights, response.rng(8))]
        ones = np.ones(n := len(inside.X))
        sample, rows = replace(inside, weights=ones, points=ones), whole.subsample
        decoder = Within.of(response.decoder, event, columns, len(response.names))
        if n and not response.fits:
            rows = parent.of_sample(
                sample, *parent.rows(parent.keys(sample), parent.size)
            ).subsample
        far = rows.extrapolating or whole.subsample.is_extrapolated(event, columns)
        rows = replace(rows, decoder=decoder, extrapolating=far, _errors={}, _latest={})
        chance = whole.terms(event, columns)
        own = [each.for_all() for each in chance.diagnostics]
        shared = merged([*own, *whole.shared, *rows.diagnostics()])
        support = whole.event_support(event, columns)
        found = MonteCarlo(sample, rows, support, shared, mass=chance.value[0])
        return Conditional(response, n, n, searching=False, checked=support, found=found)

    def plain(self, n: int, base: int | None = None) -> MonteCarlo:
        return self.found


def conditioned(
    parent: Estimator, event: Probability, columns: slice, n_samples: Any
) -> tuple[Estimator, Causes]:
    """The estimator of the outputs given the event, and the inputs behind it."""
    response, n = parent.response, max(min(parent.n, _SAMPLES), REPLICATES)
    parent.require_unchanged()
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
    if hits >= FEWEST_ROWS:  # uneven weights leave fewer rows that are equally likely
        hits = (found := Conditional.within(parent, whole, event, columns)).n
    if hits < FEWEST_ROWS:
        raise ValueError(
            f"The {n:,} samples give only {hits} equally likely cases of {event.describe()}, and a "
            f"distribution needs {FEWEST_ROWS}. Give a larger n_samples= to given, or choose a "
            "likelier event."
        )
    chance = parent.estimates([event], columns)[0][0]
    return found, Causes(response, event.describe(), chance, found.whole.sample.X, [])
