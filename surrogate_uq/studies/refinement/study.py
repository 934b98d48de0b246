"""The first design of a refinement, and its loop of fits and runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.outputs.flatten import flatten
from ...core.progress import progress
from ...designs.plan import design
from ...inputs.joint import Inputs
from ...simulation.ledger import SimulatorError
from ...surrogates.base import Surrogate
from ...surrogates.validation import LEAST_RUNS
from .campaign import Campaign
from .fits import Fits, TargetFits
from .protocol import Assessment, Stage, Target
from .result import Step

_PACE = 0.045  # the share of the runs that is added before the next fit, per halving still needed
_LEAST_PACE = 0.035
_ALL_RUN = "every combination of inputs that matters has been run"
FAR = 8  # in tolerances: a wider interval says little of how many runs it needs


@dataclass(frozen=True)
class AdaptiveStudy:
    """Each decision follows from the seed and the runs so far, so a resumed study repeats it."""

    campaign: Campaign
    target: Target
    template: Surrogate
    seed: int
    derived: Callable[[Surrogate], Any] | None = None

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(self.campaign), purpose])

    def begin(self, most: int, batch: int) -> None:
        """A small design, wider for goals in the tails; more of it while too few runs succeed."""
        campaign = self.campaign
        size = min(first_size(campaign.inputs, len(campaign.space.varying)), most)
        self._check()
        while len(campaign) < most and (
            len(campaign) < size or campaign.succeeded < LEAST_RUNS + 1
        ):
            if len(campaign) >= 2 * size and not campaign.succeeded:
                break
            n = size - len(campaign) if len(campaign) < size else size // 2
            X = design(
                campaign.inputs,
                min(whole_batches(n, batch), most - len(campaign)),
                extend=campaign.X if len(campaign) else None,
                widen=self.target.widen if len(campaign) < size else 1,
                random_state=self._rng(0),
            )
            # Without a store an error loses the runs, so one batch shows the outputs first.
            for rows in np.split(X, [len(X) if campaign.store or campaign.names else batch]):
                if len(rows):
                    campaign.run(rows)
                    self._check()
        if campaign.succeeded < LEAST_RUNS:
            reason = next(filter(None, reversed(campaign.reasons)))
            raise SimulatorError(
                f"Only {campaign.succeeded} of {len(campaign)} runs succeeded, and a surrogate "
                f"needs {LEAST_RUNS}. Fix the cause, or raise max_runs. The last failure: {reason}"
            )

    def _check(self) -> None:
        self.target.check(self.campaign.inputs, [] if self.derived else self._outputs())

    def _outputs(self) -> list[str]:
        """As a fit names them. It takes several runs to show a curve's grid and its ends."""
        campaign = self.campaign
        if not campaign.succeeded or (table := flatten(campaign.runs().y)) is None:
            return campaign.names
        return table.names if campaign.succeeded >= LEAST_RUNS else []

    def fits(self, n: int | None = None) -> TargetFits:
        """Of the first `n` runs, by default all."""
        campaign = self.campaign
        runs, seed = campaign.runs(n), self.seed % 2**31
        return TargetFits(self.template, campaign.inputs, runs, seed, self.derived)

    def stage(self, fits: Fits, rtol: float, atol: float, last: bool, batch: int) -> Stage:
        """What the target assesses."""
        campaign, sites = self.campaign, self.campaign.sites
        n = len(campaign) - max(len(campaign) // 10, 2)
        earlier = self.fits(n) if (~sites.failed[:n]).sum() >= LEAST_RUNS else None
        return Stage(fits, campaign.inputs, sites, self._rng, rtol, atol, earlier, last, batch)

    def advance(
        self, tolerances: tuple[float, float], most: int, batch: int
    ) -> tuple[Surrogate, Assessment, list[Step]]:
        """Assess and run in turn. Gives the last fit, its assessment, and the steps before it."""
        campaign, steps = self.campaign, list[Step]()
        with progress(None, "Refining", most) as bar:
            while True:
                bar.update((made := len(campaign)) - bar.n)
                fits = self.fits()
                found = self.target.assess(self.stage(fits, *tolerances, made >= most, batch))
                if found.converged or found.obstacle or made >= most:
                    return fits.surrogate, found, steps
                n = whole_batches(_runs_before_fit(made, found.ratio), batch)
                if not len(X := found.next_runs(n)[: most - made]):
                    return fits.surrogate, replace(found, obstacle=_ALL_RUN), steps
                steps.append((made, found.figures, found.tolerances))
                campaign.run(X)


def whole_batches(n: int, batch: int) -> int:
    return -(-n // batch) * batch


def _runs_before_fit(made: int, ratio: float) -> int:
    """More, the more tolerances the error is."""
    return max(int(made * max(_PACE * np.log2(np.clip(ratio, 1, FAR)), _LEAST_PACE)), 1)


def first_size(inputs: Inputs, d: int) -> int:
    """Enough for a slope along each input and label, with runs to check it on."""
    return max(d + 4 + sum(len(labels) - 1 for labels in inputs.categories.values()), 8)
