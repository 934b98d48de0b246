"""When a refinement is done, and what it runs next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...analysis.engine.statistics import Probability
from ...core.arrays import Array
from ...core.diagnostics import Diagnostic
from ...core.warnings import ExtrapolationWarning, PoorSurrogateWarning
from ...designs.plan import design
from ...inputs.joint import Inputs
from ...simulation.ledger import SimulatorError
from ...surrogates.base import Surrogate
from ...surrogates.validation import LEAST_RUNS
from .acquisition import narrowing_runs
from .campaign import Campaign
from .exploration.probes import probing_runs
from .readers import Readers
from .reading import Reader, Reading
from .stopping import steady
from .targets import Goal

_PACE = 0.045  # of the runs so far are added before the next fit, for each halving still needed
_LEAST_PACE = 0.035
_NEARLY = 1.1  # a quick reading this close to the tolerance earns a close one
_SWAMPED = 0.02  # beside what crashes leave open, so small an error is not worth more runs
_CRASHES = "the simulator gives no output for too large a share of the inputs"
_MOST_INPUT_ERROR = 0.8  # in tolerances; with less, more runs can still meet the tolerance
_FIRST_PROBES = 4  # at a time, while no failure is in sight


@dataclass(frozen=True)
class Verdict:
    """`owed` are the probes still to run. An `obstacle` says why more runs would not help."""

    reader: Reader
    readings: list[Reading]
    owed: Array
    converged: bool
    obstacle: str = ""
    settled: bool = False  # all that runs can do is done


@dataclass(frozen=True)
class Study:
    """Each decision follows from the seed and the runs so far, so a study resumes as it went."""

    campaign: Campaign
    goals: list[Goal]
    template: Surrogate
    seed: int
    derived: Callable[[Surrogate], Any] | None = None

    def is_derived(self, goal: Goal) -> bool:
        named = self.derived is not None and isinstance(goal.output, str)
        return named and goal.output not in self.campaign.names

    def _reader(self, fits: Readers, goal: Goal) -> Reader:
        if self.derived and self.is_derived(goal):
            return fits.reader(self.derived(fits.plain.model))
        return fits.of(goal)

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(self.campaign), purpose])

    def begin(self, most: int, batch: int) -> None:
        """A small design, wider for goals in the tails; more of it while too few runs succeed."""
        campaign = self.campaign
        tails = any(
            isinstance(g.statistic, Probability) or g.statistic.tail_probability < 1
            for g in self.goals
        )
        size = min(first_size(campaign.inputs, len(campaign.space.varying)), most)
        widen = 2.0 if tails else 1.2
        self._check()
        while len(campaign) < most and (
            len(campaign) < size or campaign.succeeded < LEAST_RUNS + 1
        ):
            if len(campaign) >= 2 * size and not campaign.succeeded:
                break
            n = size - len(campaign) if len(campaign) < size else size // 2
            X = design(
                campaign.inputs,
                min(-(-n // batch) * batch, most - len(campaign)),
                extend=campaign.X if len(campaign) else None,
                widen=widen if len(campaign) < size else 1,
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
                f"needs {LEAST_RUNS}. Mend the cause, or raise max_runs. The last failure: {reason}"
            )

    def _check(self) -> None:
        for goal in self.goals:
            if not self.is_derived(goal):
                goal.check(self.campaign.names)

    def fits(self, n: int | None = None) -> Readers:
        """Of the first `n` runs, by default all."""
        campaign = self.campaign
        return Readers(self.template, campaign.inputs, campaign.runs(n), self.seed % 2**31)

    def judge(self, *, last: bool) -> Verdict:
        """Fit, read the goals, and decide whether the study is done."""
        fits, rng, sites = self.fits(), self._rng(2), self.campaign.sites
        reader, pairs = fits.plain, [(self._reader(fits, goal), goal) for goal in self.goals]
        readings = [own.read(goal, rng) for own, goal in pairs]
        if self._young():  # so few runs cannot show that a level is crossed nowhere, or twice
            readings = [
                replace(r, place=r.place and replace(r.place, obstacle="")) for r in readings
            ]
        owed = probing_runs(readings, sites)
        nearly = not len(owed) and all(
            r.open_ratio <= max(_NEARLY, _SWAMPED * r.blind_ratio) or r.empty for r in readings
        )
        if not (nearly or last):
            return Verdict(reader, readings, owed, False)
        readings = [own.read_closely(goal, rng) for own, goal in pairs]
        owed = probing_runs(readings, sites)
        verdict, unmet = (
            Verdict(reader, readings, owed, False),
            [r for r in readings if r.ratio > 1],
        )
        if len(owed):
            return verdict
        limited = [r for r in unmet if r.input_ratio > _MOST_INPUT_ERROR and r.open_ratio <= 1]
        if len(limited) == len(unmet):
            poor = any(
                a.category is PoorSurrogateWarning for r in readings for a in alarms_of(r, True)
            )
            if poor and self._young():  # later, noise is the likelier cause
                return verdict
            if not self.settled(readings):
                return verdict
            obstacle = _measurements(limited[0]) if limited else ""
            return replace(verdict, converged=not limited, obstacle=obstacle, settled=True)
        obstacles = [self._obstacle(r) for r in unmet if not any(r is each for each in limited)]
        return replace(verdict, obstacle=obstacles[0] if all(obstacles) else "")

    def settled(self, readings: list[Reading]) -> bool:
        """Whether a fit without the latest runs gives the same figures."""
        n = len(self.campaign) - max(len(self.campaign) // 10, 2)
        if (~self.campaign.sites.failed[:n]).sum() < LEAST_RUNS:
            return False
        earlier, rng = self.fits(n), self._rng(3)
        return all(
            steady(r, self._reader(earlier, r.goal).read(r.goal, rng).estimate) for r in readings
        )

    def _young(self) -> bool:
        campaign = self.campaign
        return len(campaign) < 3 * first_size(campaign.inputs, len(campaign.space.varying))

    def _obstacle(self, reading: Reading) -> str:
        if self._young():
            return ""
        if reading.place and reading.place.obstacle:
            return reading.place.obstacle
        if reading.empty:
            if np.any(reading.blind):
                return _CRASHES
            return "no failure was found; to accept 0, give an atol as large as its upper bound"
        if reading.open_ratio > max(1, _SWAMPED * reading.blind_ratio):
            return ""
        if reading.blind_ratio > 0.9:
            return _CRASHES
        if reading.sampling_ratio > 1:
            return "the tolerance is finer than the surrogate can be sampled; loosen it"
        return ""

    def next_runs(self, verdict: Verdict, batch: int) -> Array:
        """The probes that are owed, and more runs the further the goals are from being met."""
        readings, owed, made = verdict.readings, verdict.owed, len(self.campaign)
        halvings = np.log2(np.clip(max(each.open_ratio for each in readings), 1, 8))
        n = max(int(made * max(_PACE * halvings, _LEAST_PACE)), 1)
        if halvings >= 3 and any(each.margin or each.place for each in readings):
            # The frontier is not known yet, so more probes could be wasted.
            lost = any(each.margin and not each.estimate.value for each in readings)
            owed = owed[: max(max(n, batch) // 3, _FIRST_PROBES * lost)]
        n = -(-max(n, len(owed)) // batch) * batch - len(owed)
        if not n:
            return owed
        sites = self.campaign.sites.adding(owed)
        return np.vstack([owed, narrowing_runs(readings, sites, n, self._rng(4))])


def _measurements(reading: Reading) -> str:
    names = (reading.section or reading).response.inputs.measured
    return (
        f"further measurements of {' or '.join(map(repr, names[:6]))} are what is needed, not "
        f"runs. The error that they leave in {reading.goal.label} is {reading.input_ratio:.2g} "
        "times the tolerance"
    )


def first_size(inputs: Inputs, d: int) -> int:
    """Enough for a slope along each input and label, with runs to check it on."""
    return max(d + 4 + sum(len(labels) - 1 for labels in inputs.categories.values()), 8)


def alarms_of(reading: Reading, converged: bool) -> list[Diagnostic]:
    """Q² does not speak against a probability that has converged.

    Most of its runs lie on the threshold, so the lone probes far from it decide Q². Nor does it
    speak against a probability of 0 that no run comes close to failing, once the search is done.
    """
    if converged and isinstance(reading.goal.statistic, Probability):
        moot = (PoorSurrogateWarning, *[ExtrapolationWarning] * bool(reading.empty))
        return [each for each in reading.diagnostics if each.category not in moot]
    return reading.diagnostics
